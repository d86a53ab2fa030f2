#include "backend/channels.h"

#include "base/arith.h"
#include <math.h>

enum { CHUNK = 128 };

/* The channels that are on the stack now. */
typedef struct {
  int64_t first, count, channels;
} chunk;

/* Moves on to the next, if there is one. Start with only `channels` set. */
static bool next_chunk(chunk *c) {
  c->first += c->count;
  c->count = nl_min(CHUNK, c->channels - c->first);
  return c->count > 0;
}

static void *element(const nl_tensor *tensor, int64_t offset) {
  return (char *)nl_tensor_data(tensor) + offset * (int64_t)nl_dtype_bytes(tensor->dtype);
}

static void read_vector(double *to, const nl_tensor *vector, chunk c, double otherwise) {
  if (vector)
    nl_read_doubles(to, element(vector, c.first * vector->stride[0]), vector->dtype, vector->stride[0], c.count);
  for (int64_t i = 0; !vector && i < c.count; i++) to[i] = otherwise;
}

static void write_vector(const nl_tensor *vector, const double *from, chunk c) {
  nl_write_doubles(element(vector, c.first * vector->stride[0]), vector->dtype, vector->stride[0], from, c.count);
}

static const double *row_of_doubles(const nl_tensor *matrix, int row, chunk c) {
  return element(matrix, row * c.channels + c.first);
}

static void write_row(const nl_tensor *matrix, int row, const double *from, chunk c) {
  nl_write_doubles(element(matrix, row * c.channels + c.first), matrix->dtype, 1, from, c.count);
}

static void read_inverse_deviation(double *to, const nl_channel_norm *norm, chunk c) {
  read_vector(to, &norm->variance, c, 1);
  for (int64_t i = 0; i < c.count; i++) to[i] = 1 / sqrt(to[i] + norm->eps);
}

void nl_channel_affine(const nl_tensor *affine, const nl_channel_norm *norm) {
  double inverse[CHUNK], mean[CHUNK], scale[CHUNK], shift[CHUNK];
  for (chunk c = {.channels = affine->shape.size[1]}; next_chunk(&c);) {
    read_inverse_deviation(inverse, norm, c);
    read_vector(mean, &norm->mean, c, 0);
    read_vector(scale, norm->weight, c, 1);
    read_vector(shift, norm->bias, c, 0);
    for (int64_t i = 0; i < c.count; i++) {
      scale[i] *= inverse[i];
      shift[i] -= mean[i] * scale[i];
    }
    write_row(affine, 0, scale, c);
    write_row(affine, 1, shift, c);
  }
}

void nl_channel_weight_gradient(const nl_tensor *gradient, const nl_channel_norm *norm, const nl_tensor *sums) {
  double values[CHUNK];
  for (chunk c = {.channels = gradient->shape.size[0]}; next_chunk(&c);) {
    const double *centred = row_of_doubles(sums, 1, c);
    read_inverse_deviation(values, norm, c);
    for (int64_t i = 0; i < c.count; i++) values[i] *= centred[i];
    write_vector(gradient, values, c);
  }
}

void nl_channel_gradient_terms(const nl_tensor *terms, const nl_channel_norm *norm, const nl_tensor *sums,
                               double share) {
  double inverse[CHUNK], mean[CHUNK], scale[CHUNK], slope[CHUNK] = {0}, shift[CHUNK] = {0};
  for (chunk c = {.channels = terms->shape.size[1]}; next_chunk(&c);) {
    read_inverse_deviation(inverse, norm, c);
    read_vector(mean, &norm->mean, c, 0);
    read_vector(scale, norm->weight, c, 1);
    for (int64_t i = 0; i < c.count; i++) scale[i] *= inverse[i];
    if (sums) {
      const double *plain = row_of_doubles(sums, 0, c), *centred = row_of_doubles(sums, 1, c);
      for (int64_t i = 0; i < c.count; i++) {
        slope[i] = scale[i] * -share * (centred[i] * inverse[i] * inverse[i]);
        shift[i] = scale[i] * -share * plain[i];
      }
    }
    const double *rows[] = {scale, slope, shift, mean};
    for (int row = 0; row < NL_COUNT_OF(rows); row++) write_row(terms, row, rows[row], c);
  }
}

void nl_channel_move_towards(const nl_tensor *running, const nl_tensor *batch, double factor, double momentum) {
  double values[CHUNK], goal[CHUNK];
  for (chunk c = {.channels = running->shape.size[0]}; next_chunk(&c);) {
    read_vector(values, running, c, 0);
    read_vector(goal, batch, c, 0);
    for (int64_t i = 0; i < c.count; i++) values[i] = values[i] * (1 - momentum) + goal[i] * factor * momentum;
    write_vector(running, values, c);
  }
}
