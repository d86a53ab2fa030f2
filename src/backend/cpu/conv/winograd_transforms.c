/* The points are 0, A, -A, B, -B and infinity. These values have half the rounding error of 1 and 2. */
#include "backend/cpu/conv/winograd.h"

#define A 0.625F
#define B 1.5F
/* The reciprocal of each point's distances to the other finite ones. */
#define AT_0 (1 / (A * A * B * B))
#define AT_A (1 / (2 * A * A * (A * A - B * B)))
#define AT_B (1 / (2 * B * B * (B * B - A * A)))

NL_INLINE vec plus(vec x, float factor, vec y) { return vec_fma(vec_all(factor), y, x); }

NL_INLINE void set_pair(vec *points, vec even, float point, vec odd) {
  points[0] = plus(even, point, odd);
  points[1] = plus(even, -point, odd);
}

/* The transforms along one axis. */
NL_INLINE void of_sources(vec *points, const vec *x) {
  points[0] = plus(plus(x[4], -(A * A + B * B), x[2]), A * A * B * B, x[0]);
  set_pair(points + 1, plus(x[4], -B * B, x[2]), A, plus(x[3], -B * B, x[1]));
  set_pair(points + 3, plus(x[4], -A * A, x[2]), B, plus(x[3], -A * A, x[1]));
  points[5] = plus(plus(x[5], -(A * A + B * B), x[3]), A * A * B * B, x[1]);
}

NL_INLINE void of_gradients(vec *points, const vec *dy) {
  points[0] = dy[0];
  set_pair(points + 1, plus(dy[0], A * A, dy[2]), A, plus(dy[1], A * A, dy[3]));
  set_pair(points + 3, plus(dy[0], B * B, dy[2]), B, plus(dy[1], B * B, dy[3]));
  points[5] = dy[3];
}

NL_INLINE void of_weights(vec *points, const vec *w) {
  points[0] = w[0] * AT_0;
  set_pair(points + 1, plus(w[0], A * A, w[2]) * AT_A, A * AT_A, w[1]);
  set_pair(points + 3, plus(w[0], B * B, w[2]) * AT_B, B * AT_B, w[1]);
  points[5] = w[2];
}

NL_INLINE void to_targets(vec *y, const vec *points) {
  vec even_a = points[1] + points[2], odd_a = points[1] - points[2];
  vec even_b = points[3] + points[4], odd_b = points[3] - points[4];
  y[0] = points[0] + even_a + even_b;
  y[1] = plus(odd_a * A, B, odd_b);
  y[2] = plus(even_a * (A * A), B * B, even_b);
  y[3] = plus(plus(points[5], A * A * A, odd_a), B * B * B, odd_b);
}

NL_INLINE void to_taps(vec *w, const vec *points) {
  vec even_a = points[1] + points[2], even_b = points[3] + points[4];
  w[0] = plus(plus(points[0] * AT_0, AT_A, even_a), AT_B, even_b);
  w[1] = plus((points[1] - points[2]) * (A * AT_A), B * AT_B, points[3] - points[4]);
  w[2] = plus(plus(points[5], A * A * AT_A, even_a), B * B * AT_B, even_b);
}

typedef void line_transform(vec *to, const vec *from);
/* A square that has been transformed along its rows: [column][row]. */
typedef vec halfway[NL_SIDE][NL_SIDE];

NL_INLINE void transform_row(halfway half, int row, line_transform *transform, const vec *from, int size) {
  vec line[NL_SIDE];
  transform(line, from);
  NL_UNROLL for (int column = 0; column < size; column++) half[column][row] = line[column];
}

/* Points are numbered by column and then by row. */
NL_INLINE void finish_points(float *to, int64_t per_point, line_transform *transform, halfway half) {
  for (int column = 0; column < NL_SIDE; column++) {
    vec line[NL_SIDE];
    transform(line, half[column]);
    NL_UNROLL for (int row = 0; row < NL_SIDE; row++, to += per_point) vec_store(to, line[row], LANES);
  }
}

/* The way back goes along the columns first. */
NL_INLINE void start_from_points(halfway half, const float *from, int64_t per_point, line_transform *transform,
                                 int size) {
  for (int column = 0; column < NL_SIDE; column++) {
    vec line[NL_SIDE];
    NL_UNROLL for (int row = 0; row < NL_SIDE; row++, from += per_point) line[row] = vec_load(from, LANES);
    transform_row(half, column, transform, line, size);
  }
}

