/* algorithms.h: the ways to convolve. Each has one function for the forward pass and the data gradient, which differ
 * only in their plans, and one for the weight gradient, whose plan's target is the output's gradient. */
#ifndef NL_ALGORITHMS_H
#define NL_ALGORITHMS_H
#include "backend/cpu/conv/plan.h"
#include "backend/cpu/store.h"

typedef nl_status nl_convolve(nl_plan plan, nl_destination target, nl_loader source, const nl_tensor *weight);
typedef nl_status nl_grad_weight(nl_plan plan, const nl_tensor *dweight, nl_loader x, nl_loader dy);
/* Both gradients in one pass over the maps, with the data gradient's plan, for layers that memory limits. */
typedef nl_status nl_both_grads(nl_plan plan, nl_destination dx, nl_loader dy, const nl_tensor *weight, nl_loader x,
                                const nl_tensor *dweight);

nl_convolve nl_direct NL_PER_ISA(nl_direct);
nl_grad_weight nl_direct_grad_weight NL_PER_ISA(nl_direct_grad_weight);
bool nl_direct_takes_both(nl_plan plan) NL_PER_ISA(nl_direct_takes_both);
nl_both_grads nl_direct_both NL_PER_ISA(nl_direct_both);

/* For the usual depthwise layers, where nl_slides says so. Their gradients come only together. */
bool nl_slides(const nl_plan *plan) NL_PER_ISA(nl_slides);
nl_convolve nl_sliding NL_PER_ISA(nl_sliding);
nl_both_grads nl_sliding_both NL_PER_ISA(nl_sliding_both);

/* The others take a gradient only as it is. */

/* For 3 by 3 windows without stride, dilation or groups. */
nl_convolve nl_winograd NL_PER_ISA(nl_winograd);
nl_grad_weight nl_winograd_grad_weight NL_PER_ISA(nl_winograd_grad_weight);

/* For larger ones, likewise, if nl_fourier_of finds a way. */
nl_convolve nl_fft NL_PER_ISA(nl_fft);
nl_grad_weight nl_fft_grad_weight NL_PER_ISA(nl_fft_grad_weight);

#endif
