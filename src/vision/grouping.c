#include "vision/grouping.h"

#include "base/memory.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  const nl_peak *a, *b;
  double score;
} connection;

typedef struct {
  const nl_peak **slots; /* one for each joint, NULL where empty */
  double score;
} person;

typedef struct {
  const nl_pose_frame *frame;
  const nl_grouping_options *options;
  nl_skeleton skeleton;
  nl_peaks *peaks; /* of each joint */
  person *people;
  int64_t count;
  const nl_peak **free_slots; /* for those yet to start */
} grouping;

static double blend(const float *plane, int64_t columns, nl_cell_pair across, nl_cell_pair down) {
  const float *upper = plane + down.before * columns, *lower = plane + down.after * columns;
  return (upper[across.before] * (1 - across.part) + upper[across.after] * across.part) * (1 - down.part) +
         (lower[across.before] * (1 - across.part) + lower[across.after] * across.part) * down.part;
}

/* The product of a limb's field at a pixel with (dx, dy). */
static double affinity(const nl_pose_frame *frame, int64_t limb, int64_t x, int64_t y, double dx, double dy) {
  double sum = 0;
  for (const nl_pose_output *s = frame->scales; s < frame->scales + frame->scale_count; s++) {
    nl_cell_pair across = nl_cells_at(x, frame->width, s->columns), down = nl_cells_at(y, frame->height, s->rows);
    const float *field = s->affinities + 2 * limb * s->rows * s->columns;
    sum += dx * blend(field, s->columns, across, down) +
           dy * blend(field + s->rows * s->columns, s->columns, across, down);
  }
  return sum / (double)frame->scale_count;
}

/* Positive for a candidate. */
static double score_limb(const grouping *g, int64_t limb, const nl_peak *a, const nl_peak *b) {
  const nl_grouping_options *o = g->options;
  double dx = (double)(b->x - a->x), dy = (double)(b->y - a->y), length = sqrt(dx * dx + dy * dy), sum = 0;
  if (length == 0) return 0;
  for (int64_t i = 0, aligned = o->points; i < o->points; i++) {
    double steps = (double)(o->points - 1);
    int64_t x = lrint((double)a->x + dx * (double)i / steps), y = lrint((double)a->y + dy * (double)i / steps);
    double product = affinity(g->frame, limb, x, y, dx / length, dy / length);
    sum += product;
    aligned -= !(product > o->alignment);
    if ((double)aligned <= o->aligned_points) return 0;
  }
  return sum / (double)o->points + fmin(o->length_ratio * (double)g->frame->width / length - o->length_penalty, 0);
}

static int best_first(const void *first, const void *second) {
  const connection *p = first, *q = second;
  if (p->score != q->score) return p->score > q->score ? -1 : 1;
  return p->a != q->a ? (p->a > q->a) - (p->a < q->a) : (p->b > q->b) - (p->b < q->b);
}

/* `found` has room for every pair of peaks. Returns how many it then holds, of which no two share a peak. */
static int64_t connect(connection *found, const grouping *g, int64_t limb) {
  nl_peaks from = g->peaks[g->skeleton.limbs[limb].from], to = g->peaks[g->skeleton.limbs[limb].to];
  int64_t candidates = 0, kept = 0;
  for (const nl_peak *a = from.at; a < from.at + from.count; a++) {
    for (const nl_peak *b = to.at; b < to.at + to.count; b++) {
      double score = score_limb(g, limb, a, b);
      if (score > 0) found[candidates++] = (connection){a, b, score};
    }
  }
  qsort(found, candidates, sizeof *found, best_first);
  for (int64_t i = 0; i < candidates; i++) {
    int64_t k = 0;
    while (k < kept && found[k].a != found[i].a && found[k].b != found[i].b) k++;
    if (k == kept) found[kept++] = found[i];
  }
  return kept;
}

static void place(person *p, int64_t joint, const nl_peak *peak, connection c) {
  p->slots[joint] = peak;
  p->score += peak->score + c.score;
}

static void start(grouping *g, nl_limb limb, connection c) {
  person *p = &g->people[g->count++];
  *p = (person){g->free_slots, c.a->score};
  for (int64_t j = 0; j < g->skeleton.joint_count; j++) *g->free_slots++ = NULL;
  p->slots[limb.from] = c.a;
  place(p, limb.to, c.b, c);
}

static bool overlap(const person *p, const person *q, int64_t joints) {
  for (int64_t j = 0; j < joints; j++)
    if (p->slots[j] && q->slots[j]) return true;
  return false;
}

