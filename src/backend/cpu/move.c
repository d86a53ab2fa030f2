#include "backend/cpu/move.h"

#include "base/arith.h"

/* Interleaving the two halves of a square of vectors log2(LANES) times transposes it. */
NL_INLINE void transpose_square(vec square[LANES]) {
  NL_UNROLL for (int round = 0; round < __builtin_ctz(LANES); round++) {
    vec zipped[LANES];
    NL_UNROLL for (int i = 0; i < LANES / 2; i++) {
      zipped[2 * i] = __builtin_shufflevector(square[i], square[i + LANES / 2], VEC_ZIP_LOW);
      zipped[2 * i + 1] = __builtin_shufflevector(square[i], square[i + LANES / 2], VEC_ZIP_HIGH);
    }
    NL_UNROLL for (int i = 0; i < LANES; i++) square[i] = zipped[i];
  }
}

NL_INLINE void transpose_as(void *to, nl_dtype to_type, const void *from, nl_dtype from_type, nl_move_axis along,
                            nl_move_axis across) {
  for (int64_t j = 0; j < across.size; j += LANES)
    for (int64_t i = 0; i < along.size; i += LANES) {
      int64_t rows = along.size - i, columns = across.size - j;
      vec square[LANES];
      NL_UNROLL for (int r = 0; r < LANES; r++) {
        square[r] = r < rows ? vec_read(from, (i + r) * along.from_stride + j, columns, from_type) : vec_all(0);
      }
      transpose_square(square);
      NL_UNROLL for (int c = 0; c < LANES; c++) {
        if (c < columns) vec_write(to, (j + c) * across.to_stride + i, square[c], rows, to_type);
      }
    }
}

static void transpose(float *to, const float *from, nl_move_axis along, nl_move_axis across) {
  transpose_as(to, NL_F32, from, NL_F32, along, across);
}

enum { COLOURS = 3 };

/* An image's planes into its pixels. A vector from each plane makes as many of the result. */
static void interleave(void *to, nl_dtype to_type, const void *from, nl_dtype from_type, int64_t pitch,
                       int64_t columns) {
  vec_int column_of[COLOURS], row_of[COLOURS];
  for (int k = 0; k < COLOURS; k++)
    for (int lane = 0; lane < LANES; lane++) {
      column_of[k][lane] = (k * LANES + lane) / COLOURS;
      row_of[k][lane] = (k * LANES + lane) % COLOURS;
    }
  for (int64_t j = 0; j < columns; j += LANES) {
    vec x[COLOURS];
    NL_UNROLL for (int r = 0; r < COLOURS; r++) x[r] = vec_read(from, r * pitch + j, columns - j, from_type);
    NL_UNROLL for (int k = 0; k < COLOURS; k++) {
      vec y = vec_permute(x[0], column_of[k]);
      NL_UNROLL for (int r = 1; r < COLOURS; r++) y = vec_where(row_of[k] == r, vec_permute(x[r], column_of[k]), y);
      int64_t left = (columns - j) * COLOURS - (int64_t)k * LANES;
      if (left > 0) vec_write(to, j * COLOURS + (int64_t)k * LANES, y, left, to_type);
    }
  }
}

void nl_transpose_elements(void *to, nl_dtype to_type, const void *from, nl_dtype from_type, nl_move_axis along,
                           nl_move_axis across) {
  if (along.size == COLOURS && across.to_stride == COLOURS)
    interleave(to, to_type, from, from_type, along.from_stride, across.size);
  else if (to_type == NL_F32 && from_type == NL_F32)
    transpose(to, from, along, across);
  else
    transpose_as(to, to_type, from, from_type, along, across);
}

static void copy_rows(float *to, const float *from, nl_move_axis along, nl_move_axis across) {
  for (int64_t j = 0; j < across.size; j++, to += across.to_stride, from += across.from_stride) {
    if (along.from_stride == 1)
      for (int64_t i = 0; i < along.size; i += LANES)
        vec_store(to + i, vec_load(from + i, along.size - i), along.size - i);
    else
      for (int64_t i = 0; i < along.size; i++) to[i] = from[i * along.from_stride];
  }
}

void nl_move(float *to, const float *from, nl_move_axis along, nl_move_axis second, nl_move_axis third) {
  bool swaps = second.size == 1 || (third.size > 1 && third.from_stride == 1);
  nl_move_axis across = swaps ? third : second, outer = swaps ? second : third;
  bool transposes = along.from_stride != 1 && across.from_stride == 1;
  for (int64_t k = 0; k < outer.size; k++)
    (transposes ? transpose : copy_rows)(to + k * outer.to_stride, from + k * outer.from_stride, along, across);
}
