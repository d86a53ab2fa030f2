#include "vision/rerank.h"

#include "base/arith.h"
#include "base/memory.h"
#include "base/pool.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LAMBDA 0.3f
enum {
  K1 = 20,
  K2 = 6,
  HALF = K1 / 2,
  /* Each of K1 + 1 neighbours brings fewer than a third of its HALF + 1 from outside. */
  MAX_MEMBERS = (K1 + 1) * (1 + HALF / 3),
};

/* An element of a sparse row or column. */
typedef struct {
  int32_t item;
  float weight;
} entry;

typedef struct {
  int32_t near[K1 + 1]; /* the closest items in order, starting with this one */
  float farthest;       /* the row's largest distance, which is its unit */
  int size;
  entry members[MAX_MEMBERS]; /* its row of V */
} neighbourhood;

typedef struct {
  const nl_items *items;
  int64_t galleries;
  neighbourhood *of;
  int64_t *column_start; /* the gallery's averaged rows, stored by column: column k is from start[k] to start[k + 1] */
  entry *columns;
  float *overlaps; /* a row for each thread */
  nl_row_visitor *visit;
  void *context;
} reranking;

static int near_count(const reranking *r, int wanted) { return (int)nl_min(wanted, r->items->count); }

/* Of equally distant items, the earlier is the closer. */
static void find_nearest(void *context, int64_t item, float *distances, int thread) {
  (void)thread;
  const reranking *r = context;
  neighbourhood *own = &r->of[item];
  distances[item] = -1; /* first, even among copies of itself */
  float farthest = 0;
  for (int32_t other = 0, found = 0; other < r->items->count; other++) {
    if (distances[other] > farthest) farthest = distances[other];
    if (found == K1 + 1 && distances[other] >= distances[own->near[K1]]) continue;
    int at = found < K1 + 1 ? found++ : K1;
    for (; at > 0 && distances[other] < distances[own->near[at - 1]]; at--) own->near[at] = own->near[at - 1];
    own->near[at] = other;
  }
  own->farthest = farthest > 0 ? farthest : 1;
}

static bool contains(const int32_t *set, int size, int32_t item) {
  for (int i = 0; i < size; i++)
    if (set[i] == item) return true;
  return false;
}

/* R(item, k): those of its k + 1 nearest that have it among theirs. Returns how many. */
static int reciprocal(const reranking *r, int32_t item, int k, int32_t *set) {
  int size = 0, near = near_count(r, k + 1);
  for (int i = 0; i < near; i++) {
    int32_t other = r->of[item].near[i];
    if (contains(r->of[other].near, near, item)) set[size++] = other;
  }
  return size;
}

/* R(item, K1), with the smaller set of each of its members added if more than two thirds of that lies within it. */
static int expanded_reciprocal(const reranking *r, int32_t item, int32_t set[MAX_MEMBERS]) {
  int core = reciprocal(r, item, K1, set), size = core;
  for (int i = 0; i < core; i++) {
    int32_t candidates[HALF + 1];
    int count = reciprocal(r, set[i], HALF, candidates), inside = 0;
    for (int j = 0; j < count; j++) inside += contains(set, core, candidates[j]);
    if (3 * inside <= 2 * count) continue;
    for (int j = 0; j < count; j++)
      if (!contains(set, size, candidates[j])) set[size++] = candidates[j];
  }
  return size;
}

static void weigh_members(void *context, int64_t item, int thread) {
  (void)thread;
  const reranking *r = context;
  neighbourhood *own = &r->of[item];
  int32_t set[MAX_MEMBERS];
  int size = expanded_reciprocal(r, (int32_t)item, set);
  float total = 0;
  for (int i = 0; i < size; i++) {
    own->members[i] = (entry){set[i], expf(-nl_items_distance(r->items, item, set[i]) / own->farthest)};
    total += own->members[i].weight;
  }
  for (int i = 0; i < size; i++) own->members[i].weight /= total;
  own->size = size;
}

