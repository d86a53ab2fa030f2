/* Ops that copy or make data without arithmetic. */
#include "graph/op.h"
#include "graph/ops.h"
#include "tensor/checks.h"

static nl_status run_copy(const nl_step *s) { return s->kernels->copy(&s->out, nl_operand_value(s, 0)); }

static void derive_copy(nl_record *r, nl_node *node, nl_node *g) { nl_add_gradient(r, node->inputs[0], g); }

static const nl_op copy_op = {
    .name = "copy", .run = run_copy, .layout = NL_RESULT_LIKE_OPERANDS, .elementwise = true, .derive = derive_copy};

nl_node *nl_copy(nl_record *r, nl_node *x, nl_dtype dtype) {
  return nl_add_node(r, &copy_op, dtype, x->shape, NL_NO_ATTRIBUTES, 1, &x);
}

nl_node *nl_cast(nl_record *r, nl_node *x, nl_dtype dtype) { return x->dtype == dtype ? x : nl_copy(r, x, dtype); }
nl_node *nl_widened(nl_record *r, nl_node *x) { return nl_cast(r, x, nl_dtype_promote(x->dtype, NL_F32)); }
nl_node *nl_as_float(nl_record *r, nl_node *x) { return nl_dtype_is_float(x->dtype) ? x : nl_widened(r, x); }

static const nl_op cast_map_op = {.name = "copy", .run = run_copy, .layout = NL_MAP_RESULT, .derive = derive_copy};

nl_node *nl_cast_map(nl_record *r, nl_node *x, nl_dtype dtype) {
  return x->dtype == dtype ? x : nl_add_node(r, &cast_map_op, dtype, x->shape, NL_NO_ATTRIBUTES, 1, &x);
}

nl_node *nl_zeros_like(nl_record *r, const nl_node *x) {
  return nl_expand(r, nl_constant(r, x->dtype, nl_real(0)), x->shape);
}

static nl_status run_cat(const nl_step *s) {
  int dim = s->main->attr.along.dim;
  int64_t start = 0;
  for (int i = 0; i < s->count; i++) {
    const nl_tensor *part = nl_operand_value(s, i);
    nl_tensor place = nl_tensor_narrow(&s->out, dim, start, part->shape.size[dim]);
    NL_TRY(s->kernels->copy(&place, part));
    start += part->shape.size[dim];
  }
  return NL_OK;
}

static void derive_cat(nl_record *r, nl_node *node, nl_node *g) {
  int dim = node->attr.along.dim;
  int64_t start = 0;
  for (int i = 0; i < node->input_count; i++) {
    nl_node *part = node->inputs[i];
    nl_add_gradient(r, part, nl_narrow(r, g, dim, start, part->shape.size[dim]));
    start += part->shape.size[dim];
  }
}

static const nl_op cat_op = {.name = "cat", .run = run_cat, .layout = NL_RESULT_LIKE_OPERANDS, .derive = derive_cat};

nl_node *nl_cat(nl_record *r, nl_node *const *parts, int count, int dim) {
  nl_shape shape = parts[0]->shape;
  nl_dtype dtype = parts[0]->dtype;
  for (int i = 1; i < count && nl_shape_is_valid(shape); i++) {
    nl_shape across = parts[i]->shape;
    across.size[dim] = shape.size[dim];
    if (!nl_shape_equal(across, shape))
      return nl_reject(r, "sizes %s and %s cannot be joined along dimension %d", nl_shape_text(parts[0]->shape).text,
                       nl_shape_text(parts[i]->shape).text, dim + 1);
    shape.size[dim] += parts[i]->shape.size[dim];
    dtype = nl_dtype_promote(dtype, parts[i]->dtype);
  }
  return nl_add_node(r, &cat_op, dtype, shape, (nl_attributes){.along.dim = dim}, count, parts);
}

static void lower_replace_part(nl_step *step) {
  nl_read_operand(step, (nl_operand){.node = step->main->inputs[0], .reusable = true});
  nl_read_operand(step, (nl_operand){.node = step->main->inputs[1]});
}

static nl_status run_replace_part(const nl_step *s) {
  const nl_node *view = s->main->attr.view;
  nl_tensor part;
  if (s->out.storage != nl_operand_value(s, 0)->storage) NL_TRY(s->kernels->copy(&s->out, nl_operand_value(s, 0)));
  view->op->view(&part, view, &s->out);
  return s->kernels->copy(&part, nl_operand_value(s, 1));
}

static void derive_replace_part(nl_record *r, nl_node *node, nl_node *g) {
  const nl_node *view = node->attr.view;
  nl_add_gradient(r, node->inputs[0], nl_replace_part(r, g, view, nl_zeros_like(r, view)));
  nl_add_gradient(r, node->inputs[1], nl_add_node(r, view->op, view->dtype, view->shape, view->attr, 1, &g));
}

static const nl_op replace_part_op = {.name = "write to a view",
                                      .lower = lower_replace_part,
                                      .run = run_replace_part,
                                      .layout = NL_RESULT_LIKE_OPERANDS,
                                      .derive = derive_replace_part};

nl_node *nl_replace_part(nl_record *r, nl_node *base, const nl_node *view, nl_node *value) {
  return nl_add_node(r, &replace_part_op, base->dtype, base->shape, (nl_attributes){.view = view},
                     NL_INPUTS(base, value));
}

/* An elementwise op computes straight into the target. */
static void lower_assign(nl_step *step) {
  nl_node *target = step->main->inputs[0], *value = step->main->inputs[1];
  step->target = &target->value;
  if (value->op->elementwise && value->dtype == target->dtype && nl_is_private(value))
    nl_lower(step, value);
  else
    nl_read_operand(step, (nl_operand){.node = value});
}

static const nl_op assign_op = {.name = "assign", .lower = lower_assign, .run = run_copy};

nl_node *nl_target(nl_record *r, const nl_tensor *target) {
  nl_error err;
  return nl_check_writable(target, &err) == NL_OK ? nl_live_leaf(r, target) : nl_record_fail(r, NL_INVALID, &err);
}

nl_node *nl_assign(nl_record *r, const nl_tensor *target, nl_node *value) {
  nl_node *leaf = nl_target(r, target);
  return nl_add_node(r, &assign_op, target->dtype, target->shape, NL_NO_ATTRIBUTES,
                     NL_INPUTS(leaf, nl_expand(r, value, target->shape)));
}

static nl_status run_random(const nl_step *s) { return s->kernels->random(&s->out, &s->main->attr.distribution); }

static const nl_op random_op = {.name = "random", .run = run_random, .elementwise = true};

nl_node *nl_random(nl_record *r, nl_dtype dtype, nl_shape shape, nl_distribution distribution) {
  return nl_add_node(r, &random_op, dtype, shape, (nl_attributes){.distribution = distribution}, 0, NULL);
}
