#include "nn/losses.h"

#include "graph/run.h"
#include <inttypes.h>
#include <math.h>

/* Where the ReID losses clamp squared distances, so that the root's slope stays finite. */
static const double SMALLEST_SQUARE = 1e-12, LARGEST_SQUARE = 1e12;

static nl_node *as_number(nl_record *r, nl_node *x) { return nl_reshape(r, x, (nl_shape){0}); }

static nl_status check_label_values(const nl_tensor *labels, int64_t classes, nl_error *err) {
  nl_tensor one = *labels;
  for (int64_t i = 0, count = nl_tensor_count(labels); i < count; i++, one.offset++) {
    double label = nl_tensor_first(&one).real;
    if (!(label >= 1 && label <= (double)classes && label == floor(label)))
      return nl_fail(err, NL_INVALID, "sample %" PRId64 " has label %.17g, but labels run from 1 to %" PRId64,
                     i / (count / labels->shape.size[0]) + 1, label, classes);
  }
  return NL_OK;
}

static void check_label_shape(nl_record *r, const nl_node *labels, nl_shape wanted) {
  if (!nl_shape_equal(labels->shape, wanted))
    nl_reject(r, "expected labels of size %s, but got size %s", nl_shape_text(wanted).text,
              nl_shape_text(labels->shape).text);
}

static nl_node *checked_labels(nl_pass *pass, nl_node *labels, nl_shape wanted, int64_t classes) {
  nl_tensor values;
  nl_error err;
  check_label_shape(&pass->record, labels, wanted);
  nl_status status = nl_pass_read(pass, labels, &values, &err);
  if (status == NL_OK) status = nl_make_dense(&values, NL_CONTIGUOUS, &err);
  if (status == NL_OK) status = check_label_values(&values, classes, &err);
  nl_tensor_release(&values);
  return status == NL_OK ? nl_cast(&pass->record, labels, NL_I64) : nl_record_fail(&pass->record, status, &err);
}

static nl_node *probability_loss(nl_record *r, nl_node *weighted, nl_node *targets, double smoothing, bool average) {
  double classes = (double)weighted->shape.size[1], samples = (double)nl_shape_count(weighted->shape) / classes;
  targets = nl_cast(r, targets, weighted->dtype);
  if (smoothing > 0) targets = nl_offset(r, nl_scale(r, targets, 1 - smoothing), smoothing / classes);
  return as_number(r, nl_scale(r, nl_sum(r, nl_mul(r, weighted, targets), NL_ALL_DIMS), average ? -1 / samples : -1));
}

nl_node *nl_class_loss(nl_pass *pass, nl_node *log_probabilities, nl_node *labels, nl_node *weights, double smoothing,
                       bool average) {
  nl_record *r = &pass->record;
  nl_shape shape = log_probabilities->shape, per_class = shape, per_sample = {0};
  if (shape.rank < 2) return nl_reject(r, "expected scores of size NxC, but got size %s", nl_shape_text(shape).text);
  if (!(smoothing >= 0 && smoothing <= 1)) return nl_reject(r, "a smoothing of %g is outside 0 to 1", smoothing);
  for (int d = 0; d < shape.rank; d++) {
    if (d == 1) continue;
    per_class.size[d] = 1;
    per_sample.size[per_sample.rank++] = shape.size[d];
  }
  if (nl_dtype_is_16_bit(log_probabilities->dtype)) log_probabilities = nl_widened(r, log_probabilities);
  weights = weights ? nl_reshape(r, nl_cast(r, weights, log_probabilities->dtype), per_class)
                    : nl_number(r, log_probabilities, 1);
  nl_node *weighted = nl_mul(r, log_probabilities, weights);
  if (nl_dtype_is_float(labels->dtype) && nl_shape_equal(labels->shape, shape))
    return probability_loss(r, weighted, labels, smoothing, average);

  nl_node *index = nl_unsqueeze(r, checked_labels(pass, labels, per_sample, shape.size[1]), 1);
  nl_node *loss = nl_scale(r, nl_sum(r, nl_gather(r, weighted, 1, index), NL_ALL_DIMS), smoothing - 1);
  if (smoothing > 0)
    loss = nl_sub(r, loss, nl_scale(r, nl_sum(r, weighted, NL_ALL_DIMS), smoothing / (double)shape.size[1]));
  if (average) loss = nl_div(r, loss, nl_sum(r, nl_gather(r, nl_expand(r, weights, shape), 1, index), NL_ALL_DIMS));
  return as_number(r, loss);
}

static nl_node *squared_lengths(nl_record *r, nl_node *rows) { return nl_sum(r, nl_mul(r, rows, rows), NL_DIM(1)); }

