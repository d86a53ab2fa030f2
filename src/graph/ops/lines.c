/* Ops along one dimension. */
#include "graph/op.h"
#include "graph/ops.h"
#include <inttypes.h>

static nl_attributes along(int dim, bool flag) { return (nl_attributes){.along = {.dim = dim, .flag = flag}}; }

static nl_status run_rank(const nl_step *s) {
  return s->kernels->rank(&s->out, nl_operand_value(s, 0), s->main->attr.along.dim, s->main->attr.along.flag);
}

static const nl_op rank_op = {.name = "sort", .run = run_rank};

nl_node *nl_rank(nl_record *r, nl_node *x, int dim, int64_t count, bool descending) {
  nl_shape shape = x->shape;
  if (count < 0 || count > shape.size[dim])
    return nl_reject(r, "dimension %d of size %s cannot give %" PRId64 " elements", dim + 1, nl_shape_text(shape).text,
                     count);
  shape.size[dim] = count;
  return nl_add_node(r, &rank_op, NL_I64, shape, along(dim, descending), 1, &x);
}

static nl_status run_cumsum(const nl_step *s) {
  return s->kernels->cumsum(&s->out, nl_operand_value(s, 0), s->main->attr.along.dim);
}

static void derive_cumsum(nl_record *r, nl_node *node, nl_node *g) {
  int dim = node->attr.along.dim;
  nl_add_gradient(r, node->inputs[0], nl_add(r, nl_sub(r, nl_sum(r, g, NL_DIM(dim)), nl_cumsum(r, g, dim)), g));
}

static const nl_op cumsum_op = {.name = "cumsum", .run = run_cumsum, .derive = derive_cumsum};

nl_node *nl_cumsum(nl_record *r, nl_node *x, int dim) {
  if (nl_dtype_is_16_bit(x->dtype)) x = nl_widened(r, x);
  return nl_add_node(r, &cumsum_op, nl_dtype_is_float(x->dtype) ? x->dtype : NL_I64, x->shape, along(dim, false), 1,
                     &x);
}

nl_node *nl_range(nl_record *r, int64_t count) {
  return nl_cumsum(r, nl_expand(r, nl_constant(r, NL_I64, nl_integer(1)), NL_SHAPE(count)), 0);
}

static nl_status run_log_softmax(const nl_step *s) {
  return s->kernels->log_softmax(&s->out, nl_operand_value(s, 0), s->main->attr.along.dim);
}

static void derive_log_softmax(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *total = nl_sum(r, g, NL_DIM(node->attr.along.dim));
  nl_add_gradient(r, node->inputs[0], nl_sub(r, g, nl_mul(r, nl_unary(r, NL_EXP, node), total)));
}

static const nl_op log_softmax_op = {
    .name = "logSoftmax", .run = run_log_softmax, .layout = NL_RESULT_LIKE_OPERANDS, .derive = derive_log_softmax};

nl_node *nl_log_softmax(nl_record *r, nl_node *x, int dim) {
  x = nl_widened(r, x);
  return nl_add_node(r, &log_softmax_op, x->dtype, x->shape, along(dim, false), 1, &x);
}

static nl_status check_range(const nl_step *s, nl_tensor index, int64_t limit) {
  if (nl_tensor_count(&index) == 0) return NL_OK;
  nl_shape single = index.shape;
  for (int d = 0; d < single.rank; d++) {
    single.size[d] = 1;
    if (index.stride[d] == 0) index.shape.size[d] = 1;
  }
  nl_tensor extreme;
  nl_status status = nl_tensor_new(&extreme, NL_I64, single, NL_CONTIGUOUS, s->err);
  for (nl_reduce_op op = NL_LARGEST; op <= NL_SMALLEST && status == NL_OK; op++) {
    status = nl_kernels_for(&extreme)->reduce(op, &extreme, &index);
    int64_t value = status == NL_OK ? nl_tensor_first(&extreme).integer : 1;
    if (value < 1 || value > limit)
      status =
          nl_fail(s->err, NL_INVALID, "index %" PRId64 " in %s is outside 1 to %" PRId64, value, s->node->label, limit);
  }
  nl_tensor_release(&extreme);
  return status;
}

