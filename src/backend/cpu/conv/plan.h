/* plan.h: how a pass of direct convolution is cut into tasks, and each task into stages that fit the cache.
 *
 * A task is a chunk of the target's boxes, some panels and some slices. Boxes and chunks decide the order of sums, so
 * they depend only on shapes. The panels of a task do not, and may follow the number of threads. */
#ifndef NL_PLAN_H
#define NL_PLAN_H
#include "backend/cpu/conv/axis.h"
#include "backend/cpu/conv/weights.h"

typedef struct {
  nl_grid source, target;
  nl_axis rows, columns;
  nl_packing packing;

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
                   bool backward) NL_PER_ISA(nl_plan_of);

int64_t nl_plan_tasks(const nl_plan *plan) NL_PER_ISA(nl_plan_tasks);
/* Whether there are too few for the threads to finish together. */
bool nl_plan_is_coarse(const nl_plan *plan) NL_PER_ISA(nl_plan_is_coarse);
/* False if the task has no stage `index`. */
bool nl_plan_stage(const nl_plan *plan, int64_t task, int64_t index, nl_stage *stage) NL_PER_ISA(nl_plan_stage);
/* The room that loading any stage's source takes. */
int64_t nl_plan_source_floats(const nl_plan *plan) NL_PER_ISA(nl_plan_source_floats);

static inline nl_range nl_box_range(const nl_box *box, int axis) {
  return (nl_range){box->start[axis], box->start[axis] + box->size[axis]};
}

#endif
