#include "backend/cpu/conv/plan.h"

#include "backend/cpu/load.h"
#include "base/shares.h"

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
  return nl_dense_grid(grid->data, grid->type, (nl_box){.size = {1, 1, nl_box_pixels(&grid->box)}}, grid->channels);
}

static nl_axis axis_of(const nl_window *w, int i, const nl_tensor *x, const nl_tensor *y, bool backward) {
  return (nl_axis){w->kernel[i],         w->stride[i],         w->pad[i], w->dilation[i],
                   x->shape.size[2 + i], y->shape.size[2 + i], backward};
}

nl_plan nl_plan_of(const nl_tensor *x, const nl_tensor *y, const nl_tensor *weight, const nl_window *window,
                   nl_conv_pass pass) {
  bool backward = pass == NL_DATA_GRADIENT;
  nl_plan plan = {.pass = pass,
                  .source = nl_grid_of(backward ? y : x),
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

static bool has_dots(const nl_plan *plan) {
  return plan->source.type == NL_BF16 && !plan->packing.rounds && vec_has_bfloat();
}

bool nl_plan_pairs_channels(const nl_plan *plan) { return has_dots(plan) && plan->packing.sources % 2 == 0; }

bool nl_plan_pairs_pixels(const nl_plan *plan) {
  return has_dots(plan) && is_pointwise(&plan->rows) && is_pointwise(&plan->columns);
}

static int64_t all_panels(const nl_plan *plan) { return plan->packing.bundles * plan->packing.panels; }
static int64_t panel_parts(const nl_plan *plan) { return nl_ceil_div(all_panels(plan), plan->panels_per_task); }
static int64_t slice_parts(const nl_plan *plan) { return nl_ceil_div(plan->packing.slices, plan->slices_per_task); }

static int64_t task_count(const nl_plan *plan) { return plan->chunks * slice_parts(plan) * panel_parts(plan); }

bool nl_plan_is_coarse(const nl_plan *plan) { return task_count(plan) < nl_enough_tasks(); }

static nl_box source_box(const nl_plan *plan, const nl_box *target) {
  nl_range rows = nl_sources_of(&plan->rows, nl_box_range(target, NL_ROWS));
  nl_range columns = nl_sources_of(&plan->columns, nl_box_range(target, NL_COLUMNS));
  return (nl_box){{target->start[NL_IMAGES], rows.start, columns.start},
                  {target->size[NL_IMAGES], rows.end - rows.start, columns.end - columns.start}};
}

/* A task, and how far it has come: boxes outermost, then bundles, then slices. */
typedef struct {
  nl_range boxes, bundles, slices, panels;
  int64_t box;
  nl_stage stage;
} progress;

static void choose_channels(progress *at, const nl_packing *p) {
  nl_stage *stage = &at->stage;
  int64_t before = stage->bundle * p->panels;
  stage->channels = nl_slice_channels(p, stage->bundle, stage->slice);
  stage->panels = (nl_range){nl_max(at->panels.start - before, 0), nl_min(at->panels.end - before, p->panels)};
}

static void enter_box(progress *at, const nl_plan *plan, int64_t box) {
  nl_stage *stage = &at->stage;
  at->box = box;
  stage->opens_chunk = box == at->boxes.start;
  stage->target = nl_box_at(&plan->boxes, box);
  stage->source = source_box(plan, &stage->target);
  stage->bundle = at->bundles.start;
  stage->slice = at->slices.start;
  choose_channels(at, &plan->packing);
}

static progress start_task(const nl_plan *plan, int64_t task) {
  const nl_packing *p = &plan->packing;
  progress at = {.panels = nl_part(all_panels(plan), panel_parts(plan), task % panel_parts(plan))};
  task /= panel_parts(plan);
  at.slices = nl_part(p->slices, slice_parts(plan), task % slice_parts(plan));
  at.stage.chunk = task / slice_parts(plan);
  at.boxes = nl_part(plan->boxes.count, plan->chunks, at.stage.chunk);
  at.bundles = (nl_range){at.panels.start / p->panels, nl_ceil_div(at.panels.end, p->panels)};
  enter_box(&at, plan, at.boxes.start);
  return at;
}

/* False at the end of the task. */
static bool advance(progress *at, const nl_plan *plan) {
  nl_stage *stage = &at->stage;
  if (++stage->slice == at->slices.end) {
    stage->slice = at->slices.start;
    stage->bundle++;
  }
  if (stage->bundle < at->bundles.end)
    choose_channels(at, &plan->packing);
  else if (at->box + 1 < at->boxes.end)
    enter_box(at, plan, at->box + 1);
  else
    return false;
  return true;
}

typedef struct {
  const nl_plan *plan;
  nl_stage_work *work;
  void *context;
  nl_shares tasks;
} rota;

/* False if none is left. */
static bool start_next_task(progress *at, rota *r, int *run) {
  int64_t task = nl_shares_take(&r->tasks, run);
  if (task >= 0) *at = start_task(r->plan, task);
  return task >= 0;
}

static void run_lane(void *context, int64_t lane, int thread) {
  (void)thread;
  rota *r = context;
  progress at;
  int run = (int)lane;
  for (bool more = start_next_task(&at, r, &run); more;) {
    nl_stage stage = at.stage;
    more = advance(&at, r->plan) || start_next_task(&at, r, &run);
    r->work(r->context, &stage, more ? &at.stage : NULL, (int)lane);
  }
}

void nl_plan_run(const nl_plan *plan, nl_stage_work *work, void *context) {
  rota r = {plan, work, .context = context};
  nl_shares_deal(&r.tasks, task_count(plan), (int)nl_min(task_count(plan), nl_pool_threads()));
  nl_parallel_for(r.tasks.takers, run_lane, &r);
}

int64_t nl_plan_source_floats(const nl_plan *plan) {
  const nl_packing *p = &plan->packing;
  const int64_t *size = plan->boxes.first.size;
  nl_range last = nl_slice_channels(p, p->bundles - 1, p->slices - 1);
  int64_t pitch = nl_max(nl_load_pitch(p->slice_depth), nl_load_pitch(last.end - last.start));
  return size[NL_IMAGES] * nl_most_sources(&plan->rows, size[NL_ROWS]) *
         nl_most_sources(&plan->columns, size[NL_COLUMNS]) * pitch;
}
