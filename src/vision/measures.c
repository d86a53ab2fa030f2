#include "vision/measures.h"

#include <math.h>
#include <stddef.h>

enum { POINTS_BETWEEN = 100, RECALL_STEPS = 100 };

static double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

static nl_boundary_point point_at(double threshold, double recall, double precision) {
  return (nl_boundary_point){threshold, recall, precision, ratio(2 * precision * recall, precision + recall)};
}

static nl_boundary_point point_of(double threshold, nl_boundary_counts counts) {
  return point_at(threshold, ratio((double)counts.recalled, (double)counts.annotated),
                  ratio((double)counts.correct, (double)counts.predicted));
}

static void add(nl_boundary_counts *sum, nl_boundary_counts more) {
  sum->recalled += more.recalled;
  sum->annotated += more.annotated;
  sum->correct += more.correct;
  sum->predicted += more.predicted;
}

/* Exact where the ends are equal, so that rounding cannot make a later point of a flat stretch the best. */
static double between(double from, double to, double share) { return share == 1 ? to : from + (to - from) * share; }

static nl_boundary_point best_interpolated(const nl_boundary_point *curve, int64_t count) {
  nl_boundary_point best = curve[0];
  for (const nl_boundary_point *a = curve, *b = curve + 1; b < curve + count; a++, b++)
    for (int step = 1; step < POINTS_BETWEEN; step++) {
      double share = (double)step / (POINTS_BETWEEN - 1);
      nl_boundary_point point =
          point_at(between(a->threshold, b->threshold, share), between(a->recall, b->recall, share),
                   between(a->precision, b->precision, share));
      if (point.f > best.f) best = point;
    }
  return best;
}

typedef double coordinate(const nl_boundary_point *point);
static double recall_of(const nl_boundary_point *point) { return point->recall; }
static double precision_of(const nl_boundary_point *point) { return point->precision; }

/* The curve's y at x = `place`, or 0 outside its range. Of points with one x, that of the lowest threshold counts. */
static double read_off(const nl_boundary_point *curve, int64_t count, coordinate *x, double place, coordinate *y) {
  const nl_boundary_point *below = NULL, *above = NULL;
  for (const nl_boundary_point *point = curve; point < curve + count; point++) {
    if (x(point) <= place && (!below || x(point) > x(below))) below = point;
    if (x(point) >= place && (!above || x(point) < x(above))) above = point;
  }
  if (!below || !above) return 0;
  return between(y(below), y(above), ratio(place - x(below), x(above) - x(below)));
}

static double average_precision(const nl_boundary_point *curve, int64_t count) {
  int64_t alike = 0;
  while (alike < count && curve[alike].recall == curve[0].recall) alike++;
  if (alike == count) return 0; /* one point is no curve */
  double sum = 0;
  for (int step = 0; step <= RECALL_STEPS; step++)
    sum += read_off(curve, count, recall_of, (double)step / RECALL_STEPS, precision_of);
  return sum / RECALL_STEPS;
}

static double recall_at_half_precision(const nl_boundary_point *curve, int64_t count) {
  double lowest = 1;
  for (int64_t i = 0; i < count; i++) lowest = fmin(lowest, curve[i].precision);
  return read_off(curve, count, precision_of, fmax(lowest, 0.5), recall_of);
}

nl_boundary_scores nl_measure_boundaries(nl_boundary_point *curve, nl_boundary_point *best,
                                         const nl_boundary_counts *counts, int64_t images, int64_t thresholds) {
  nl_boundary_counts at_own_best = {0};
  for (int64_t image = 0; image < images; image++) {
    const nl_boundary_counts *own = counts + image * thresholds;
    int64_t peak = 0;
    for (int64_t t = 0; t < thresholds; t++) {
      curve[t] = point_of(nl_boundary_threshold(t, thresholds), own[t]);
      if (curve[t].f > curve[peak].f) peak = t;
    }
    add(&at_own_best, own[peak]);
    best[image] = best_interpolated(curve, thresholds);
  }
  for (int64_t t = 0; t < thresholds; t++) {
    nl_boundary_counts all = {0};
    for (int64_t image = 0; image < images; image++) add(&all, counts[image * thresholds + t]);
    curve[t] = point_of(nl_boundary_threshold(t, thresholds), all);
  }
  return (nl_boundary_scores){best_interpolated(curve, thresholds), point_of(0, at_own_best),
                              average_precision(curve, thresholds), recall_at_half_precision(curve, thresholds)};
}