NL_INLINE void transform_vector(float *to, int64_t per_point, const nl_patch *s, const nl_loader *loader,
                                int64_t channel, int64_t lanes, line_transform *transform, int side) {
  halfway half;
  nl_vector_loader own = nl_vector_loader_of(loader, channel, lanes);
  bool is_whole = nl_holds(s->columns, 0) && nl_holds(s->columns, side - 1);
  for (int row = 0; row < side; row++) {
    vec line[NL_SIDE] = {0};
    int64_t first = nl_patch_offset(s, row, 0) + channel;
    if (nl_holds(s->rows, row) && is_whole) {
      NL_UNROLL for (int i = 0; i < side; i++) line[i] =
          nl_vector_loaded(&own, s->data + (first + i * s->per_column), lanes);
    } else if (nl_holds(s->rows, row)) {
      NL_UNROLL for (int i = 0; i < side; i++) {
        if (nl_holds(s->columns, i)) line[i] = nl_vector_loaded(&own, s->data + (first + i * s->per_column), lanes);
      }
    }
    transform_row(half, row, transform, line, NL_SIDE);
  }
  finish_points(to + channel, per_point, transform, half);
}

NL_INLINE void transform_patch(nl_points to, nl_patch s, const nl_loader *loader, int64_t channels,
                               line_transform *transform, int side) {
  int64_t c = 0;
  for (; c + LANES <= channels; c += LANES)
    transform_vector(to.data, to.per_point, &s, loader, c, LANES, transform, side);
  if (c < channels) transform_vector(to.data, to.per_point, &s, loader, c, channels - c, transform, side);
}

void nl_winograd_sources(nl_points to, const nl_plan *plan, const nl_loader *loader, nl_range patches) {
  nl_patching patching = nl_patching_of(plan, NL_SIDE);
  for (int64_t i = patches.start; i < patches.end; i++, to.data += to.per_row) {
    nl_patch patch = nl_patch_sources(plan, &patching, i);
    if (loader->changes)
      transform_patch(to, patch, loader, plan->source.channels, of_sources, NL_SIDE);
    else
      transform_patch(to, patch, NULL, plan->source.channels, of_sources, NL_SIDE);
  }
}

void nl_winograd_gradients(nl_points to, const nl_plan *plan, nl_range patches) {
  nl_patching patching = nl_patching_of(plan, NL_SIDE);
  for (int64_t i = patches.start; i < patches.end; i++, to.data += to.per_row)
    transform_patch(to, nl_patch_targets(plan, &patching, i), NULL, plan->target.channels, of_gradients, NL_PATCH);
}

void nl_winograd_targets(float *const *pixels, nl_points products, int64_t width) {
  for (int64_t c = 0; c < width; c += LANES) {
    halfway half;
    start_from_points(half, products.data + c, products.per_point, to_targets, NL_PATCH);
    NL_UNROLL for (int row = 0; row < NL_PATCH; row++) {
      vec y[NL_PATCH];
      to_targets(y, half[row]);
      NL_UNROLL for (int column = 0; column < NL_PATCH; column++)
          vec_store(pixels[row * NL_PATCH + column] + c, y[column], LANES);
    }
  }
}

void nl_winograd_weights(nl_points to, const float *taps, int64_t per_tap, int64_t floats) {
  for (int64_t i = 0; i < floats; i += LANES) {
    halfway half;
    NL_UNROLL for (int row = 0; row < 3; row++) {
      vec w[3];
      NL_UNROLL for (int column = 0; column < 3; column++) w[column] =
          vec_load(taps + (3 * row + column) * per_tap + i, LANES);
      transform_row(half, row, of_weights, w, NL_SIDE);
    }
    finish_points(to.data + i, to.per_point, of_weights, half);
  }
}

void nl_winograd_taps(float *taps, int64_t per_tap, nl_points from, int64_t floats) {
  for (int64_t i = 0; i < floats; i += LANES) {
    halfway half;
    start_from_points(half, from.data + i, from.per_point, to_taps, 3);
    NL_UNROLL for (int row = 0; row < 3; row++) {
      vec w[3];
      to_taps(w, half[row]);
      NL_UNROLL for (int column = 0; column < 3; column++)
          vec_store(taps + (3 * row + column) * per_tap + i, w[column], LANES);
    }
  }
}
