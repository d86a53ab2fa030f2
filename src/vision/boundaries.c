#include "vision/boundaries.h"

#include "base/memory.h"
#include "base/pool.h"
#include "vision/matching.h"
#include "vision/thinning.h"
#include <math.h>
#include <stdatomic.h>
#include <string.h>

/* Thresholds that no pixel's value lies between give the same binary map. Each different map is a stage, and the
 * stages run from the sparsest to the fullest. */
typedef struct {
  const nl_boundary_image *image;
  double reach;
  int64_t stages, stage_of[NL_MAX_THRESHOLDS];
  int64_t runs; /* of stages, that each annotator's work is cut into */

  nl_bitmap possible; /* the union of the predictions; the other maps follow it in memory */
  char *scratch;      /* for thinning, for each thread */
  atomic_int_fast64_t recalled[NL_MAX_THRESHOLDS];
  atomic_int status;
  nl_error *err;
} counting;

static nl_bitmap map_at(const counting *c, int64_t index) {
  nl_bitmap map = c->possible;
  map.words += index * nl_bitmap_words(map);
  return map;
}

static nl_bitmap prediction(const counting *c, int64_t stage) { return map_at(c, 1 + stage); }
static nl_bitmap matched(const counting *c, int64_t stage) { return map_at(c, 1 + c->stages + stage); }
static nl_bitmap annotation(const counting *c, int64_t annotator) { return map_at(c, 1 + 2 * c->stages + annotator); }

static void unite(nl_bitmap map, nl_bitmap other) {
  for (int64_t i = 0, words = nl_bitmap_words(map); i < words; i++) map.words[i] |= other.words[i];
}

/* The highest threshold that a pixel reaches, or -1. */
static int64_t level_of(const nl_boundary_image *image, int64_t pixel, int64_t thresholds) {
  if (!(image->map[pixel] > 0)) return -1;
  double value = fmin(image->map[pixel] / image->white, 1);
  int64_t level = nl_min((int64_t)(value * (double)(thresholds + 1)), thresholds - 1);
  while (level >= 0 && value < nl_boundary_threshold(level, thresholds)) level--;
  return level;
}

static void find_stages(counting *c, int64_t thresholds) {
  bool occurs[NL_MAX_THRESHOLDS] = {false};
  for (int64_t pixel = 0; pixel < c->image->height * c->image->width; pixel++) {
    int64_t level = level_of(c->image, pixel, thresholds);
    if (level >= 0) occurs[level] = true;
  }
  for (int64_t level = thresholds - 1; level >= 0; level--) {
    if (occurs[level] || c->stages == 0) c->stages++;
    c->stage_of[level] = c->stages - 1;
  }
}

static void thin_stage(void *context, int64_t stage, int thread) {
  const counting *c = context;
  nl_thin_bitmap(prediction(c, stage), c->scratch + (size_t)thread * nl_thinning_scratch_bytes(c->possible));
}

static void make_predictions(counting *c, int64_t thresholds) {
  for (int64_t y = 0; y < c->image->height; y++)
    for (int64_t x = 0; x < c->image->width; x++) {
      int64_t level = level_of(c->image, y * c->image->width + x, thresholds);
      if (level >= 0) nl_bitmap_set(prediction(c, c->stage_of[level]), y, x);
    }
  for (int64_t stage = 1; stage < c->stages; stage++) unite(prediction(c, stage), prediction(c, stage - 1));
  nl_parallel_for(c->stages, thin_stage, c);
  for (int64_t stage = 0; stage < c->stages; stage++) unite(c->possible, prediction(c, stage));
}

/* A matching does not depend on its history, so the counts do not depend on how the stages are cut into runs. */
static void match_run(void *context, int64_t task, int thread) {
  (void)thread;
  counting *c = context;
  int64_t annotator = task / c->runs, run = task % c->runs;
  nl_matching *matching;
  nl_error err;
  nl_status status = nl_matching_new(&matching, c->possible, annotation(c, annotator), c->reach, &err);
  if (status != NL_OK) {
    if (atomic_exchange(&c->status, status) == NL_OK) *c->err = err;
    return;
  }
  for (int64_t stage = run * c->stages / c->runs; stage < (run + 1) * c->stages / c->runs; stage++) {
    nl_matching_update(matching, prediction(c, stage));
    c->recalled[stage] += nl_matching_mark(matching, matched(c, stage));
  }
  nl_matching_free(matching);
}

nl_status nl_count_boundaries(nl_boundary_counts *counts, int64_t thresholds, const nl_boundary_image *image,
                              double max_distance, nl_error *err) {
  int64_t height = image->height, width = image->width, annotated = 0;
  counting c = {.image = image, .possible = {NULL, height, width}, .err = err};
  c.reach = max_distance * sqrt((double)height * (double)height + (double)width * (double)width);
  find_stages(&c, thresholds);
  c.runs = nl_min(nl_max(nl_pool_threads() / image->annotators, 1), c.stages);

  size_t map_bytes = (size_t)((1 + 2 * c.stages + image->annotators) * nl_bitmap_words(c.possible)) * sizeof(uint64_t);
  c.possible.words = nl_alloc(map_bytes + (size_t)nl_pool_threads() * nl_thinning_scratch_bytes(c.possible));
  if (!c.possible.words) return nl_fail(err, NL_NO_MEMORY, "out of memory for scoring a map");
  c.scratch = (char *)memset(c.possible.words, 0, map_bytes) + map_bytes;

  for (int64_t annotator = 0; annotator < image->annotators; annotator++) {
    nl_bitmap_pack(annotation(&c, annotator), image->truth + annotator * height * width);
    annotated += nl_bitmap_count(annotation(&c, annotator));
  }
  make_predictions(&c, thresholds);
  nl_parallel_for(image->annotators * c.runs, match_run, &c);
  for (int64_t level = 0; level < thresholds; level++) {
    int64_t stage = c.stage_of[level];
    counts[level] = (nl_boundary_counts){c.recalled[stage], annotated, nl_bitmap_count(matched(&c, stage)),
                                         nl_bitmap_count(prediction(&c, stage))};
  }
  nl_free(c.possible.words);
  return (nl_status)c.status;
}
