/* window.h: the shape rules that the ops on maps share. */
#ifndef NL_WINDOW_H
#define NL_WINDOW_H
#include "graph/record.h"

/* Rejects an `x` that the kernels on maps cannot take. */
void nl_check_map(nl_record *r, const nl_node *x);
/* The shape that a window gives, with x's channels. */
nl_shape nl_window_shape(nl_record *r, const nl_node *x, const nl_window *window, bool round_up);

#endif
