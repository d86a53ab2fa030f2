/* Kernels that treat each line along one dimension on its own. */
#include "backend/reference/reference.h"
#include "backend/rows.h"
#include "base/arith.h"
#include "base/memory.h"
#include "base/pool.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ELEMENTS_PER_TASK = 1 << 14 };

typedef struct {
  char *data;
  nl_dtype dtype;
  int64_t stride, length;
} line;

typedef struct {
  line out, x, index;
  void *scratch;
  bool option; /* descending, or adding */
} lines;

typedef struct {
  const nl_tensor *out, *x, *index;
  int dim;
  bool option;
  void (*visit)(const lines *l);
  size_t scratch_per_element; /* of x's line */

  nl_shape starts;
  int64_t lines_per_task;
  char *scratch;
  size_t scratch_per_line;
  bool has_few_tasks; /* so each has scratch of its own, and idle threads need none */
} job;

static void *at(const line *l, int64_t i) { return l->data + i * l->stride * (int64_t)nl_dtype_bytes(l->dtype); }

static line line_of(const nl_tensor *tensor, const job *j, int64_t number) {
  if (!tensor) return (line){0};
  return (line){nl_element_at(tensor, nl_offset_of(number, &j->starts, tensor->stride)), tensor->dtype,
                tensor->stride[j->dim], tensor->shape.size[j->dim]};
}

static void visit_some(void *context, int64_t task, int thread) {
  const job *j = context;
  int64_t end = nl_min((task + 1) * j->lines_per_task, nl_shape_count(j->starts));
  char *scratch = j->scratch + (j->has_few_tasks ? task : thread) * j->scratch_per_line;
  for (int64_t n = task * j->lines_per_task; n < end; n++)
    j->visit(&(lines){line_of(j->out, j, n), line_of(j->x, j, n), line_of(j->index, j, n), scratch, j->option});
}

static nl_status each_line(job j) {
  j.starts = (j.index ? j.index : j.out)->shape;
  if (nl_shape_count(j.starts) == 0) return NL_OK;
  j.lines_per_task = nl_ceil_div(ELEMENTS_PER_TASK, (j.index ? j.index : j.x)->shape.size[j.dim]);
  j.starts.size[j.dim] = 1;
  int64_t tasks = nl_ceil_div(nl_shape_count(j.starts), j.lines_per_task);
  j.has_few_tasks = tasks < nl_pool_threads();
  j.scratch_per_line = j.scratch_per_element * j.x->shape.size[j.dim];
  j.scratch = nl_alloc(j.scratch_per_line * nl_min(tasks, nl_pool_threads()));
  if (!j.scratch) return NL_NO_MEMORY;
  nl_parallel_for(tasks, visit_some, &j);
  nl_free(j.scratch);
  return NL_OK;
}

typedef struct {
  int64_t key, index;
} entry;

/* An integer that orders as the element does. */
static int64_t key_of(const line *x, int64_t i) {
  int64_t key;
  if (!nl_dtype_is_float(x->dtype)) {
    nl_read_integers(&key, at(x, i), x->dtype, 0, 1);
    return key;
  }
  double value;
  nl_read_doubles(&value, at(x, i), x->dtype, 0, 1);
  if (isnan(value)) return INT64_MAX;
  memcpy(&key, &value, sizeof key);
  return key < 0 ? -(key & INT64_MAX) : key;
}

static int compare_entries(const void *first, const void *second) {
  const entry *a = first, *b = second;
  return a->key != b->key ? (a->key < b->key ? -1 : 1) : (a->index > b->index) - (a->index < b->index);
}

static entry entry_of(const lines *l, int64_t i) {
  return (entry){l->option ? ~key_of(&l->x, i) : key_of(&l->x, i), i + 1};
}

static void rank_line(const lines *l) {
  entry *entries = l->scratch;
  for (int64_t i = 0; i < l->x.length; i++) entries[i] = entry_of(l, i);
  qsort(entries, l->x.length, sizeof *entries, compare_entries);
  for (int64_t i = 0; i < l->out.length; i++) *(int64_t *)at(&l->out, i) = entries[i].index;
}

static void rank_first_of_line(const lines *l) {
  entry best = entry_of(l, 0);
  for (int64_t i = 1; i < l->x.length; i++) {
    entry next = entry_of(l, i);
    if (next.key < best.key) best = next;
  }
  *(int64_t *)at(&l->out, 0) = best.index;
}

