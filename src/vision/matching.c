/* The Hungarian method on a graph that is never stored: a pixel's partners are the other side's pixels in a disc.
 * Every node has a price, and the matching is optimal when
 *   - cost + both prices >= 0 for any two nodes in reach, with equality for a pair, and
 *   - no price is below its node's floor, and a single node's is at it.
 * A predicted pixel that arrives, or a true one whose partner leaves, breaks only the last clause, and one search for
 * a shortest augmenting path mends that. */
#include "vision/matching.h"

#include "base/memory.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { NONE = -1, COSTS_PER_PIXEL = 100 };
static const int64_t PAIR_WORTH = INT64_C(1) << 60; /* more than all costs together */
static const int64_t ABSENT = INT64_C(1) << 62;     /* a price that no search can afford */
static const int64_t UNSEEN = INT64_MAX;

typedef struct {
  int64_t price;
  int64_t distance; /* from the root of the search under way */
  int32_t x, y;
  int32_t partner, reached_from; /* nodes of the other side */
  int64_t floor;
} node;

typedef struct {
  node *nodes; /* row by row */
  int32_t count;
  int32_t *before; /* for each pixel, and one past the last, the number of nodes before it */
} side;

struct nl_matching {
  side predicted, truth;
  nl_bitmap prediction;
  int64_t radius;      /* of the disc, in rows */
  int32_t *half_width; /* of the disc, by |dy| */
  int64_t *costs;      /* by |dy| and |dx|, in rows of half_width[0] + 1 */
  int32_t *seen;       /* the nodes that a search has reached; those it has settled come first */
};

typedef struct {
  nl_matching *matching;
  side *own, *other; /* the root's side, and the one that `seen` lists */
  int32_t settled, seen;
  int64_t length; /* of the shortest path yet, which ends in one of two ways: */
  int32_t taken;  /* at a single node of the other side, */
  int32_t freed;  /* or, if that is NONE, at an own node whose price reaches its floor, and which goes without */
} search;

static void reach_from(search *s, int32_t from, int64_t distance) {
  const nl_matching *m = s->matching;
  const node *source = &s->own->nodes[from];
  if (distance + source->price - source->floor < s->length) {
    s->length = distance + source->price - source->floor;
    s->taken = NONE;
    s->freed = from;
  }
  int64_t x = source->x, y = source->y, width = m->prediction.width, base = distance + source->price;
  int64_t last_row = nl_min(y + m->radius, m->prediction.height - 1);
  for (int64_t row = nl_max(y - m->radius, 0); row <= last_row; row++) {
    int64_t dy = llabs(row - y), half = m->half_width[dy];
    const int64_t *costs = m->costs + dy * (m->half_width[0] + 1);
    const int32_t *before = s->other->before + row * width;
    for (int32_t i = before[nl_max(x - half, 0)], end = before[nl_min(x + half + 1, width)]; i < end; i++) {
      node *target = &s->other->nodes[i];
      int64_t through = base + target->price + costs[llabs(target->x - x)];
      if (through >= nl_min(s->length, target->distance)) continue;
      target->reached_from = from;
      if (target->partner == NONE) {
        s->length = through;
        s->taken = i;
      } else {
        if (target->distance == UNSEEN) m->seen[s->seen++] = i;
        target->distance = through;
      }
    }
  }
}

/* NULL once no unsettled node can lead to a shorter path. Edges are lines, so the frontier is too small for a heap. */
static const node *settle_nearest(search *s) {
  int32_t *seen = s->matching->seen, nearest = NONE;
  int64_t least = s->length;
  for (int32_t i = s->settled; i < s->seen; i++) {
    int64_t distance = s->other->nodes[seen[i]].distance;
    nearest = distance < least ? i : nearest;
    least = nl_min(least, distance);
  }
  if (nearest == NONE) return NULL;
  int32_t index = seen[nearest];
  seen[nearest] = seen[s->settled];
  seen[s->settled++] = index;
  return &s->other->nodes[index];
}

