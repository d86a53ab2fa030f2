/* layers.h: the layers that take more than one op. */
#ifndef NL_LAYERS_H
#define NL_LAYERS_H
#include "nn/pass.h"
#include "nn/share.h"

/* x [..., I], weight [O,I] and bias [O] or NULL give [..., O]. */
nl_node *nl_linear(nl_record *r, nl_node *x, nl_node *weight, nl_node *bias);

typedef struct {
  nl_node *weight, *bias; /* [C] or NULL */
  nl_running running;     /* all, or none */
  double eps, momentum;
  bool training;  /* normalise by the batch, and move the running statistics when the pass finishes */
  nl_share share; /* with one, the batch is that of all ranks */
} nl_batch_norm_options;

/* x is [N,C, ...]. */
nl_node *nl_batch_norm(nl_pass *pass, nl_node *x, const nl_batch_norm_options *options);
/* x is [N,C,H,W]; each channel of each sample is normalised alone. */
nl_node *nl_instance_norm(nl_record *r, nl_node *x, nl_node *weight, nl_node *bias, double eps);

#endif
