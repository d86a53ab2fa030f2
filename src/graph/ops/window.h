/* window.h: the shape rules that the ops on maps share. */
#ifndef NL_WINDOW_H
#define NL_WINDOW_H
#include "graph/record.h"

/* Rejects an `x` that the kernels on maps cannot take. */
void nl_check_map(nl_record *r, const nl_node *x);
void nl_check_window(nl_record *r, const nl_window *window);
/* Sets the window's kernel from a convolution's weight, or rejects a weight that its groups cannot have. */
bool nl_take_kernel_size(nl_record *r, nl_window *window, const nl_node *weight);
/* The shape that a window gives, with x's channels. */
nl_shape nl_window_shape(nl_record *r, const nl_node *x, const nl_window *window, bool round_up);

#endif
