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
NL_INLINE void finish_points(float *to, int64_t per_point, line_transform *transform, halfway half,
                             nl_lookahead *ahead) {
  for (int column = 0; column < NL_SIDE; column++) {
    vec line[NL_SIDE];
    nl_fetch_next(ahead);
    nl_fetch_next(ahead);
    transform(line, half[column]);
    NL_UNROLL for (int row = 0; row < NL_SIDE; row++, to += per_point) vec_store(to, line[row], LANES);
  }
}

/* The way back goes along the columns first. */
NL_INLINE void start_from_points(halfway half, const float *from, int64_t per_point, line_transform *transform,
                                 int size, nl_lookahead *ahead) {
  for (int column = 0; column < NL_SIDE; column++) {
    vec line[NL_SIDE];
    nl_fetch_next(ahead);
    nl_fetch_next(ahead);
    NL_UNROLL for (int row = 0; row < NL_SIDE; row++, from += per_point) line[row] = vec_load(from, LANES);
    transform_row(half, column, transform, line, size);
  }
}

/* What a patch is, as a constant. */
typedef struct {
  line_transform *transform;
  int side;
  const nl_loader *loader; /* or NULL */
  nl_dtype type;
} kind;

NL_INLINE void transform_vector(float *to, int64_t per_point, const nl_patch *s, int64_t channel, int64_t lanes, kind k,
                                nl_lookahead *ahead) {
  halfway half;
  nl_vector_loader own = nl_vector_loader_of(k.loader, channel, lanes);
  bool is_whole = nl_holds(s->columns, 0) && nl_holds(s->columns, k.side - 1);
  for (int row = 0; row < k.side; row++) {
    vec line[NL_SIDE] = {0};
    int64_t first = nl_patch_offset(s, row, 0) + channel;
    nl_fetch_next(ahead);
    if (nl_holds(s->rows, row) && is_whole) {
      NL_UNROLL for (int i = 0; i < k.side; i++) line[i] =
          nl_vector_loaded(&own, vec_read(s->data, first + i * s->per_column, lanes, k.type));
    } else if (nl_holds(s->rows, row)) {
      NL_UNROLL for (int i = 0; i < k.side; i++) {
        if (nl_holds(s->columns, i))
          line[i] = nl_vector_loaded(&own, vec_read(s->data, first + i * s->per_column, lanes, k.type));
      }
    }
    transform_row(half, row, k.transform, line, NL_SIDE);
  }
  finish_points(to, per_point, k.transform, half, ahead);
}

NL_INLINE void transform_patch(const nl_points *to, int64_t row, nl_patch s, nl_range channels, kind k,
                               nl_lookahead *ahead) {
  for (int64_t c = channels.start; c < channels.end; c += LANES) {
    int64_t panel = nl_quotient(c, to->per_row);
    float *points = nl_point(to, 0, panel, row) + (c - panel * to->per_row);
    if (c + LANES <= channels.end)
      transform_vector(points, to->per_point, &s, c, LANES, k, ahead);
    else
      transform_vector(points, to->per_point, &s, c, channels.end - c, k, ahead);
  }
}

static void look_ahead(nl_lookahead *ahead, const nl_transform *t, const nl_patching *patching, int64_t index,
                       int64_t row, nl_range channels) {
  nl_grid pixels = t->loader ? nl_winograd_new_sources(t->plan, patching, index)
                             : nl_patch_grid(nl_patch_targets(t->plan, patching, index), &t->plan->target, NL_PATCH);
  nl_lookahead_add(ahead, nl_grid_part(&pixels, &pixels.box, channels));
  for (int64_t c = channels.start; c < channels.end; c += nl_min(NL_PIECE, t->to->per_row)) {
    int64_t panel = nl_quotient(c, t->to->per_row);
    nl_lookahead_add_run(ahead, nl_point(t->to, 0, panel, row) + (c - panel * t->to->per_row), NL_POINTS,
                         t->to->per_point);
  }
}

NL_INLINE void transform_any_patch(const nl_transform *t, int64_t row, nl_patch patch, nl_range channels,
                                   nl_lookahead *ahead, nl_dtype type) {
  if (!t->loader)
    transform_patch(t->to, row, patch, channels, (kind){of_gradients, NL_PATCH, NULL, type}, ahead);
  else if (t->loader->changes)
    transform_patch(t->to, row, patch, channels, (kind){of_sources, NL_SIDE, t->loader, type}, ahead);
  else
    transform_patch(t->to, row, patch, channels, (kind){of_sources, NL_SIDE, NULL, type}, ahead);
}

/* With more tasks than patches, each takes some of a patch's channels. */
void nl_winograd_patches(const nl_transform *t, nl_range patches, int64_t tasks, int64_t task, nl_lookahead room) {
  const nl_plan *plan = t->plan;
  nl_patching patching = nl_patching_of(plan, NL_SIDE);
  int64_t all_channels = t->loader ? plan->source.channels : plan->target.channels;
  nl_share share = nl_share_of(patches.end - patches.start, nl_ceil_div(all_channels, NL_LINE), tasks, task);
  nl_range channels = {share.within.start * NL_LINE, nl_min(share.within.end * NL_LINE, all_channels)};
  for (int64_t row = share.items.start; row < share.items.end; row++) {
    int64_t i = patches.start + row;
    nl_lookahead ahead = room;
    if (t->fetches && row + 1 < share.items.end) look_ahead(&ahead, t, &patching, i + 1, row + 1, channels);
    nl_patch patch = t->loader ? nl_patch_sources(plan, &patching, i) : nl_patch_targets(plan, &patching, i);
    NL_WITH_TYPE(plan->source.type, transform_any_patch, t, row, patch, channels, &ahead);
  }
}

void nl_winograd_targets(float *const *pixels, const float *products, int64_t per_point, int vectors,
                         nl_lookahead *ahead) {
  for (int64_t c = 0; c < vectors * LANES; c += LANES) {
    halfway half;
    start_from_points(half, products + c, per_point, to_targets, NL_PATCH, ahead);
    NL_UNROLL for (int row = 0; row < NL_PATCH; row++) {
      vec y[NL_PATCH];
      nl_fetch_next(ahead);
      to_targets(y, half[row]);
      NL_UNROLL for (int column = 0; column < NL_PATCH; column++)
          vec_store(pixels[row * NL_PATCH + column] + c, y[column], LANES);
    }
  }
}

void nl_winograd_weights(float *points, int64_t per_point, const float *taps, int64_t per_tap, int64_t floats) {
  for (int64_t i = 0; i < floats; i += LANES) {
    halfway half;
    NL_UNROLL for (int row = 0; row < 3; row++) {
      vec w[3];
      NL_UNROLL for (int column = 0; column < 3; column++) w[column] =
          vec_load(taps + (3 * row + column) * per_tap + i, LANES);
      transform_row(half, row, of_weights, w, NL_SIDE);
    }
    finish_points(points + i, per_point, of_weights, half, &(nl_lookahead){0});
  }
}

void nl_winograd_taps(float *taps, int64_t per_tap, const float *points, int64_t per_point, int64_t floats) {
  for (int64_t i = 0; i < floats; i += LANES) {
    halfway half;
    start_from_points(half, points + i, per_point, to_taps, 3, &(nl_lookahead){0});
    NL_UNROLL for (int row = 0; row < 3; row++) {
      vec w[3];
      to_taps(w, half[row]);
      NL_UNROLL for (int column = 0; column < 3; column++)
          vec_store(taps + (3 * row + column) * per_tap + i, w[column], LANES);
    }
  }
}
