/* fusion.h: what the ops on maps know of one another, in order to share a kernel. */
#ifndef NL_FUSION_H
#define NL_FUSION_H
#include "graph/op.h"

extern const nl_op nl_conv_op, nl_moments_op, nl_normalize_op, nl_activate_op, nl_gradient_sums_op;
bool nl_is_sum(const nl_node *node);

/* Reads `x` through a load stage, as two operands: a map and its affine terms. Where x is a normalisation, activated
 * or not, the map is that normalisation's input. So x is never stored: each reader, backward too, makes it again. */
void nl_read_through_load(nl_step *step, nl_node *x, bool reusable);
nl_load nl_load_of(const nl_step *step, int first_operand);

#endif