static int compare_entries(const void *first, const void *second) {
  const entry *a = first, *b = second;
  return a->item != b->item ? a->item - b->item : (a->weight > b->weight) - (a->weight < b->weight);
}

/* The mean of the rows of the item's K2 nearest. Returns its size. */
static int averaged_row(const reranking *r, int64_t item, entry row[K2 * MAX_MEMBERS]) {
  int gathered = 0, size = 0, rows = near_count(r, K2);
  for (int i = 0; i < rows; i++) {
    const neighbourhood *other = &r->of[r->of[item].near[i]];
    memcpy(row + gathered, other->members, other->size * sizeof *row);
    gathered += other->size;
  }
  qsort(row, gathered, sizeof *row, compare_entries);
  for (int i = 0; i < gathered; i++) {
    entry next = row[i];
    if (size == 0 || row[size - 1].item != next.item) row[size++] = (entry){next.item, 0};
    row[size - 1].weight += next.weight / rows;
  }
  return size;
}

/* Counts each column's entries to find where it ends, then fills it backwards, which leaves where it starts. */
static nl_status index_gallery(reranking *r) {
  int64_t count = r->items->count, *start = r->column_start;
  entry row[K2 * MAX_MEMBERS];
  memset(start, 0, (count + 1) * sizeof *start);
  for (int32_t g = 0; g < r->galleries; g++)
    for (int i = averaged_row(r, r->items->queries + g, row); i-- > 0;) start[row[i].item]++;
  for (int64_t k = 0; k < count; k++) start[k + 1] += start[k];

  r->columns = nl_alloc(start[count] * sizeof *r->columns);
  if (!r->columns) return NL_NO_MEMORY;
  for (int32_t g = 0; g < r->galleries; g++)
    for (int i = averaged_row(r, r->items->queries + g, row); i-- > 0;)
      r->columns[--start[row[i].item]] = (entry){g, row[i].weight};
  return NL_OK;
}

static void blend_with_jaccard(void *context, int64_t query, float *distances, int thread) {
  const reranking *r = context;
  float *overlap = r->overlaps + thread * r->galleries;
  memset(overlap, 0, r->galleries * sizeof *overlap);
  entry row[K2 * MAX_MEMBERS];
  for (int i = 0, size = averaged_row(r, query, row); i < size; i++)
    for (int64_t at = r->column_start[row[i].item]; at < r->column_start[row[i].item + 1]; at++)
      overlap[r->columns[at].item] += fminf(row[i].weight, r->columns[at].weight);
  for (int64_t g = 0; g < r->galleries; g++)
    distances[g] = (1 - LAMBDA) * (1 - overlap[g] / (2 - overlap[g])) + LAMBDA * distances[g] / r->of[query].farthest;
  r->visit(r->context, query, distances, thread);
}

static nl_status rerank(reranking *r) {
  int64_t count = r->items->count;
  r->of = nl_alloc(count * sizeof *r->of);
  r->column_start = nl_alloc((count + 1) * sizeof *r->column_start);
  r->overlaps = nl_alloc(nl_pool_threads() * r->galleries * sizeof *r->overlaps);
  if (!r->of || !r->column_start || !r->overlaps) return NL_NO_MEMORY;
  NL_TRY(nl_items_visit_all(r->items, find_nearest, r));
  nl_parallel_for(count, weigh_members, r);
  NL_TRY(index_gallery(r));
  return nl_items_visit_queries(r->items, blend_with_jaccard, r);
}

nl_status nl_rerank_visit_queries(const nl_items *items, nl_row_visitor *visit, void *context) {
  reranking r = {.items = items, .galleries = items->count - items->queries, .visit = visit, .context = context};
  nl_status status = rerank(&r);
  nl_free(r.of);
  nl_free(r.column_start);
  nl_free(r.columns);
  nl_free(r.overlaps);
  return status;
}