static void move_prices(const search *s, int32_t root) {
  s->own->nodes[root].price -= s->length;
  for (int32_t i = 0; i < s->seen; i++) {
    node *reached = &s->other->nodes[s->matching->seen[i]];
    if (i < s->settled) {
      reached->price += s->length - reached->distance;
      s->own->nodes[reached->partner].price -= s->length - reached->distance;
    }
    reached->distance = UNSEEN;
  }
}

static void flip_path(const search *s) {
  int32_t next = s->taken;
  if (next == NONE) {
    next = s->own->nodes[s->freed].partner;
    s->own->nodes[s->freed].partner = NONE;
  }
  while (next != NONE) {
    node *target = &s->other->nodes[next], *source = &s->own->nodes[target->reached_from];
    int32_t former = source->partner;
    target->partner = target->reached_from;
    source->partner = next;
    next = former;
  }
}

/* Gives a single node a partner, or brings its price down to the floor. */
static void mend(nl_matching *m, side *own, side *other, int32_t root) {
  search s = {.matching = m, .own = own, .other = other, .length = UNSEEN, .taken = NONE, .freed = root};
  reach_from(&s, root, 0);
  for (const node *next; (next = settle_nearest(&s));) reach_from(&s, next->partner, next->distance);
  move_prices(&s, root);
  flip_path(&s);
}

static void leave(nl_matching *m, int32_t index) {
  node *pixel = &m->predicted.nodes[index];
  if (pixel->partner != NONE) m->truth.nodes[pixel->partner].partner = NONE;
  pixel->partner = NONE;
  pixel->price = ABSENT;
}

static void arrive(nl_matching *m, int32_t index) {
  m->predicted.nodes[index].price = 0; /* high enough, as no cost and no true pixel's price is negative */
  mend(m, &m->predicted, &m->truth, index);
}

static void for_each_new(nl_matching *m, nl_bitmap map, nl_bitmap old, void (*act)(nl_matching *, int32_t)) {
  for (int64_t y = 0, stride = nl_bitmap_stride(map); y < map.height; y++)
    for (int64_t i = 0; i < stride; i++)
      for (uint64_t bits = map.words[y * stride + i] & ~old.words[y * stride + i]; bits; bits &= bits - 1)
        act(m, m->predicted.before[y * map.width + i * 64 + __builtin_ctzll(bits)]);
}

void nl_matching_update(nl_matching *m, nl_bitmap prediction) {
  /* Arrivals come before mending, because most of those that leave are replaced by a neighbour. */
  for_each_new(m, m->prediction, prediction, leave);
  for_each_new(m, prediction, m->prediction, arrive);
  for (int32_t i = 0; i < m->truth.count; i++)
    if (m->truth.nodes[i].partner == NONE && m->truth.nodes[i].price > 0) mend(m, &m->truth, &m->predicted, i);
  memcpy(m->prediction.words, prediction.words, (size_t)nl_bitmap_words(prediction) * sizeof(uint64_t));
}

int64_t nl_matching_mark(const nl_matching *m, nl_bitmap matched) {
  int64_t pairs = 0;
  for (int32_t i = 0; i < m->truth.count; i++) {
    if (m->truth.nodes[i].partner == NONE) continue;
    const node *pixel = &m->predicted.nodes[m->truth.nodes[i].partner];
    __atomic_fetch_or(nl_bitmap_row(matched, pixel->y) + pixel->x / 64, UINT64_C(1) << pixel->x % 64, __ATOMIC_RELAXED);
    pairs++;
  }
  return pairs;
}

