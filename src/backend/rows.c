#include "backend/rows.h"

#include "base/arith.h"
#include "base/pool.h"

enum { ELEMENTS_PER_TASK = 1 << 15 };

typedef struct {
  int count;
  char *data[NL_ROW_OPERANDS];
  int64_t element_bytes[NL_ROW_OPERANDS];
  nl_shape shape; /* innermost first, unlike a tensor's */
  int64_t stride[NL_ROW_OPERANDS][NL_MAX_RANK];
  int64_t longest;
  void (*visit)(const nl_row *row, void *context);
  void *context;
} walk;

static void add_dimension(walk *w, const nl_tensor *const *tensors, int dim) {
  int last = w->shape.rank - 1;
  bool merges = last >= 0;
  for (int t = 0; merges && t < w->count; t++)
    merges = tensors[t]->stride[dim] == w->stride[t][last] * w->shape.size[last];
  if (merges) {
    w->shape.size[last] *= tensors[0]->shape.size[dim];
    return;
  }
  for (int t = 0; t < w->count; t++) w->stride[t][w->shape.rank] = tensors[t]->stride[dim];
  w->shape.size[w->shape.rank++] = tensors[0]->shape.size[dim];
}

static void order_dimensions(walk *w, const nl_tensor *const *tensors) {
  const nl_tensor *first = tensors[0];
  bool placed[NL_MAX_RANK] = {false};
  for (;;) {
    int next = -1;
    for (int d = 0; d < first->shape.rank; d++)
      if (!placed[d] && first->shape.size[d] > 1 && (next < 0 || first->stride[d] <= first->stride[next])) next = d;
    if (next < 0) break;
    placed[next] = true;
    add_dimension(w, tensors, next);
  }
  if (w->shape.rank == 0) w->shape = NL_SHAPE(1);
}

/* Rows of a few elements, as in a shuffle of channels, go the other way if that stays within the cache. */
static void lengthen_rows(walk *w) {
  enum { SHORT = 4, CACHED = 1024 };
  int64_t length = w->shape.size[0], across = w->shape.rank > 1 ? w->shape.size[1] : 0;
  if (length > SHORT || across <= length || across > CACHED) return;
  w->shape.size[0] = across;
  w->shape.size[1] = length;
  for (int t = 0; t < w->count; t++) {
    int64_t stride = w->stride[t][0];
    w->stride[t][0] = w->stride[t][1];
    w->stride[t][1] = stride;
  }
}

static void walk_part(void *context, int64_t task, int thread) {
  (void)thread;
  const walk *w = context;
  int64_t start = task * ELEMENTS_PER_TASK, left = nl_min(ELEMENTS_PER_TASK, nl_shape_count(w->shape) - start);
  int64_t at[NL_MAX_RANK] = {0};
  for (int d = 0; d < w->shape.rank; start /= w->shape.size[d++]) at[d] = start % w->shape.size[d];

  while (left > 0) {
    nl_row row = {.length = nl_min(nl_min(left, w->longest), w->shape.size[0] - at[0])};
    for (int t = 0; t < w->count; t++) {
      int64_t offset = 0;
      for (int d = 0; d < w->shape.rank; d++) offset += at[d] * w->stride[t][d];
      row.data[t] = w->data[t] + offset * w->element_bytes[t];
      row.stride[t] = w->stride[t][0];
    }
    w->visit(&row, w->context);
    left -= row.length;
    at[0] += row.length;
    for (int d = 0; d + 1 < w->shape.rank && at[d] == w->shape.size[d]; at[++d]++) at[d] = 0;
  }
}

void nl_each_row(const nl_tensor *const *tensors, int count, int64_t longest,
                 void (*visit)(const nl_row *row, void *context), void *context) {
  walk w = {.count = count, .longest = longest, .visit = visit, .context = context};
  for (int t = 0; t < count; t++) {
    w.data[t] = nl_tensor_data(tensors[t]);
    w.element_bytes[t] = (int64_t)nl_dtype_bytes(tensors[t]->dtype);
  }
  order_dimensions(&w, tensors);
  lengthen_rows(&w);
  nl_parallel_for(nl_ceil_div(nl_tensor_count(tensors[0]), ELEMENTS_PER_TASK), walk_part, &w);
}
