/* plan.h: turns wanted nodes into a list of fused steps. For run.c alone. */
#ifndef NL_PLAN_H
#define NL_PLAN_H
#include "graph/op.h"

/* Lists the steps that give each root a value, roots in order and every step as late as it can be, and counts each
 * node's uses. Nothing is computed. The steps lie in `pile`, which the caller frees, on failure too. */
nl_status nl_plan(nl_step **steps, nl_pile *pile, nl_record *r, nl_node *const *roots, int count, nl_error *err);

nl_status nl_refuse_changed_input(const nl_node *reader, const nl_node *input, nl_error *err);

#endif
