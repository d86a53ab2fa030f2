/* statistics.h: what normalisation takes from statistics.c. */
#ifndef NL_STATISTICS_H
#define NL_STATISTICS_H
#include "backend/channels.h"
#include "graph/op.h"

/* A node for two numbers per channel of its first input, which the kernel that writes that input may gather. */
nl_node *nl_add_statistics(nl_record *r, const nl_op *op, int count, nl_node *const *inputs);

/* Reads moments as a step's first operands. Running ones are read where they lie, unless backward wants them. */
void nl_read_moments(nl_step *step, nl_node *moments);
enum { NL_MOMENTS_OPERANDS = 2 };
nl_channel_norm nl_moments_of(const nl_step *step); /* sets the mean and variance */

#endif
