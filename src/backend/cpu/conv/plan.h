/* plan.h: how a pass of direct convolution is cut into tasks, and each task into stages that fit the cache.
 *
 * A task is a chunk of the target's boxes, some panels and some slices. Boxes and chunks decide the order of sums, so
 * they depend only on shapes. The panels of a task do not, and may follow the number of threads. */
#ifndef NL_PLAN_H
#define NL_PLAN_H
#include "backend/cpu/conv/axis.h"
#include "backend/cpu/conv/weights.h"

typedef enum { NL_FORWARD, NL_DATA_GRADIENT, NL_WEIGHT_GRADIENT } nl_conv_pass;

typedef struct {
  nl_grid source, target;
  nl_axis rows, columns;
  nl_packing packing;
  nl_conv_pass pass;

  /* The pass chooses these. */
  nl_boxes boxes;
  int64_t chunks;
  int64_t panels_per_task; /* counting on from one bundle to the next */
  int64_t slices_per_task;
} nl_plan;

/* One box and one slice of the source, loaded once and multiplied into some panels of the target. */
typedef struct {
  int64_t chunk, bundle, slice;
  bool opens_chunk;
  nl_box target, source;
  nl_range channels; /* the slice's */
  nl_range panels;   /* within the bundle */
} nl_stage;

nl_plan nl_plan_of(const nl_tensor *x, const nl_tensor *y, const nl_tensor *weight, const nl_window *window,
                   nl_conv_pass pass) NL_PER_ISA(nl_plan_of);

/* Whether the dot-product instruction can sum over the source's channels, or over pixels. */
bool nl_plan_pairs_channels(const nl_plan *plan) NL_PER_ISA(nl_plan_pairs_channels);
bool nl_plan_pairs_pixels(const nl_plan *plan) NL_PER_ISA(nl_plan_pairs_pixels);

/* Whether there are too few tasks for the threads to finish together. */
bool nl_plan_is_coarse(const nl_plan *plan) NL_PER_ISA(nl_plan_is_coarse);
/* The most that it could have, with these boxes and slices. */
static inline int64_t nl_plan_finest_tasks(const nl_plan *plan) {
  return plan->chunks * nl_packed_blocks(&plan->packing) / plan->slices_per_task;
}

/* `next` is the stage that this thread will be given next, or NULL. `lane` indexes its scratch. */
typedef void nl_stage_work(void *context, const nl_stage *stage, const nl_stage *next, int lane);
/* Runs every stage. A thread claims a task one stage early, so that it can fetch for its start. */
void nl_plan_run(const nl_plan *plan, nl_stage_work *work, void *context) NL_PER_ISA(nl_plan_run);
/* The room that loading any stage's source takes. */
int64_t nl_plan_source_floats(const nl_plan *plan) NL_PER_ISA(nl_plan_source_floats);

static inline nl_range nl_stage_targets(const nl_plan *plan, const nl_stage *stage) {
  return (nl_range){nl_panel_channels(&plan->packing, stage->bundle, stage->panels.start).start,
                    nl_panel_channels(&plan->packing, stage->bundle, stage->panels.end - 1).end};
}

/* Moves `panel` on to the one that its thread works on next, and gives that one's stage, or NULL. */
static inline const nl_stage *nl_stage_after(const nl_stage *stage, int64_t *panel, const nl_stage *next) {
  if (++*panel < stage->panels.end) return stage;
  if (next) *panel = next->panels.start;
  return next;
}

/* Each panel of a stage fetches a share of the pixels of the next stage's target, with all its panels. Fetching a
 * panel's own part of each pixel is far slower, as the processor then goes after the rest unasked. */
static inline nl_grid nl_share_of_next_target(const nl_plan *plan, const nl_stage *stage, int64_t panel,
                                              const nl_stage *next) {
  nl_box share = nl_box_part(next->target, stage->panels.end - stage->panels.start, panel - stage->panels.start);
  return nl_grid_part(&plan->target, &share, nl_stage_targets(plan, next));
}

/* Each panel of a stage fetches a share of the next stage's source. */
static inline void nl_lookahead_add_next_source(nl_lookahead *ahead, const nl_plan *plan, const nl_loader *loader,
                                                const nl_stage *stage, int64_t panel, const nl_stage *next) {
  if (!next || (next->channels.start == stage->channels.start && nl_box_equal(&next->source, &stage->source))) return;
  nl_box share = nl_box_part(next->source, stage->panels.end - stage->panels.start, panel - stage->panels.start);
  nl_lookahead_add_load(ahead, (nl_portion){loader, &plan->source, share, next->channels});
}

/* For tap (r, s) among those of a row span and a column span: its place in the window, and how far its source is from
 * their first tap's. */
static inline int64_t nl_tap_of(const nl_plan *plan, const nl_span *rows, const nl_span *columns, int64_t r,
                                int64_t s) {
  return (rows->first_tap + r * rows->tap_step) * plan->columns.taps + columns->first_tap + s * columns->tap_step;
}

static inline int64_t nl_tap_offset(const nl_grid *source, const nl_span *rows, const nl_span *columns, int64_t r,
                                    int64_t s) {
  return r * rows->source_per_tap * source->stride[NL_ROWS] + s * columns->source_per_tap * source->stride[NL_COLUMNS];
}

static inline nl_range nl_box_range(const nl_box *box, int axis) {
  return (nl_range){box->start[axis], box->start[axis] + box->size[axis]};
}

#endif
