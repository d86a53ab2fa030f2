/* Ops that move no data. */
#include "graph/op.h"
#include "graph/ops.h"
#include "tensor/checks.h"
#include <inttypes.h>
#include <string.h>

static nl_node *add_view(nl_record *r, const nl_op *op, nl_node *x, nl_shape shape, nl_attributes attr) {
  return nl_add_node(r, op, x->dtype, shape, attr, 1, &x);
}

static bool view_whole(nl_tensor *view, const nl_node *node, const nl_tensor *input) {
  (void)node;
  *view = *input;
  return true;
}

static void derive_identity(nl_record *r, nl_node *node, nl_node *g) { nl_add_gradient(r, node->inputs[0], g); }

static const nl_op identity_op = {.name = "identity", .view = view_whole, .derive = derive_identity};
static const nl_op detach_op = {.name = "detach", .view = view_whole};

nl_node *nl_identity(nl_record *r, nl_node *x) { return add_view(r, &identity_op, x, x->shape, NL_NO_ATTRIBUTES); }
nl_node *nl_detach(nl_record *r, nl_node *x) { return add_view(r, &detach_op, x, x->shape, NL_NO_ATTRIBUTES); }

/* A view that rearranges all of its input is undone by writing through it. */
static void derive_by_undoing(nl_record *r, nl_node *node, nl_node *g) {
  nl_add_gradient(r, node->inputs[0], node->op->write_through(r, node, g));
}

/* Adds to the part alone, so that the gradients of many slices share one buffer. */
static void derive_part(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *x = node->inputs[0];
  if (!x->needs_gradient) return;
  if (x->gradient) g = nl_add(r, add_view(r, node->op, x->gradient, node->shape, node->attr), g);
  x->gradient = nl_replace_part(r, x->gradient ? x->gradient : nl_zeros_like(r, x), node, g);
}

static nl_node *write_part(nl_record *r, const nl_node *node, nl_node *value) {
  return nl_replace_part(r, node->inputs[0], node, value);
}

static bool view_narrow(nl_tensor *view, const nl_node *node, const nl_tensor *input) {
  int dim = node->attr.along.dim;
  *view = nl_tensor_narrow(input, dim, node->attr.along.start, node->shape.size[dim]);
  return true;
}

static const nl_op narrow_op = {
    .name = "narrow", .view = view_narrow, .derive = derive_part, .write_through = write_part};

nl_node *nl_narrow(nl_record *r, nl_node *x, int dim, int64_t start, int64_t length) {
  nl_shape shape = x->shape;
  if (start < 0 || length < 0 || length > shape.size[dim] - start)
    return nl_reject(r, "%" PRId64 " elements from index %" PRId64 " do not fit dimension %d of size %s", length,
                     start + 1, dim + 1, nl_shape_text(shape).text);
  if (length == shape.size[dim]) return x;
  shape.size[dim] = length;
  return add_view(r, &narrow_op, x, shape, (nl_attributes){.along = {.dim = dim, .start = start}});
}

nl_node *nl_select(nl_record *r, nl_node *x, int dim, int64_t index) {
  nl_node *slice = nl_narrow(r, x, dim, index, 1);
  nl_shape shape = {0};
  for (int d = 0; d < slice->shape.rank; d++)
    if (d != dim) shape.size[shape.rank++] = slice->shape.size[d];
  return nl_reshape(r, slice, shape);
}

static bool view_permute(nl_tensor *view, const nl_node *node, const nl_tensor *input) {
  *view = nl_tensor_permute(input, node->attr.order);
  return true;
}

static nl_node *undo_permute(nl_record *r, const nl_node *node, nl_node *value) {
  int inverse[NL_MAX_RANK] = {0};
  for (int d = 0; d < node->shape.rank; d++) inverse[node->attr.order[d]] = d;
  return nl_permute(r, value, inverse);
}

static const nl_op permute_op = {
    .name = "permute", .view = view_permute, .derive = derive_by_undoing, .write_through = undo_permute};

nl_node *nl_permute(nl_record *r, nl_node *x, const int *order) {
  nl_attributes attr = {0};
  nl_shape shape = x->shape;
  for (int d = 0; d < shape.rank; d++) shape.size[d] = x->shape.size[attr.order[d] = order[d]];
  return add_view(r, &permute_op, x, shape, attr);
}

