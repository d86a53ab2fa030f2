/* Dropout keeps no mask. It is its own gradient, which makes the same draws again. */
#include "graph/op.h"
#include "graph/ops.h"

static void lower_dropout(nl_step *step) { nl_read_operand(step, nl_as_spare_map(step->main->inputs[0])); }

static nl_status run_dropout(const nl_step *s) {
  return s->kernels->dropout(&s->out, nl_operand_value(s, 0), &s->main->attr.distribution);
}

static void derive_dropout(nl_record *r, nl_node *node, nl_node *g) {
  nl_add_gradient(r, node->inputs[0], nl_add_node(r, node->op, node->dtype, node->shape, node->attr, 1, &g));
}

static const nl_op dropout_op = {
    .name = "dropout", .lower = lower_dropout, .run = run_dropout, .layout = NL_MAP_RESULT, .derive = derive_dropout};

nl_node *nl_dropout(nl_record *r, nl_node *x, double p, nl_rng *rng) {
  if (!(p >= 0 && p <= 1)) return nl_reject(r, "a chance of %g is outside 0 to 1", p);
  nl_distribution survival = {.kind = NL_BERNOULLI, .a = 1 - p, .rng = nl_rng_take(rng, nl_shape_count(x->shape))};
  x = nl_as_float(r, x);
  if (nl_shape_count(x->shape) == 0) return x;
  nl_node *map = x->shape.rank == 4 ? x : nl_reshape(r, x, NL_SHAPE(1, nl_shape_count(x->shape), 1, 1));
  nl_node *y = nl_add_node(r, &dropout_op, x->dtype, map->shape, (nl_attributes){.distribution = survival}, 1, &map);
  return nl_reshape(r, y, x->shape);
}
