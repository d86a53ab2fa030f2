/* axis.h: which positions each tap of a convolution joins, along the rows or the columns.
 *
 * A pass computes its target from its source: the output from the input or, going backward, the reverse. Padding and
 * the gaps between strides are positions that no tap joins, so they are never stored or multiplied. */
#ifndef NL_AXIS_H
#define NL_AXIS_H
#include "backend/cpu/work.h"

typedef struct {
  int64_t taps, stride, pad, dilation;
  int64_t inputs, outputs;
  bool backward;
} nl_axis;

static inline int64_t nl_target_step(const nl_axis *axis) { return axis->backward ? axis->stride : 1; }
static inline int64_t nl_source_step(const nl_axis *axis) { return axis->backward ? 1 : axis->stride; }

/* The first of `count` pairs, which advance by the two steps. */
typedef struct {
  int64_t target, source, count;
} nl_pairs;

/* How many strides it takes to cover `distance`, which may be negative. */
static inline int64_t nl_strides_in(int64_t distance, int64_t stride) {
  return distance <= 0 ? 0 : stride == 1 ? distance : nl_ceil_div(distance, stride);
}

/* The pairs that `tap` joins whose target is among `targets`. */
static inline nl_pairs nl_pairs_of_tap(const nl_axis *axis, int64_t tap, nl_range targets) {
  nl_range inputs = axis->backward ? targets : (nl_range){0, axis->inputs};
  nl_range outputs = axis->backward ? (nl_range){0, axis->outputs} : targets;
  int64_t shift = tap * axis->dilation - axis->pad;
  int64_t output = nl_max(outputs.start, nl_strides_in(inputs.start - shift, axis->stride));
  int64_t count = nl_max(0, nl_min(outputs.end, nl_strides_in(inputs.end - shift, axis->stride)) - output);
  int64_t input = output * axis->stride + shift;
  return axis->backward ? (nl_pairs){input, output, count} : (nl_pairs){output, input, count};
}

static inline nl_range nl_sources_of(const nl_axis *axis, nl_range targets) {
  nl_range sources = {INT64_MAX, 0};
  for (int64_t tap = 0; tap < axis->taps; tap++) {
    nl_pairs pairs = nl_pairs_of_tap(axis, tap, targets);
    if (pairs.count == 0) continue;
    sources.start = nl_min(sources.start, pairs.source);
    sources.end = nl_max(sources.end, pairs.source + (pairs.count - 1) * nl_source_step(axis) + 1);
  }
  return (nl_range){nl_min(sources.start, sources.end), sources.end};
}

/* The longest that nl_sources_of can be for so many targets. */
static inline int64_t nl_most_sources(const nl_axis *axis, int64_t targets) {
  int64_t reach = (axis->taps - 1) * axis->dilation;
  return axis->backward ? nl_min(axis->outputs, (targets - 1 + reach) / axis->stride + 1)
                        : nl_min(axis->inputs, (targets - 1) * axis->stride + reach + 1);
}

/* Targets, a step apart, that the same taps reach. */
typedef struct {
  int64_t target, count;
  int64_t taps, first_tap, tap_step;
  int64_t source, source_per_tap; /* of the first target */
} nl_span;

/* The longest span that starts at targets.start. */
static inline nl_span nl_span_at(const nl_axis *axis, nl_range targets) {
  int64_t step = nl_target_step(axis);
  nl_span span = {.target = targets.start, .count = nl_strides_in(targets.end - targets.start, step)};
  for (int64_t tap = 0; tap < axis->taps; tap++) {
    nl_pairs pairs = nl_pairs_of_tap(axis, tap, targets);
    int64_t later = nl_strides_in(pairs.target - span.target, step);
    if (pairs.count == 0 || span.target + later * step != pairs.target) continue;
    span.count = nl_min(span.count, later > 0 ? later : pairs.count);
    if (later > 0) continue;
    if (span.taps == 0) {
      span.first_tap = tap;
      span.source = pairs.source;
    } else if (span.taps == 1) {
      span.tap_step = tap - span.first_tap;
      span.source_per_tap = pairs.source - span.source;
    }
    span.taps++;
  }
  return span;
}

/* Writes the spans that cover `targets`, at most one for each, and returns how many there are. */
static inline int64_t nl_spans_of(nl_span *spans, const nl_axis *axis, nl_range targets) {
  int64_t count = 0, step = nl_target_step(axis);
  for (int64_t first = targets.start; first < nl_min(targets.start + step, targets.end); first++)
    for (int64_t target = first; target < targets.end; target += spans[count++].count * step)
      spans[count] = nl_span_at(axis, (nl_range){target, targets.end});
  return count;
}

#endif
