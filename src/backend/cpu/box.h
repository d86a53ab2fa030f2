/* box.h: maps as grids of pixels, and the cache-sized boxes that they are cut into. */
#ifndef NL_BOX_H
#define NL_BOX_H
#include "backend/cpu/elements.h"
#include "backend/cpu/work.h"
#include "backend/geometry.h"
#include <string.h>

enum { NL_IMAGES, NL_ROWS, NL_COLUMNS, NL_AXES };

typedef struct {
  int64_t start[NL_AXES], size[NL_AXES];
} nl_box;

/* Where the pixels of a box are. Each is a row of adjacent channels. */
typedef struct {
  union { /* the box's first pixel */
    void *data;
    float *floats;
  };
  nl_dtype type;
  nl_box box;
  int64_t stride[NL_AXES];
  int64_t channels;
} nl_grid;

static inline int64_t nl_box_pixels(const nl_box *box) { return box->size[0] * box->size[1] * box->size[2]; }

static inline bool nl_box_equal(const nl_box *a, const nl_box *b) { return memcmp(a, b, sizeof *a) == 0; }

static inline nl_grid nl_dense_grid(void *data, nl_dtype type, nl_box box, int64_t channels) {
  int64_t row = box.size[NL_COLUMNS] * channels;
  return (nl_grid){{data}, type, box, {box.size[NL_ROWS] * row, row, channels}, channels};
}

static inline nl_grid nl_grid_of(const nl_tensor *map) {
  nl_map_size size = nl_size_of_map(map);
  return nl_dense_grid(nl_elements(map), map->dtype, (nl_box){.size = {size.images, size.height, size.width}},
                       size.channels);
}

static inline int64_t nl_grid_offset(const nl_grid *grid, int64_t image, int64_t row, int64_t column) {
  const int64_t *start = grid->box.start, *stride = grid->stride;
  return (image - start[0]) * stride[0] + (row - start[1]) * stride[1] + (column - start[2]) * stride[2];
}

/* A box within the grid, and some of its channels. */
static inline nl_grid nl_grid_part(const nl_grid *grid, const nl_box *box, nl_range channels) {
  nl_grid part = *grid;
  int64_t offset = nl_grid_offset(grid, box->start[0], box->start[1], box->start[2]);
  part.data = nl_element(grid->data, offset + channels.start, grid->type);
  part.box = *box;
  part.channels = channels.end - channels.start;
  return part;
}

/* One of `parts` that the box is cut into along its longest axis. It may be empty. */
static inline nl_box nl_box_part(nl_box box, int64_t parts, int64_t index) {
  int axis = box.size[NL_IMAGES] > box.size[NL_ROWS] ? NL_IMAGES : NL_ROWS;
  if (box.size[NL_COLUMNS] > box.size[axis]) axis = NL_COLUMNS;
  nl_range part = nl_part(box.size[axis], parts, index);
  box.start[axis] += part.start;
  box.size[axis] = part.end - part.start;
  return box;
}

/* Boxes of one size, but for the last along each axis, that cover a map. */
typedef struct {
  nl_box whole, first;
  int64_t along[NL_AXES], count;
} nl_boxes;

/* Boxes of up to `pixels`: several images, a band of one, or in a wide map a part of a band. */
static inline nl_boxes nl_cut_into_boxes(nl_box whole, int64_t pixels) {
  enum { FEWEST_ROWS = 4 }; /* or most of what a window reads would lie outside the box */
  nl_boxes boxes = {.whole = whole, .count = 1};
  for (int axis = NL_COLUMNS; axis >= 0; axis--) {
    int64_t room = axis == NL_COLUMNS ? pixels / nl_min(FEWEST_ROWS, whole.size[NL_ROWS]) : pixels;
    boxes.first.size[axis] = nl_even_piece(whole.size[axis], room);
    boxes.along[axis] = nl_ceil_div(whole.size[axis], boxes.first.size[axis]);
    boxes.count *= boxes.along[axis];
    pixels /= boxes.first.size[axis];
  }
  return boxes;
}

static inline nl_box nl_box_at(const nl_boxes *boxes, int64_t index) {
  nl_box box;
  for (int axis = NL_COLUMNS; axis >= 0; index /= boxes->along[axis--]) {
    box.start[axis] = index % boxes->along[axis] * boxes->first.size[axis];
    box.size[axis] = nl_min(boxes->first.size[axis], boxes->whole.size[axis] - box.start[axis]);
  }
  return box;
}

#endif