static nl_node *pairwise_distances(nl_record *r, nl_node *a, nl_node *b) {
  nl_node *lengths = nl_add(r, squared_lengths(r, a), nl_transpose(r, squared_lengths(r, b), 0, 1));
  nl_node *squares = nl_sub(r, lengths, nl_scale(r, nl_matmul(r, a, nl_transpose(r, b, 0, 1)), 2));
  return nl_unary(r, NL_SQRT, nl_clamp(r, squares, nl_number(r, squares, SMALLEST_SQUARE), NULL));
}

/* Only the chosen element of each row gets a gradient. */
static nl_node *hardest(nl_record *r, nl_node *distances, nl_node *eligible, bool farthest) {
  nl_node *candidates = nl_where(r, eligible, distances, nl_number(r, distances, farthest ? -INFINITY : INFINITY));
  return nl_gather(r, candidates, 1, nl_rank(r, candidates, 1, 1, farthest));
}

static nl_node *softplus(nl_record *r, nl_node *x) {
  nl_node *tail = nl_unary(r, NL_LOG1P, nl_unary(r, NL_EXP, nl_unary(r, NL_NEG, nl_unary(r, NL_ABS, x))));
  return nl_add(r, nl_binary(r, NL_MAXIMUM, x, nl_number(r, x, 0)), tail);
}

nl_node *nl_triplet_loss(nl_record *r, nl_node *features, nl_node *labels, double margin, bool soft,
                         const nl_share *share) {
  if (features->shape.rank != 2)
    return nl_reject(r, "expected features of size NxD, but got size %s", nl_shape_text(features->shape).text);
  check_label_shape(r, labels, NL_SHAPE(features->shape.size[0]));
  features = nl_widened(r, features);
  nl_node *distances = pairwise_distances(r, features, nl_rows_of_all_ranks(r, features, share));
  nl_node *anchors = nl_unsqueeze(r, labels, 1);
  labels = nl_rows_of_all_ranks(r, labels, share);
  nl_node *positive = hardest(r, distances, nl_binary(r, NL_EQ, anchors, labels), true);
  nl_node *negative = hardest(r, distances, nl_binary(r, NL_NE, anchors, labels), false);
  nl_node *excess = nl_sub(r, positive, negative);
  nl_node *losses =
      soft ? softplus(r, excess) : nl_clamp(r, nl_offset(r, excess, margin), nl_number(r, excess, 0), NULL);
  return as_number(r, nl_mean(r, losses, NL_ALL_DIMS));
}

nl_node *nl_center_loss(nl_pass *pass, nl_node *features, nl_node *labels, nl_node *centers) {
  nl_record *r = &pass->record;
  if (features->shape.rank != 2 || centers->shape.rank != 2 || features->shape.size[1] != centers->shape.size[1])
    return nl_reject(r, "features of size %s do not fit centers of size %s", nl_shape_text(features->shape).text,
                     nl_shape_text(centers->shape).text);
  int64_t classes = centers->shape.size[0];
  labels = checked_labels(pass, labels, NL_SHAPE(features->shape.size[0]), classes);
  nl_node *own = nl_gather(r, centers, 0, nl_slice_index(r, centers, 0, labels));
  nl_node *squares = squared_lengths(r, nl_sub(r, nl_widened(r, features), own));
  squares = nl_clamp(r, squares, nl_number(r, squares, SMALLEST_SQUARE), nl_number(r, squares, LARGEST_SQUARE));
  /* The published loss masks the other classes' distances to 0 and then clamps those too. */
  return as_number(r, nl_offset(r, nl_mean(r, squares, NL_ALL_DIMS), (double)(classes - 1) * SMALLEST_SQUARE));
}

nl_node *nl_balanced_edge_loss(nl_record *r, nl_node *logits, nl_node *classes, double balance, const nl_share *share) {
  nl_node *sums = nl_edge_sums(r, logits, classes);
  /* Ranks are averaged by their shares, so each divides by its own to make that a sum. */
  if (share->exchange.sum) sums = nl_scale(r, sums, share->own > 0 ? 1 / share->exchange.weight : 0);
  nl_node *losses = nl_select(r, sums, 0, 0), *counts = nl_detach(r, nl_select(r, sums, 0, 1));
  if (share->exchange.sum) counts = nl_average_over_ranks(r, counts, share->exchange);

  nl_node *edges = nl_select(r, counts, 0, NL_EDGE), *background = nl_select(r, counts, 0, NL_BACKGROUND);
  nl_node *pixels = nl_binary(r, NL_MAXIMUM, nl_add(r, edges, background), nl_number(r, counts, 1));
  nl_node *missed = nl_mul(r, background, nl_select(r, losses, 0, NL_EDGE));
  nl_node *invented = nl_mul(r, nl_scale(r, edges, balance), nl_select(r, losses, 0, NL_BACKGROUND));
  nl_node *loss = nl_div(r, nl_add(r, missed, invented), nl_mul(r, pixels, pixels));
  return nl_cast(r, loss, nl_dtype_promote(logits->dtype, NL_F32));
}
