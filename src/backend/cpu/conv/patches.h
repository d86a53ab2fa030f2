/* patches.h: the patches that Winograd's algorithm and the FFT cut a target into, at a stride of 1. */
#ifndef NL_PATCHES_H
#define NL_PATCHES_H
#include "backend/cpu/conv/plan.h"

/* In the order of the target's pixels. */
typedef struct {
  int64_t height, width; /* of each */
  int64_t rows, columns, count;
} nl_patching;

/* Into patches whose sources are `side` by `side`. */
static inline nl_patching nl_patching_of(const nl_plan *plan, int64_t side) {
  const int64_t *size = plan->target.box.size;
  int64_t height = side - plan->rows.taps + 1, width = side - plan->columns.taps + 1;
  int64_t rows = nl_ceil_div(size[NL_ROWS], height), columns = nl_ceil_div(size[NL_COLUMNS], width);
  return (nl_patching){height, width, rows, columns, size[NL_IMAGES] * rows * columns};
}

/* A patch's targets or sources. Only these rows and columns of it are inside the map, and the rest count as zeros. */
typedef struct {
  const void *data;
  int64_t first, per_row, per_column; /* offsets in the map */
  nl_range rows, columns;
} nl_patch;

static inline bool nl_holds(nl_range range, int64_t i) { return i >= range.start && i < range.end; }

static inline int64_t nl_patch_offset(const nl_patch *patch, int64_t row, int64_t column) {
  return patch->first + row * patch->per_row + column * patch->per_column;
}

/* The pixels that are inside the map, of a patch of this side. Their box starts at 0. */
static inline nl_grid nl_patch_grid(nl_patch patch, const nl_grid *map, int64_t side) {
  int64_t row = nl_max(0, patch.rows.start), column = nl_max(0, patch.columns.start);
  nl_grid grid = *map;
  grid.data = nl_element(map->data, nl_patch_offset(&patch, row, column), map->type);
  grid.box = (nl_box){
      .size = {1, nl_max(0, nl_min(side, patch.rows.end) - row), nl_max(0, nl_min(side, patch.columns.end) - column)}};
  return grid;
}

/* It starts `above` rows and `before` columns early. */
static inline nl_patch nl_patch_in(const nl_grid *map, const nl_patching *p, int64_t index, int64_t above,
                                   int64_t before) {
  int64_t band = nl_quotient(index, p->columns), image = nl_quotient(band, p->rows);
  int64_t row = (band - image * p->rows) * p->height - above, column = (index - band * p->columns) * p->width - before;
  return (nl_patch){map->data,
                    nl_grid_offset(map, image, row, column),
                    map->stride[NL_ROWS],
                    map->stride[NL_COLUMNS],
                    {-row, map->box.size[NL_ROWS] - row},
                    {-column, map->box.size[NL_COLUMNS] - column}};
}

static inline nl_patch nl_patch_targets(const nl_plan *plan, const nl_patching *patching, int64_t index) {
  nl_patch patch = nl_patch_in(&plan->target, patching, index, 0, 0);
  patch.rows = (nl_range){0, nl_min(patch.rows.end, patching->height)};
  patch.columns = (nl_range){0, nl_min(patch.columns.end, patching->width)};
  return patch;
}

/* How far before its first target a patch's sources begin. */
static inline int64_t nl_margin(const nl_axis *axis) { return axis->backward ? axis->taps - 1 - axis->pad : axis->pad; }

static inline nl_patch nl_patch_sources(const nl_plan *plan, const nl_patching *patching, int64_t index) {
  return nl_patch_in(&plan->source, patching, index, nl_margin(&plan->rows), nl_margin(&plan->columns));
}

#endif
