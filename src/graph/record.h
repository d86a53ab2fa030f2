/* record.h: a record is a list of pure nodes, each an op on earlier nodes. Adding a node checks shapes and computes
 * nothing; run.h computes the nodes that are asked for, and can compute any of them again.
 *
 * Failure is sticky, so that formulas read as formulas: once a builder has failed, it and all later ones return a
 * placeholder node, until nl_record_take_error. */
#ifndef NL_RECORD_H
#define NL_RECORD_H
#include "backend/kernels.h"
#include "graph/pile.h"

typedef struct nl_op nl_op;
typedef struct nl_node nl_node;
typedef struct nl_anomaly nl_anomaly;

/* The way to the other ranks of a data-parallel run. Zeroed, there are none. */
typedef struct {
  nl_status (*sum)(void *context, const nl_tensor *contiguous, const char *label, nl_error *err); /* in place */
  void *context;
  double weight; /* this rank's part of the batch; the ranks' add up to 1 */
} nl_exchange;

typedef struct {
  double eps;
  bool from_batch;      /* the moments are the input's own, so its gradient passes through them too */
  nl_exchange exchange; /* and through the other ranks', if they are averaged */
} nl_norm_settings;

typedef struct {
  nl_status (*call)(void *context, void *subject, nl_error *err);
  void *context, *subject;
} nl_notice;

/* What an op needs beside its inputs. Each op uses one member. */
typedef union {
  int kind; /* an nl_unary_op, nl_binary_op or nl_reduce_op */
  struct {
    int dim;
    int64_t start; /* of a slice */
    bool flag;     /* ranking descends; scattering adds */
  } along;
  int order[NL_MAX_RANK];
  struct {
    int64_t offset, stride[NL_MAX_RANK];
  } strided;
  const nl_node *view;
  nl_window window;
  bool align_corners;
  nl_activation activation;
  nl_distribution distribution;
  nl_norm_settings norm;
  struct {
    double eps, share; /* of one value in its channel */
  } terms;
  struct {
    double momentum, correction; /* of the variance's bias */
  } tracking;
  nl_exchange exchange;
  nl_notice notice;
  struct {
    void *context;
    int index;
  } foreign;
} nl_attributes;

/* What becomes of a value that backward reads. */
typedef enum {
  NL_STORE,
  NL_RECOMPUTE,
  NL_RECOMPUTE_IN_SEGMENTS, /* one of the other two, as recompute.c decides when forward ends */
} nl_storing;

struct nl_node {
  const nl_op *op;
  nl_attributes attr;
  nl_dtype dtype;
  nl_shape shape;
  const char *label;  /* the user's name for the op, for errors */
  nl_node *previous;  /* in the record */
  int64_t index;      /* there, from 0 */
  nl_node *companion; /* a later node that this one's kernel can compute on the way */
  nl_node *twin;      /* of a convolution's two gradients, the other one, if one pass should give both */

  nl_tensor value;  /* if it has one now */
  uint64_t version; /* of the value's storage when it was taken */
  bool given;       /* the value came from outside, and cannot be computed again */
  bool kept;        /* the value outlives a run, because backward reads it */
  nl_storing storing;

  bool needs_gradient; /* set on leaves by their maker; nl_derive spreads it */
  nl_node *gradient;   /* after nl_derive */

  nl_node *successor; /* alias.h: what a write in place has replaced it with */
  bool exposed;       /* alias.h: a program holds it, or a view of it */

  struct {           /* the runner's notes on the current run */
    int readers;     /* nodes to be computed that take it as input, plus one if it is asked for */
    nl_node *reader; /* one of them */
    int uses;        /* steps yet to read it, plus one if it is asked for */
    int dense_uses;  /* those of the steps that want it in a certain layout */
    bool scheduled;
  } run;

  nl_tensor *dense; /* a copy of the value in another layout, while more steps want that */

  nl_anomaly *anomaly; /* anomaly.h: owned; why its value is not finite */
  int place;           /* anomaly.h: its maker's number for where it was recorded, negated for a gradient */

  int input_count;
  nl_node *inputs[]; /* an optional one may be NULL */
};

typedef struct {
  nl_pile nodes;
  nl_node *newest;
  int64_t count;
  const char *label; /* given to new nodes; a static string */
  int place;         /* likewise */
  nl_dtype autocast; /* if a 16-bit type, that of new convolutions' maps; see nl_autocasts */
  bool running;
  bool recomputes; /* some nodes are marked, and recompute.c has yet to act on it */
  nl_status status;
  nl_error error;
} nl_record; /* zeroed, it is empty */

/* Under autocast convolutions take 16-bit maps, the ops that follow keep that type, and those that need the range or
 * the digits of float give it. Outside it, an op gives the type that PyTorch's would. */
static inline bool nl_autocasts(const nl_record *r) { return nl_dtype_is_16_bit(r->autocast); }

/* Frees the nodes newer than `mark`, or all if it is NULL. */
void nl_record_truncate(nl_record *r, const nl_node *mark);
/* Frees every value that can be computed again. */
void nl_record_forget(nl_record *r);
/* The first failure since the last call. */
nl_status nl_record_take_error(nl_record *r, nl_error *err);

/* Notes a failure, unless one is noted already, and returns the placeholder. */
nl_node *nl_reject(nl_record *r, const char *format, ...) __attribute__((format(printf, 2, 3)));
nl_node *nl_record_fail(nl_record *r, nl_status status, const nl_error *err);

nl_node *nl_add_node(nl_record *r, const nl_op *op, nl_dtype dtype, nl_shape shape, nl_attributes attr, int count,
                     nl_node *const *inputs);
/* The last two arguments of nl_add_node. */
#define NL_INPUTS(...) (int)(sizeof((nl_node *[]){__VA_ARGS__}) / sizeof(nl_node *)), ((nl_node *[]){__VA_ARGS__})
#define NL_NO_ATTRIBUTES ((nl_attributes){0})

/* A leaf that shares `tensor`. It is an error to read it after its storage has changed. */
nl_node *nl_leaf(nl_record *r, const nl_tensor *tensor);
/* A leaf that reads whatever `tensor` holds when its turn comes: what an update in place starts from. */
nl_node *nl_live_leaf(nl_record *r, const nl_tensor *tensor);
bool nl_is_live_leaf(const nl_node *node);
nl_node *nl_constant(nl_record *r, nl_dtype dtype, nl_scalar value); /* of rank 0 */

void nl_node_set_value(nl_node *node, const nl_tensor *value); /* shares it */
bool nl_node_has_value(const nl_node *node);                   /* one that has not changed since */
void nl_node_drop_dense(nl_node *node);

#endif