static bool list_nodes(side *list, nl_bitmap map, int64_t price) {
  list->nodes = nl_alloc((size_t)(nl_bitmap_count(map) + 1) * sizeof *list->nodes);
  list->before = nl_alloc((size_t)(map.height * map.width + 1) * sizeof *list->before);
  if (!list->nodes || !list->before) return false;
  for (int32_t y = 0; y < map.height; y++)
    for (int32_t x = 0; x < map.width; x++) {
      list->before[y * map.width + x] = list->count;
      if (nl_bitmap_get(map, y, x)) list->nodes[list->count++] = (node){price, UNSEEN, x, y, NONE, NONE, 0};
    }
  list->before[map.height * map.width] = list->count;
  return true;
}

static bool lay_out_disc(nl_matching *m, double reach, int64_t unit) {
  int64_t columns = nl_min((int64_t)reach + 1, m->prediction.width);
  m->radius = nl_min((int64_t)reach, m->prediction.height - 1);
  m->half_width = nl_alloc((size_t)(m->radius + 1) * sizeof *m->half_width);
  m->costs = nl_alloc((size_t)((m->radius + 1) * columns) * sizeof *m->costs);
  if (!m->half_width || !m->costs) return false;
  for (int64_t dy = 0; dy <= m->radius; dy++)
    for (int64_t dx = 0; dx < columns && (double)(dx * dx + dy * dy) <= reach * reach; dx++) {
      m->half_width[dy] = (int32_t)dx;
      m->costs[dy * columns + dx] = llrint(sqrt((double)(dx * dx + dy * dy)) * COSTS_PER_PIXEL) * unit;
    }
  return true;
}

/* Makes each predicted pixel worth a little more than the next, by less than the unit of cost in all. The sets that
 * best matchings use are the bases of a matroid, so one of them is then the best alone. */
static void break_ties(side *predicted) {
  for (int32_t i = 0; i < predicted->count; i++) predicted->nodes[i].floor = i - PAIR_WORTH;
}

static bool fill(nl_matching *m, nl_bitmap possible, nl_bitmap truth, double reach, int64_t unit) {
  size_t map_bytes = (size_t)nl_bitmap_words(truth) * sizeof(uint64_t);
  *m = (nl_matching){.prediction = {nl_alloc(map_bytes), truth.height, truth.width}};
  if (!m->prediction.words || !list_nodes(&m->predicted, possible, ABSENT) || !list_nodes(&m->truth, truth, 0))
    return false;
  memset(m->prediction.words, 0, map_bytes);
  m->seen = nl_alloc((size_t)(m->truth.count + 1) * sizeof *m->seen); /* only nodes with partners go there */
  return m->seen && lay_out_disc(m, reach, unit);
}

nl_status nl_matching_new(nl_matching **matching, nl_bitmap possible, nl_bitmap truth, double reach, nl_error *err) {
  *matching = NULL;
  int64_t unit = nl_bitmap_count(possible) + 1; /* the cost of a hundredth of a pixel */
  double all_costs = (double)(nl_bitmap_count(truth) + 1) * (reach * COSTS_PER_PIXEL + 2) * (double)unit;
  if (truth.height * truth.width >= INT32_MAX || !(reach >= 0 && all_costs < (double)PAIR_WORTH))
    return nl_fail(err, NL_INVALID, "too many pixels to match within %g of each other", reach);

  nl_matching *m = nl_alloc(sizeof *m);
  if (!m || !fill(m, possible, truth, reach, unit)) {
    nl_matching_free(m);
    return nl_fail(err, NL_NO_MEMORY, "out of memory for matching edges");
  }
  break_ties(&m->predicted);
  *matching = m;
  return NL_OK;
}

void nl_matching_free(nl_matching *m) {
  if (!m) return;
  void *blocks[] = {m->predicted.nodes,
                    m->predicted.before,
                    m->truth.nodes,
                    m->truth.before,
                    m->prediction.words,
                    m->half_width,
                    m->costs,
                    m->seen,
                    m};
  for (int i = 0; i < NL_COUNT_OF(blocks); i++) nl_free(blocks[i]);
}
