#include "vision/distances.h"

#include "backend/kernels.h"
#include "base/arith.h"
#include "base/interrupt.h"
#include "base/memory.h"
#include "base/pool.h"
#include <float.h>
#include <inttypes.h>
#include <math.h>

/* Enough rows for the product to run at full speed. A block over MSMT17's 94,000 items is 96 MB. */
enum { BLOCK_ROWS = 256 };

/* Normalising is a factor on the products, which spares a copy of the features. */
struct nl_item_norm {
  double scale, square; /* the square of the norm, after scaling */
};

static const float *features_of(const nl_items *items, int64_t item) {
  bool is_query = item < items->queries;
  const float *first = nl_tensor_data(is_query ? items->query : items->gallery);
  return first + (is_query ? item : item - items->queries) * items->query->shape.size[1];
}

static double product_of(const nl_items *items, int64_t a, int64_t b) {
  const float *x = features_of(items, a), *y = features_of(items, b);
  double sum = 0;
  for (int64_t i = 0; i < items->query->shape.size[1]; i++) sum += (double)x[i] * y[i];
  return sum;
}

static float distance_from_product(const nl_items *items, int64_t a, int64_t b, double product) {
  struct nl_item_norm x = items->norms[a], y = items->norms[b];
  double distance = x.square + y.square - 2 * x.scale * y.scale * product;
  return distance > 0 ? (float)distance : 0;
}

nl_status nl_items_open(nl_items *items, const nl_tensor *query, const nl_tensor *gallery, bool normalize,
                        nl_error *err) {
  int64_t queries = query->shape.size[0], count = queries + gallery->shape.size[0];
  *items = (nl_items){query, gallery, queries, count, nl_alloc(count * sizeof *items->norms)};
  if (!items->norms) return NL_NO_MEMORY;
  for (int64_t item = 0; item < count; item++) {
    double square = product_of(items, item, item), scale = normalize ? 1 / fmax(sqrt(square), 1e-12) : 1;
    items->norms[item] = (struct nl_item_norm){scale, square * scale * scale};
    if (square <= FLT_MAX / 8) continue; /* then no distance can overflow */
    nl_items_close(items);
    return nl_fail(err, NL_INVALID, "the features of %s image %" PRId64 " are %s", item < queries ? "query" : "gallery",
                   (item < queries ? item : item - queries) + 1, isfinite(square) ? "too large" : "not finite");
  }
  return NL_OK;
}

void nl_items_close(nl_items *items) {
  nl_free(items->norms);
  items->norms = NULL;
}

float nl_items_distance(const nl_items *items, int64_t a, int64_t b) {
  return distance_from_product(items, a, b, product_of(items, a, b));
}

/* A walk over rows of the distance matrix, from `first_column` (0, or the start of the gallery) to its last. */
typedef struct {
  const nl_items *items;
  int64_t first_column;
  nl_row_visitor *visit;
  void *context;
  float *rows;                    /* one for each thread */
  nl_tensor by_query, by_gallery; /* the products of a block's rows */
  int64_t first_row;              /* of the block */
} walk;

static void visit_row(void *context, int64_t index, int thread) {
  const walk *w = context;
  const nl_items *items = w->items;
  int64_t item = w->first_row + index, queries = items->queries;
  const float *by_query = (float *)nl_tensor_data(&w->by_query) + index * w->by_query.stride[0];
  const float *by_gallery = (float *)nl_tensor_data(&w->by_gallery) + index * w->by_gallery.stride[0];
  float *row = w->rows + thread * items->count;
  for (int64_t other = w->first_column; other < items->count; other++)
    row[other] =
        distance_from_product(items, item, other, other < queries ? by_query[other] : by_gallery[other - queries]);
  w->visit(w->context, item, row + w->first_column, thread);
}

static nl_status multiply(const nl_tensor *products, const nl_tensor *block, const nl_tensor *others) {
  nl_tensor out = nl_tensor_narrow(products, 0, 0, block->shape.size[0]);
  nl_tensor transposed = nl_tensor_permute(others, (int[]){1, 0});
  return nl_kernels_for(&out)->matmul(&out, block, &transposed);
}

static nl_status visit_blocks(walk *w, const nl_tensor *features, int64_t first_item) {
  int64_t count = features->shape.size[0];
  for (int64_t start = 0; start < count; start += BLOCK_ROWS) {
    NL_TRY(nl_check_interrupt(&(nl_error){""}));
    nl_tensor block = nl_tensor_narrow(features, 0, start, nl_min(BLOCK_ROWS, count - start));
    if (w->first_column == 0) NL_TRY(multiply(&w->by_query, &block, w->items->query));
    NL_TRY(multiply(&w->by_gallery, &block, w->items->gallery));
    w->first_row = first_item + start;
    nl_parallel_for(block.shape.size[0], visit_row, w);
  }
  return NL_OK;
}

static nl_status visit_rows(walk *w) {
  const nl_items *items = w->items;
  w->rows = nl_alloc(nl_pool_threads() * items->count * sizeof *w->rows);
  if (!w->rows) return NL_NO_MEMORY;
  NL_TRY(nl_tensor_new(&w->by_query, NL_F32, NL_SHAPE(BLOCK_ROWS, items->queries), NL_CONTIGUOUS, NULL));
  NL_TRY(
      nl_tensor_new(&w->by_gallery, NL_F32, NL_SHAPE(BLOCK_ROWS, items->count - items->queries), NL_CONTIGUOUS, NULL));
  NL_TRY(visit_blocks(w, items->query, 0));
  return w->first_column == 0 ? visit_blocks(w, items->gallery, items->queries) : NL_OK;
}

static nl_status take_walk(walk w) {
  nl_status status = visit_rows(&w);
  nl_free(w.rows);
  nl_tensor_release(&w.by_query);
  nl_tensor_release(&w.by_gallery);
  return status;
}

nl_status nl_items_visit_queries(const nl_items *items, nl_row_visitor *visit, void *context) {
  return take_walk((walk){.items = items, .first_column = items->queries, .visit = visit, .context = context});
}

nl_status nl_items_visit_all(const nl_items *items, nl_row_visitor *visit, void *context) {
  return take_walk((walk){.items = items, .first_column = 0, .visit = visit, .context = context});
}
