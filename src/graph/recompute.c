#include "graph/recompute.h"

#include "graph/op.h"
#include <math.h>
#include <stdlib.h>

void nl_recompute_from(nl_record *r, int64_t first, nl_storing storing) {
  r->recomputes = true;
  for (nl_node *node = r->newest; node && node->index >= first; node = node->previous)
    if (!node->given && !node->op->per_channel && node->storing != NL_RECOMPUTE) node->storing = storing;
}

/* Of each node, and the place just after it where the record could be cut. */
typedef struct {
  int64_t last_reader;
  double kept;     /* bytes that recomputing the node would save */
  double crossing; /* bytes made up to here and read later */
} place;

static double bytes_of(const nl_node *node) {
  return node->given ? 0 : (double)nl_shape_count(node->shape) * (double)nl_dtype_bytes(node->dtype);
}

static void survey(const nl_record *r, place *places) {
  double crossing = 0;
  for (nl_node *node = r->newest; node; node = node->previous) {
    place *here = &places[node->index];
    here->crossing = crossing;
    bool stored = node->kept && !nl_is_pending(node) && !node->op->view;
    if (stored && node->storing == NL_RECOMPUTE_IN_SEGMENTS) here->kept = bytes_of(node);
    if (here->last_reader > 0) crossing -= bytes_of(node);
    for (int i = 0; i < node->input_count; i++) {
      const nl_node *input = node->inputs[i];
      if (!input || places[input->index].last_reader > 0) continue;
      places[input->index].last_reader = node->index;
      crossing += bytes_of(input);
    }
  }
}

/* The place before the segment that ends at `last`, or -1: the narrowest that gives it about `budget` bytes. Only
 * a stored node has one after it, since any other may be fused with the next. */
static int64_t find_cut(const place *places, int64_t last, double budget) {
  int64_t best = -1;
  double bytes = 0;
  for (int64_t i = last; i >= 0; i--) {
    if (best >= 0 && bytes > 1.5 * budget) break;
    bool fits = places[i].kept > 0 && bytes >= 0.5 * budget;
    if (fits && (best < 0 || places[i].crossing < places[best].crossing)) best = i;
    bytes += places[i].kept;
  }
  return best;
}

/* Backward holds one segment and the cuts before it. For n equal nodes that is least with sqrt(n) in each segment,
 * which is the norm of their sizes. The last segment is stored, since backward wants it at once. */
static nl_status cut_into_segments(nl_record *r, nl_error *err) {
  place *places = calloc(r->count + 1, sizeof *places);
  if (!places) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  survey(r, places);
  double squares = 0;
  for (int64_t i = 0; i < r->count; i++) squares += places[i].kept * places[i].kept;
  for (nl_node *node = r->newest; node;) {
    int64_t last = node->index, cut = find_cut(places, last, sqrt(squares));
    for (; node && node->index > cut; node = node->previous)
      if (node->storing == NL_RECOMPUTE_IN_SEGMENTS)
        node->storing = last < r->count - 1 && places[node->index].last_reader <= last ? NL_RECOMPUTE : NL_STORE;
  }
  free(places);
  return NL_OK;
}

nl_status nl_keep_sources_instead(nl_record *r, nl_error *err) {
  r->recomputes = false;
  NL_TRY(cut_into_segments(r, err));
  for (nl_node *node = r->newest; node; node = node->previous) {
    bool dropped = node->storing == NL_RECOMPUTE;
    if (!node->kept || node->given || !(dropped || nl_is_pending(node))) continue;
    node->kept = false;
    for (int i = 0; i < node->input_count; i++) {
      if (!node->inputs[i]) continue;
      node->inputs[i]->kept = true;
      if (!dropped) node->inputs[i]->storing = NL_STORE; /* a result that is fused away is stored as its sources */
    }
  }
  return NL_OK;
}
