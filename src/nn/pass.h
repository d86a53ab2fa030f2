/* pass.h: one forward of a module, and any backward over it: a record that knows its inputs, parameters, outputs and
 * effects. An op outside any module is a pass too, of a few nodes. */
#ifndef NL_PASS_H
#define NL_PASS_H
#include "graph/ops.h"
#include "nn/parameter.h"

typedef struct {
  nl_node **at;
  int count, room;
} nl_nodes;

/* A failure is noted on the record. */
void nl_nodes_add(nl_record *r, nl_nodes *list, nl_node *node);

typedef struct {
  nl_record record;
  nl_nodes inputs, outputs;
  nl_nodes effects;  /* run once, when the pass finishes */
  nl_nodes sinks;    /* where backward has effects: parameters' leaves and foreign calls, in order of use */
  nl_nodes overlays; /* leaves that stand for whole storages which recorded values have been written to */
  bool finished;
} nl_pass; /* zeroed, it is empty */

void nl_pass_free(nl_pass *pass); /* leaves it zeroed */

nl_node *nl_pass_input(nl_pass *pass, const nl_tensor *tensor, bool needs_gradient);
nl_node *nl_pass_parameter(nl_pass *pass, const nl_tensor *value, nl_parameter *parameter);
bool nl_pass_is_parameter(const nl_pass *pass, const nl_node *node);
void nl_pass_foreign_call(nl_pass *pass, nl_foreign *foreign, nl_node *const *inputs, const nl_tensor *outputs);

/* Once a recorded value has been written into an ordinary tensor, the record stands in for that tensor's storage, and
 * writes it back at the end. So gradients pass through `buffer:copy(x)`, and through any view of the buffer. */
bool nl_pass_overlays(const nl_pass *pass, const nl_tensor *tensor);
nl_node *nl_pass_overlay(nl_pass *pass, const nl_tensor *tensor); /* starts doing so if need be */

/* Computes pass->outputs and runs the effects. For backward it keeps what the gradients will read; without that,
 * backward still works, by replay. */
nl_status nl_pass_finish(nl_pass *pass, bool for_backward, nl_error *err);
/* The value of a node, computed or replayed if need be. The caller owns *value. */
nl_status nl_pass_read(nl_pass *pass, nl_node *node, nl_tensor *value, nl_error *err);

typedef struct {
  const nl_tensor *output_gradients; /* one for each output; a zeroed one gives that output none */
  nl_tensor *input_gradients;        /* one for each input, which the caller then owns; or NULL */
  bool accumulate;                   /* add `scale` times their gradient to the parameters' */
  double scale;
  /* If it has a call, that is made with each nl_parameter whose gradient is complete, while the rest go on. It may
   * leave some out. */
  nl_notice when_ready;
} nl_backward;

/* Frees each buffer after its last use, and every other at the end. */
nl_status nl_pass_backward(nl_pass *pass, const nl_backward *request, nl_error *err);

#endif
