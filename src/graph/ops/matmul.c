#include "graph/op.h"
#include "graph/ops.h"

static nl_status run_matmul(const nl_step *s) {
  return s->kernels->matmul(&s->out, nl_operand_value(s, 0), nl_operand_value(s, 1));
}

static void derive_matmul(nl_record *r, nl_node *node, nl_node *g) {
  nl_node *a = node->inputs[0], *b = node->inputs[1];
  nl_add_gradient(r, a, nl_matmul(r, g, nl_transpose(r, b, 0, 1)));
  /* A linear layer's b is its weight transposed; this order gives that weight a contiguous gradient. */
  nl_add_gradient(r, b, nl_transpose(r, nl_matmul(r, nl_transpose(r, g, 0, 1), a), 0, 1));
}

static const nl_op matmul_op = {.name = "mm", .run = run_matmul, .derive = derive_matmul};

nl_node *nl_matmul(nl_record *r, nl_node *a, nl_node *b) {
  if (a->shape.rank != 2 || b->shape.rank != 2 || a->shape.size[1] != b->shape.size[0])
    return nl_reject(r, "matrices of size %s and %s cannot be multiplied", nl_shape_text(a->shape).text,
                     nl_shape_text(b->shape).text);
  nl_dtype dtype = nl_dtype_wide(nl_dtype_promote(a->dtype, b->dtype)),
           computed = nl_dtype_is_float(dtype) ? dtype : NL_F64;
  nl_shape shape = NL_SHAPE(a->shape.size[0], b->shape.size[1]);
  a = nl_cast(r, a, computed);
  b = nl_cast(r, b, computed);
  return nl_cast(r, nl_add_node(r, &matmul_op, computed, shape, NL_NO_ATTRIBUTES, NL_INPUTS(a, b)), dtype);
}
