/* losses.h: each gives a node of rank 0. Labels count from 1, and a wrong one is named with its sample. */
#ifndef NL_LOSSES_H
#define NL_LOSSES_H
#include "nn/pass.h"
#include "nn/share.h"

/* The negative log-likelihood of `labels` [N, ...] under `log_probabilities` [N,C, ...]. With smoothing e, the target
 * is 1 - e on the label plus e / C on every class. `weights` is [C] or NULL. Floating-point labels of size [N,C, ...]
 * are the classes' probabilities. */
nl_node *nl_class_loss(nl_pass *pass, nl_node *log_probabilities, nl_node *labels, nl_node *weights, double smoothing,
                       bool average);

/* The mean over anchors of max(0, margin + farthest positive - nearest negative), in Euclidean distance between the
 * rows of `features` [N,D]; if `soft`, of log(1 + exp(positive - negative)). An anchor with no negative adds 0.
 * With a share, the anchors are this rank's and the candidates are those of all ranks. */
nl_node *nl_triplet_loss(nl_record *r, nl_node *features, nl_node *labels, double margin, bool soft,
                         const nl_share *share);

/* The mean squared distance from each row of `features` [N,D] to its label's row of `centers` [C,D]. */
nl_node *nl_center_loss(nl_pass *pass, nl_node *features, nl_node *labels, nl_node *centers);

/* With P edge and N background pixels in `classes`, and M = P + N: the logistic loss of each edge times N / M and of
 * each background pixel times balance * P / M, summed and divided by M; 0 if M is. With a share, P and N count the
 * pixels of all ranks, and the ranks' losses average to that of the whole batch. */
nl_node *nl_balanced_edge_loss(nl_record *r, nl_node *logits, nl_node *classes, double balance, const nl_share *share);

#endif