static void cumsum_line(const lines *l) {
  if (nl_dtype_is_float(l->x.dtype)) {
    double *x = l->scratch;
    nl_read_doubles(x, l->x.data, l->x.dtype, l->x.stride, l->x.length);
    for (int64_t i = 1; i < l->x.length; i++) x[i] += x[i - 1];
    nl_write_doubles(l->out.data, l->out.dtype, l->out.stride, x, l->x.length);
  } else {
    int64_t *x = l->scratch;
    nl_read_integers(x, l->x.data, l->x.dtype, l->x.stride, l->x.length);
    for (int64_t i = 1; i < l->x.length; i++) x[i] = (int64_t)((uint64_t)x[i] + x[i - 1]);
    nl_write_integers(l->out.data, l->out.dtype, l->out.stride, x, l->x.length);
  }
}

static void log_softmax_line(const lines *l) {
  double *x = l->scratch, largest = -INFINITY, sum = 0;
  nl_read_doubles(x, l->x.data, l->x.dtype, l->x.stride, l->x.length);
  for (int64_t i = 0; i < l->x.length; i++) largest = fmax(largest, x[i]);
  for (int64_t i = 0; i < l->x.length; i++) sum += exp(x[i] - largest);
  double log_sum = log(sum);
  for (int64_t i = 0; i < l->x.length; i++) x[i] = x[i] - largest - log_sum;
  nl_write_doubles(l->out.data, l->out.dtype, l->out.stride, x, l->x.length);
}

static int64_t place_of(const lines *l, int64_t i) { return *(const int64_t *)at(&l->index, i) - 1; }

static void gather_line(const lines *l) {
  for (int64_t i = 0; i < l->index.length; i++)
    memcpy(at(&l->out, i), at(&l->x, place_of(l, i)), nl_dtype_bytes(l->x.dtype));
}

static void add_element(void *to, const void *from, nl_dtype dtype) {
  if (nl_dtype_is_float(dtype)) {
    double a, b;
    nl_read_doubles(&a, to, dtype, 0, 1);
    nl_read_doubles(&b, from, dtype, 0, 1);
    nl_write_doubles(to, dtype, 0, &(double){a + b}, 1);
  } else {
    int64_t a, b;
    nl_read_integers(&a, to, dtype, 0, 1);
    nl_read_integers(&b, from, dtype, 0, 1);
    nl_write_integers(to, dtype, 0, &(int64_t){(int64_t)((uint64_t)a + b)}, 1);
  }
}

static void scatter_line(const lines *l) {
  for (int64_t i = 0; i < l->index.length; i++) {
    if (l->option)
      add_element(at(&l->out, place_of(l, i)), at(&l->x, i), l->x.dtype);
    else
      memcpy(at(&l->out, place_of(l, i)), at(&l->x, i), nl_dtype_bytes(l->x.dtype));
  }
}

static nl_status rank(const nl_tensor *out, const nl_tensor *x, int dim, bool descending) {
  job j = {.out = out, .x = x, .dim = dim, .option = descending, .visit = rank_first_of_line};
  if (out->shape.size[dim] > 1) {
    j.visit = rank_line;
    j.scratch_per_element = sizeof(entry);
  }
  return each_line(j);
}

static nl_status cumsum(const nl_tensor *out, const nl_tensor *x, int dim) {
  return each_line((job){.out = out, .x = x, .dim = dim, .visit = cumsum_line, .scratch_per_element = sizeof(double)});
}

static nl_status log_softmax(const nl_tensor *out, const nl_tensor *x, int dim) {
  return each_line(
      (job){.out = out, .x = x, .dim = dim, .visit = log_softmax_line, .scratch_per_element = sizeof(double)});
}

static nl_status gather(const nl_tensor *out, const nl_tensor *x, int dim, const nl_tensor *index) {
  return each_line((job){.out = out, .x = x, .index = index, .dim = dim, .visit = gather_line});
}

static nl_status scatter(const nl_tensor *out, const nl_tensor *x, int dim, const nl_tensor *index, bool add) {
  return each_line((job){.out = out, .x = x, .index = index, .dim = dim, .option = add, .visit = scatter_line});
}

void nl_reference_add_lines(nl_kernels *table) {
  table->rank = rank;
  table->cumsum = cumsum;
  table->log_softmax = log_softmax;
  table->gather = gather;
  table->scatter = scatter;
}