static nl_node *as_long(nl_record *r, nl_node *index) {
  if (index->dtype != NL_I64 && index->dtype != NL_I32)
    return nl_reject(r, "an index must be a long or int tensor, not %s", nl_dtype_name(index->dtype));
  return nl_cast(r, index, NL_I64);
}

/* `any_dim` is the one dimension along which the index may be longer, or -1. */
static void check_fits(nl_record *r, const nl_node *index, const nl_node *x, int any_dim) {
  bool fits = index->shape.rank == x->shape.rank;
  for (int d = 0; fits && d < x->shape.rank; d++) fits = d == any_dim || index->shape.size[d] <= x->shape.size[d];
  if (!fits)
    nl_reject(r, "an index of size %s does not fit size %s", nl_shape_text(index->shape).text,
              nl_shape_text(x->shape).text);
}

static nl_status run_gather(const nl_step *s) {
  const nl_tensor *x = nl_operand_value(s, 0), *index = nl_operand_value(s, 1);
  int dim = s->main->attr.along.dim;
  NL_TRY(check_range(s, *index, x->shape.size[dim]));
  return s->kernels->gather(&s->out, x, dim, index);
}

static void derive_gather(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *x = node->inputs[0];
  nl_add_gradient(r, x, nl_scatter(r, nl_zeros_like(r, x), node->attr.along.dim, node->inputs[1], g, true));
}

static const nl_op gather_op = {.name = "gather", .run = run_gather, .derive = derive_gather};

nl_node *nl_gather(nl_record *r, nl_node *x, int dim, nl_node *index) {
  index = as_long(r, index);
  check_fits(r, index, x, dim);
  return nl_add_node(r, &gather_op, x->dtype, index->shape, along(dim, false), NL_INPUTS(x, index));
}

static nl_status run_scatter(const nl_step *s) {
  const nl_tensor *index = nl_operand_value(s, 1);
  int dim = s->main->attr.along.dim;
  NL_TRY(check_range(s, *index, s->out.shape.size[dim]));
  NL_TRY(s->kernels->copy(&s->out, nl_operand_value(s, 0)));
  return s->kernels->scatter(&s->out, nl_operand_value(s, 2), dim, index, s->main->attr.along.flag);
}

static void derive_scatter(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *index = node->inputs[1], *x = node->inputs[2];
  int dim = node->attr.along.dim;
  bool add = node->attr.along.flag;
  nl_add_gradient(r, node->inputs[0], add ? g : nl_scatter(r, g, dim, index, nl_zeros_like(r, x), false));
  nl_add_gradient(r, x, nl_gather(r, g, dim, index));
}

static const nl_op scatter_op = {.name = "scatter", .run = run_scatter, .derive = derive_scatter};

nl_node *nl_scatter(nl_record *r, nl_node *base, int dim, nl_node *index, nl_node *x, bool add) {
  index = as_long(r, index);
  x = nl_cast(r, x, base->dtype);
  if (x->shape.rank == 0) x = nl_expand(r, x, index->shape);
  check_fits(r, index, base, dim);
  check_fits(r, index, x, -1);
  for (int d = 0; d < index->shape.rank; d++) x = nl_narrow(r, x, d, 0, index->shape.size[d]);
  return nl_add_node(r, &scatter_op, base->dtype, base->shape, along(dim, add), NL_INPUTS(base, index, x));
}

nl_node *nl_slice_index(nl_record *r, const nl_node *x, int dim, nl_node *list) {
  if (list->shape.rank > 1) return nl_reject(r, "an index must be a vector, not %s", nl_shape_text(list->shape).text);
  nl_shape thin = x->shape, full = x->shape;
  for (int d = 0; d < thin.rank; d++) thin.size[d] = 1;
  thin.size[dim] = full.size[dim] = nl_shape_count(list->shape);
  return nl_expand(r, nl_reshape(r, as_long(r, list), thin), full);
}
