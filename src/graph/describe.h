/* describe.h: what the profiler is told of a kernel call. */
#ifndef NL_DESCRIBE_H
#define NL_DESCRIBE_H
#include "base/trace.h"
#include "graph/op.h"

/* For a step that has just run, and still holds its operands. */
void nl_describe_step(nl_trace_event *event, const nl_step *step);
void nl_describe_copy(nl_trace_event *event, const nl_tensor *copied);

/* Those of a convolution, by the direct method, or a matrix product; 0 for any other op. */
double nl_multiply_adds(const nl_node *node);

#endif
