/* op.h: what defines an op. Its builder, in ops/, checks shapes; this table says how it runs and what its gradient is.
 */
#ifndef NL_OP_H
#define NL_OP_H
#include "graph/record.h"

enum { NL_FUSED_OPERANDS = 11 };

typedef struct {
  nl_node *node; /* NULL if an optional operand is absent */
  bool dense;    /* the kernel needs `layout`, so the runner copies a value that lacks it */
  nl_layout layout;
  bool reusable;            /* the output may take over its buffer, if nothing else will read it */
  nl_activation activation; /* fused into its load stage */
  nl_tensor value;          /* while the step runs */
} nl_operand;

/* One call of a kernel. It computes `node`, and through fusion perhaps some of its inputs, its companion and the
 * twin of `main`. */
typedef struct nl_step {
  nl_node *node;
  const nl_node *main; /* whose op runs: `node`, or one fused into it */
  nl_node *companion, *twin;
  nl_activation activation; /* fused into the store stage */
  const nl_tensor *target;  /* where the result goes, if not into a new buffer */

  nl_tensor out, companion_out, twin_out; /* while it runs, as are the next two */
  const nl_kernels *kernels;
  nl_error *err;

  struct nl_step *next;
  int visited, count;
  nl_operand operands[];
} nl_step;

struct nl_op {
  const char *name;

  /* Fills in the step's operands, fusing what it can. Without it they are the node's inputs, at any strides. */
  void (*lower)(nl_step *step);
  /* Computes step->out. It sets step->err for any status but NL_NO_MEMORY. */
  nl_status (*run)(const nl_step *step);
  /* In place of `run`: the result as a view of the first operand. False asks again with a dense copy. */
  bool (*view)(nl_tensor *view, const nl_node *node, const nl_tensor *input);
  enum { NL_PLAIN_RESULT, NL_MAP_RESULT, NL_RESULT_LIKE_OPERANDS } layout;
  bool elementwise;   /* so it can write over an operand */
  bool sums_gradient; /* so a float node can take a 16-bit one as it is */
  bool per_channel;   /* its result is a few numbers for each channel, which are never recomputed to save memory */
  bool no_value;      /* it runs for its effect, and leaves its result unwritten */

  /* Given the gradient `g` of the node, passes each input's to nl_add_gradient. An op without it stops gradients.
   * Nodes that no wanted gradient depends on are never computed, so a rule need not ask which are wanted. */
  void (*derive)(nl_record *r, nl_node *node, nl_node *g);
  /* For views that can be written through: the input, with the part that the node views replaced by `value`. */
  nl_node *(*write_through)(nl_record *r, const nl_node *node, nl_node *value);
};

/* Converts `gradient` to the input's type. */
void nl_add_gradient(nl_record *r, nl_node *input, nl_node *gradient);

static inline const nl_tensor *nl_operand_value(const nl_step *step, int index) {
  return step->operands[index].node ? &step->operands[index].value : NULL;
}

/* For `lower`. */
static inline void nl_read_operand(nl_step *step, nl_operand operand) { step->operands[step->count++] = operand; }
static inline nl_operand nl_as_map(nl_node *node) {
  return (nl_operand){.node = node, .dense = true, .layout = NL_CHANNELS_LAST};
}
/* A map that the result may overwrite. */
static inline nl_operand nl_as_spare_map(nl_node *node) {
  nl_operand operand = nl_as_map(node);
  operand.reusable = true;
  return operand;
}
static inline nl_operand nl_as_contiguous(nl_node *node) { return (nl_operand){.node = node, .dense = true}; }
/* Makes `node` the step's main node and lowers it. */
void nl_lower(nl_step *step, const nl_node *node);
/* No value, and none on its way. */
static inline bool nl_is_pending(const nl_node *node) { return !node->run.scheduled && !nl_node_has_value(node); }
static inline bool nl_is_wanted(const nl_node *node) { return nl_is_pending(node) && node->run.readers > 0; }
/* Fusing it into its one reader loses nothing. */
static inline bool nl_is_private(const nl_node *node) {
  return nl_is_pending(node) && node->run.readers == 1 && !node->kept;
}
/* Takes on the companion of the step's node, if that is an `op` which this run or backward needs. */
bool nl_take_companion(nl_step *step, const nl_op *op);

#endif
