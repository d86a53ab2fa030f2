/* anomaly.h: finds the op that a NaN or an infinity in a result came from.
 *
 * While a thread has a watch, its records run unfused and each value is examined. One that is not finite takes on the
 * anomaly of its operands, or else starts one. So what a later op discards, as `where` does, is never reported. */
#ifndef NL_ANOMALY_H
#define NL_ANOMALY_H
#include "graph/op.h"

typedef struct {
  nl_shape shape;
  int64_t nans, infinities;
  int64_t first;          /* the place of the first of those, in logical order */
  double least, greatest; /* of the other elements */
} nl_census;

enum { NL_OPERANDS_DESCRIBED = 4, NL_ANOMALIES_REMEMBERED = 16 };

struct nl_anomaly {
  const char *label, *op; /* the user's name for the op, and that of the part of it that ran */
  int place;              /* the node's */
  int64_t order;          /* earlier anomalies have smaller ones */
  bool intended;          /* an infinity that the program wrote down, as in a mask */
  nl_census result, operands[NL_OPERANDS_DESCRIBED];
  int operand_count;
};

typedef struct {
  int64_t count;    /* of anomalies so far */
  nl_anomaly found; /* the earliest that reached a result of the latest pass; its `op` is NULL if none did */
  /* A later record sees a result as a leaf, perhaps after copies, and knows it by its census. */
  struct {
    int64_t nans, infinities;
    nl_anomaly anomaly;
  } recent[NL_ANOMALIES_REMEMBERED];
  int next_recent;
} nl_watch; /* zeroed, it has seen nothing */

extern _Thread_local nl_watch *nl_current_watch; /* NULL unless this thread looks for anomalies */

/* For a step that has just run, and still holds its operands. */
nl_status nl_watch_step(const nl_step *step);
/* For the results of a pass, which have values. Does nothing without a watch. */
nl_status nl_watch_results(nl_node *const *results, int count, nl_error *err);

#endif
