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

static void transpose(float *to, const float *from, nl_move_axis along, nl_move_axis across) {
  for (int64_t j = 0; j < across.size; j += LANES)
    for (int64_t i = 0; i < along.size; i += LANES) {
      int64_t rows = along.size - i, columns = across.size - j;
      vec square[LANES];
      NL_UNROLL for (int r = 0; r < LANES; r++) {
        square[r] = r < rows ? vec_load(from + (i + r) * along.from_stride + j, columns) : vec_all(0);
      }
      transpose_square(square);
      NL_UNROLL for (int c = 0; c < LANES; c++) {
        if (c < columns) vec_store(to + (j + c) * across.to_stride + i, square[c], rows);
      }
    }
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