static void merge(grouping *g, person *earlier, person *later, connection c) {
  for (int64_t j = 0; j < g->skeleton.joint_count; j++)
    if (later->slots[j]) earlier->slots[j] = later->slots[j];
  earlier->score += later->score + c.score;
  memmove(later, later + 1, (g->people + --g->count - later) * sizeof *later);
}

static void fill_one_end(person *p, nl_limb limb, connection c) {
  if (!p->slots[limb.from])
    place(p, limb.from, c.a, c);
  else if (!p->slots[limb.to])
    place(p, limb.to, c.b, c);
}

static void assign(grouping *g, nl_limb limb, connection c) {
  person *holders[2];
  int found = 0;
  for (person *p = g->people; p < g->people + g->count; p++) {
    if (p->slots[limb.from] != c.a && p->slots[limb.to] != c.b) continue;
    if (found == 2) return; /* too ambiguous */
    holders[found++] = p;
  }
  if (found == 0) {
    if (limb.starts) start(g, limb, c);
  } else if (found == 1) {
    if (holders[0]->slots[limb.to] != c.b) place(holders[0], limb.to, c.b, c);
  } else if (overlap(holders[0], holders[1], g->skeleton.joint_count)) {
    fill_one_end(holders[0], limb, c);
    fill_one_end(holders[1], limb, c);
  } else {
    merge(g, holders[0], holders[1], c);
  }
}

static bool is_kept(const grouping *g, const person *p) {
  double filled = 0;
  for (int64_t j = 0; j < g->skeleton.joint_count; j++) filled += p->slots[j] != NULL;
  return filled >= g->options->least_joints && p->score / filled >= g->options->least_score;
}

static nl_status list_people(nl_tensor *result, const grouping *g, nl_error *err) {
  int64_t kept = 0, joints = g->skeleton.joint_count;
  for (int64_t i = 0; i < g->count; i++)
    if (is_kept(g, &g->people[i])) g->people[kept++] = g->people[i];
  NL_TRY(nl_tensor_new(result, NL_F64, NL_SHAPE(kept, 1 + 3 * joints), NL_CONTIGUOUS, err));
  double *to = nl_tensor_data(result);
  for (int64_t i = 0; i < kept; i++) {
    *to++ = g->people[i].score;
    for (int64_t j = 0; j < joints; j++, to += 3) {
      const nl_peak *peak = g->people[i].slots[j];
      nl_joint joint = peak ? (nl_joint){(double)peak->x, (double)peak->y, 2} : (nl_joint){0};
      memcpy(to, &joint, sizeof joint);
    }
  }
  return NL_OK;
}

static nl_status group(nl_tensor *result, grouping g, nl_error *err) {
  int64_t most_pairs = 1, most_people = 1;
  for (int64_t l = 0; l < g.skeleton.limb_count; l++) {
    int64_t from = g.peaks[g.skeleton.limbs[l].from].count, to = g.peaks[g.skeleton.limbs[l].to].count;
    most_pairs = nl_max(most_pairs, from * to);
    most_people += nl_min(from, to);
  }
  connection *connections = nl_alloc(most_pairs * sizeof *connections);
  g.people = nl_alloc(most_people * (sizeof(person) + g.skeleton.joint_count * sizeof(void *)));
  nl_status status = connections && g.people ? NL_OK : nl_fail(err, NL_NO_MEMORY, "out of memory for grouping joints");
  if (status == NL_OK) {
    g.free_slots = (const nl_peak **)(g.people + most_people);
    for (int64_t l = 0; l < g.skeleton.limb_count; l++) {
      int64_t count = connect(connections, &g, l);
      for (int64_t i = 0; i < count; i++) assign(&g, g.skeleton.limbs[l], connections[i]);
    }
    status = list_people(result, &g, err);
  }
  nl_free(g.people);
  nl_free(connections);
  return status;
}

nl_status nl_find_people(nl_tensor *people, const nl_pose_frame *frame, nl_skeleton skeleton,
                         const nl_grouping_options *options, nl_error *err) {
  nl_peaks *peaks = nl_alloc(skeleton.joint_count * sizeof *peaks);
  if (!peaks) return nl_fail(err, NL_NO_MEMORY, "out of memory for finding joints");
  memset(peaks, 0, skeleton.joint_count * sizeof *peaks);
  nl_status status = nl_find_peaks(peaks, skeleton.joint_count, frame, options->sigma, options->peak_threshold, err);
  grouping g = {.frame = frame, .options = options, .skeleton = skeleton, .peaks = peaks};
  if (status == NL_OK) status = group(people, g, err);
  for (int64_t j = 0; j < skeleton.joint_count; j++) nl_free(peaks[j].at);
  nl_free(peaks);
  return status;
}
