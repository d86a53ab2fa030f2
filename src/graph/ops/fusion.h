/* fusion.h: what the ops on maps know of one another, in order to share a kernel. */
#ifndef NL_FUSION_H
#define NL_FUSION_H
#include "graph/op.h"

extern const nl_op nl_conv_op, nl_conv_grad_input_op, nl_conv_grad_weight_op, nl_moments_op, nl_normalize_op,
    nl_activate_op, nl_normalize_grad_op, nl_gradient_sums_op, nl_gate_op;
bool nl_is_sum(const nl_node *node);

/* Reads `x` through a load stage, as two operands: a map and its affine terms. Where x is a normalisation, activated
 * or not, the map is that normalisation's input. So x is never stored: each reader, backward too, makes it again. */
void nl_read_through_load(nl_step *step, nl_node *x, bool reusable);
nl_load nl_load_of(const nl_step *step, int first_operand);

/* Lowers `x`, which the step may fuse, as a convolution and its store stage, if it is a convolution that nothing else
 * reads, perhaps normalised and then perhaps added to another map. */
bool nl_lower_as_conv(nl_step *step, const nl_node *x);
/* `affine` and `addend` may be NULL. */
void nl_lower_conv(nl_step *step, const nl_node *conv, nl_node *affine, nl_node *addend);
/* Lowers a sum of maps with the kernel of one of its terms, if that saves a pass. */
bool nl_lower_sum(nl_step *step, const nl_node *sum);
/* Runs a step whose operands are one load or two. */
nl_status nl_run_combine(const nl_step *step);

/* Reads the gradient that is the first input of a convolution's own, as three operands. Where it comes back through a
 * normalisation, each reader may make it as it loads, so that it is never stored. */
void nl_read_gradient(nl_step *step, const nl_node *reader);
nl_normalize_grad nl_gradient_of(const nl_step *step);
enum { NL_GRADIENT_OPERANDS = 3, NL_GATE_OPERANDS = 5 }; /* the former come first */

/* Reads the operands of a gate: a gradient to add, and those of an nl_gate_op node. Either may be NULL. If the
 * step's result goes back through a normalisation next, the gate gathers its sums. */
void nl_read_gate(nl_step *step, nl_node *other, const nl_node *gate);
nl_gate_grad nl_gate_of(const nl_step *step, int first_operand);
/* Lowers `g`, which the step may fuse, as a convolution's data gradient and a gate, if it is one or a sum with one. */
bool nl_lower_as_grad_input(nl_step *step, const nl_node *g, const nl_node *gate);
/* The node whose step would fuse this data gradient, short of waiting for another branch. */
nl_node *nl_end_of_grad_input(nl_node *g);

#endif
