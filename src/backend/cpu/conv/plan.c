#include "backend/cpu/conv/plan.h"

#include "backend/cpu/load.h"

enum { TASKS_PER_THREAD = 8 };

/* Where a single tap strides over the source, only the pixels it meets need be loaded. */
static void skip_unread_pixels(nl_axis *axis, nl_grid *source, int along) {
  if (axis->taps > 1 || axis->pad > 0 || axis->backward) return;
  source->stride[along] *= axis->stride;
  source->box.size[along] = axis->inputs = nl_ceil_div(axis->inputs, axis->stride);
  axis->stride = 1;
}

static bool is_pointwise(const nl_axis *axis) {
  return axis->taps == 1 && axis->stride == 1 && axis->pad == 0 && axis->inputs == axis->outputs;
}

static nl_grid as_one_row(const nl_grid *grid) {
  return nl_dense_grid(grid->data, (nl_box){.size = {1, 1, nl_box_pixels(&grid->box)}}, grid->channels);
}

static nl_axis axis_of(const nl_window *w, int i, const nl_tensor *x, const nl_tensor *y, bool backward) {
  return (nl_axis){w->kernel[i],         w->stride[i],         w->pad[i], w->dilation[i],
                   x->shape.size[2 + i], y->shape.size[2 + i], backward};
}

nl_plan nl_plan_of(const nl_tensor *x, const nl_tensor *y, const nl_tensor *weight, const nl_window *window,
                   bool backward) {
  nl_plan plan = {.source = nl_grid_of(backward ? y : x),
                  .target = nl_grid_of(backward ? x : y),
                  .rows = axis_of(window, 0, x, y, backward),
                  .columns = axis_of(window, 1, x, y, backward),
                  .packing = nl_packing_of(weight, window->groups, backward)};
  if (is_pointwise(&plan.rows) && is_pointwise(&plan.columns)) {
    plan.source = as_one_row(&plan.source);
    plan.target = as_one_row(&plan.target);
    plan.rows.inputs = plan.rows.outputs = 1;
    plan.columns.inputs = plan.columns.outputs = plan.target.box.size[NL_COLUMNS];
  }
  skip_unread_pixels(&plan.rows, &plan.source, NL_ROWS);
  skip_unread_pixels(&plan.columns, &plan.source, NL_COLUMNS);
  return plan;
}

static int64_t all_panels(const nl_plan *plan) { return plan->packing.bundles * plan->packing.panels; }
static int64_t panel_parts(const nl_plan *plan) { return nl_ceil_div(all_panels(plan), plan->panels_per_task); }
static int64_t slice_parts(const nl_plan *plan) { return nl_ceil_div(plan->packing.slices, plan->slices_per_task); }

int64_t nl_plan_tasks(const nl_plan *plan) { return plan->chunks * slice_parts(plan) * panel_parts(plan); }

bool nl_plan_is_coarse(const nl_plan *plan) {
  return nl_pool_threads() > 1 && nl_plan_tasks(plan) < TASKS_PER_THREAD * nl_pool_threads();
}

static nl_box source_box(const nl_plan *plan, const nl_box *target) {
  nl_range rows = nl_sources_of(&plan->rows, nl_box_range(target, NL_ROWS));
  nl_range columns = nl_sources_of(&plan->columns, nl_box_range(target, NL_COLUMNS));
  return (nl_box){{target->start[NL_IMAGES], rows.start, columns.start},
                  {target->size[NL_IMAGES], rows.end - rows.start, columns.end - columns.start}};
}

bool nl_plan_stage(const nl_plan *plan, int64_t task, int64_t index, nl_stage *stage) {
  const nl_packing *p = &plan->packing;
  nl_range panels = nl_part(all_panels(plan), panel_parts(plan), task % panel_parts(plan));
  task /= panel_parts(plan);
  nl_range slices = nl_part(p->slices, slice_parts(plan), task % slice_parts(plan));
  stage->chunk = task / slice_parts(plan);
  nl_range boxes = nl_part(plan->boxes.count, plan->chunks, stage->chunk);
  nl_range bundles = {panels.start / p->panels, nl_ceil_div(panels.end, p->panels)};

  stage->slice = slices.start + index % (slices.end - slices.start);
  index /= slices.end - slices.start;
  stage->bundle = bundles.start + index % (bundles.end - bundles.start);
  index /= bundles.end - bundles.start;
  if (boxes.start + index >= boxes.end) return false;

  stage->opens_chunk = index == 0;
  stage->target = nl_box_at(&plan->boxes, boxes.start + index);
  stage->source = source_box(plan, &stage->target);
  stage->channels = nl_slice_channels(p, stage->bundle, stage->slice);
  int64_t before = stage->bundle * p->panels;
  stage->panels = (nl_range){nl_max(panels.start - before, 0), nl_min(panels.end - before, p->panels)};
  return true;
}

int64_t nl_plan_source_floats(const nl_plan *plan) {
  const nl_packing *p = &plan->packing;
  const int64_t *size = plan->boxes.first.size;
  nl_range last = nl_slice_channels(p, p->bundles - 1, p->slices - 1);
  int64_t pitch = nl_max(nl_load_pitch(p->slice_depth), nl_load_pitch(last.end - last.start));
  return size[NL_IMAGES] * nl_most_sources(&plan->rows, size[NL_ROWS]) *
         nl_most_sources(&plan->columns, size[NL_COLUMNS]) * pitch;
}
