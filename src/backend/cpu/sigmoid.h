/* sigmoid.h: the logistic function on vectors. */
#ifndef NL_SIGMOID_H
#define NL_SIGMOID_H
#include "backend/cpu/vector.h"
#include <math.h>

/* exp(-|x|), as a power of 2 times the series of what is left. */
NL_INLINE vec vec_decay(vec x) {
  const float SMALLEST = -87, ROUNDER = 0x1.8p23F, LN2_HIGH = 0.693359375F, LN2_LOW = -2.12194440e-4F;
  x = (vec)((vec_int)x | INT32_MIN);
  vec_int vanishes = (x < SMALLEST);
  x = vec_where(vanishes, vec_all(0), x);
  vec rounded = x * (float)M_LOG2E + ROUNDER, power = rounded - ROUNDER;
  vec rest = x - power * LN2_HIGH - power * LN2_LOW, series = vec_all(1);
  NL_UNROLL for (int k = 7; k > 0; k--) series = vec_fma(series, rest * (1.0F / (float)k), vec_all(1));
  vec scale = (vec)((((vec_int)rounded + 127) & 127) << 23);
  return vec_where(vanishes, vec_all(0), series * scale);
}

NL_INLINE vec vec_sigmoid(vec x) {
  vec e = vec_decay(x);
  return vec_where(x < 0, e, vec_all(1)) / (e + 1);
}

#endif