nl_node *nl_transpose(nl_record *r, nl_node *x, int first, int second) {
  int order[NL_MAX_RANK];
  for (int d = 0; d < NL_MAX_RANK; d++) order[d] = d == first ? second : d == second ? first : d;
  return nl_permute(r, x, order);
}

static bool view_expand(nl_tensor *view, const nl_node *node, const nl_tensor *input) {
  *view = nl_tensor_expand(input, node->shape);
  return true;
}

static void derive_expand(nl_record *r, nl_node *node, nl_node *g) {
  if (node->inputs[0]->needs_gradient) nl_add_gradient(r, node->inputs[0], nl_sum_to(r, g, node->inputs[0]->shape));
}

static nl_node *write_expanded(nl_record *r, const nl_node *node, nl_node *value) {
  if (nl_shape_count(node->shape) != nl_shape_count(node->inputs[0]->shape))
    return nl_reject(r, "an expanded tensor cannot be written in place");
  return nl_reshape(r, value, node->inputs[0]->shape);
}

static const nl_op expand_op = {.name = "expand",
                                .view = view_expand,
                                .sums_gradient = true,
                                .derive = derive_expand,
                                .write_through = write_expanded};

nl_node *nl_expand(nl_record *r, nl_node *x, nl_shape shape) {
  nl_shape both;
  if (nl_shape_equal(x->shape, shape)) return x;
  if (!nl_shape_broadcast(&both, x->shape, shape) || !nl_shape_equal(both, shape))
    return nl_reject(r, "size %s does not broadcast to %s", nl_shape_text(x->shape).text, nl_shape_text(shape).text);
  return add_view(r, &expand_op, x, shape, NL_NO_ATTRIBUTES);
}

static bool view_reshape(nl_tensor *view, const nl_node *node, const nl_tensor *input) {
  return nl_tensor_reshape(view, input, node->shape);
}

static nl_node *undo_reshape(nl_record *r, const nl_node *node, nl_node *value) {
  return nl_reshape(r, value, node->inputs[0]->shape);
}

static const nl_op reshape_op = {
    .name = "reshape", .view = view_reshape, .derive = derive_by_undoing, .write_through = undo_reshape};

nl_node *nl_reshape(nl_record *r, nl_node *x, nl_shape shape) {
  if (nl_shape_equal(x->shape, shape)) return x;
  if (!nl_shape_is_valid(shape) || nl_shape_count(shape) != nl_shape_count(x->shape))
    return nl_reject(r, "size %s cannot be viewed as %s", nl_shape_text(x->shape).text, nl_shape_text(shape).text);
  return add_view(r, &reshape_op, x, shape, NL_NO_ATTRIBUTES);
}

nl_node *nl_unsqueeze(nl_record *r, nl_node *x, int dim) {
  if (x->shape.rank == NL_MAX_RANK) return nl_reject(r, "a tensor has at most %d dimensions", NL_MAX_RANK);
  nl_shape shape = {.rank = x->shape.rank + 1};
  for (int d = 0; d < shape.rank; d++) shape.size[d] = d == dim ? 1 : x->shape.size[d - (d > dim)];
  return nl_reshape(r, x, shape);
}

static bool view_strided(nl_tensor *view, const nl_node *node, const nl_tensor *input) {
  *view = *input;
  view->shape = node->shape;
  view->offset += node->attr.strided.offset;
  memcpy(view->stride, node->attr.strided.stride, sizeof view->stride);
  return nl_tensor_has_layout(input, NL_CONTIGUOUS);
}

static const nl_op strided_op = {
    .name = "view", .view = view_strided, .derive = derive_part, .write_through = write_part};

nl_node *nl_strided(nl_record *r, nl_node *flat, const nl_tensor *view) {
  if (nl_tensor_has_overlapping_rows(view))
    return nl_reject(r, "no gradient passes through a view whose rows overlap; use unfold");
  nl_attributes attr = {.strided.offset = view->offset};
  nl_shape distinct = view->shape;
  for (int d = 0; d < distinct.rank; d++)
    if ((attr.strided.stride[d] = view->stride[d]) == 0 && distinct.size[d] > 1) distinct.size[d] = 1;
  return nl_expand(r, add_view(r, &strided_op, flat, distinct, attr), view->shape);
}
