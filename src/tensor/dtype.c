#include "tensor/dtype.h"

#include <math.h>
#include <string.h>

static const struct {
  const char *name;
  size_t bytes;
} types[NL_DTYPE_COUNT] = {{"byte", 1},     {"int", 4},   {"long", 8},  {"half", 2},
                           {"bfloat16", 2}, {"float", 4}, {"double", 8}};

size_t nl_dtype_bytes(nl_dtype dtype) { return types[dtype].bytes; }
const char *nl_dtype_name(nl_dtype dtype) { return types[dtype].name; }

/* Both have a sign, an exponent and a fraction, as float has, and differ in where the last two meet. */
static int fraction_bits(nl_dtype dtype) { return dtype == NL_F16 ? 10 : 7; }

float nl_widen(uint16_t bits, nl_dtype dtype) {
  uint32_t wide = (uint32_t)bits << 16;
  if (dtype == NL_F16) {
    uint32_t exponent = bits >> 10 & 0x1f, fraction = bits & 0x3ff;
    if (exponent == 0) return (float)fraction * (bits & 0x8000 ? -0x1p-24F : 0x1p-24F);
    wide = (wide & 0x80000000) | (exponent == 0x1f ? 0xff : exponent + 127 - 15) << 23 | fraction << 13;
  }
  float value;
  memcpy(&value, &wide, sizeof value);
  return value;
}

/* Rounds once, to the nearest and ties to even. */
static uint16_t narrow_to_16_bits(double value, nl_dtype dtype) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  int kept = fraction_bits(dtype), bias = (1 << (14 - kept)) - 1, exponent = (int)(bits >> 52 & 0x7ff) - 1023 + bias;
  uint64_t sign = bits >> 48 & 0x8000, infinity = 0x7fff >> kept << kept;
  if (isnan(value)) return (uint16_t)(sign | infinity | 1U << (kept - 1));
  if (exponent < -kept) return (uint16_t)sign;

  int dropped = 52 - kept + (exponent < 1 ? 1 - exponent : 0); /* a subnormal number keeps fewer bits */
  uint64_t one = (uint64_t)1 << 52, digits = one | (bits & (one - 1));
  uint64_t rounded = (digits + ((uint64_t)1 << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
  uint64_t magnitude = rounded + (exponent > 1 ? (uint64_t)(exponent - 1) << kept : 0); /* the leading 1 carries */
  return (uint16_t)(sign | (magnitude < infinity ? magnitude : infinity));
}

double nl_as_stored(double value, nl_dtype dtype) {
  if (nl_dtype_is_16_bit(dtype)) return nl_widen(narrow_to_16_bits(value, dtype), dtype);
  return dtype == NL_F32 ? (float)value : value;
}

/* A bare cast is undefined out of range. */
static int64_t truncated(double value) {
  if (isnan(value)) return 0;
  return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

void nl_read_doubles(double *to, const void *from, nl_dtype dtype, int64_t stride, int64_t count) {
  switch (dtype) {
  case NL_U8:
    for (int64_t i = 0; i < count; i++) to[i] = ((const uint8_t *)from)[i * stride];
    break;
  case NL_I32:
    for (int64_t i = 0; i < count; i++) to[i] = ((const int32_t *)from)[i * stride];
    break;
  case NL_I64:
    for (int64_t i = 0; i < count; i++) to[i] = (double)((const int64_t *)from)[i * stride];
    break;
  case NL_F16:
  case NL_BF16:
    for (int64_t i = 0; i < count; i++) to[i] = nl_widen(((const uint16_t *)from)[i * stride], dtype);
    break;
  case NL_F32:
    for (int64_t i = 0; i < count; i++) to[i] = ((const float *)from)[i * stride];
    break;
  default:
    for (int64_t i = 0; i < count; i++) to[i] = ((const double *)from)[i * stride];
  }
}

void nl_read_integers(int64_t *to, const void *from, nl_dtype dtype, int64_t stride, int64_t count) {
  switch (dtype) {
  case NL_U8:
    for (int64_t i = 0; i < count; i++) to[i] = ((const uint8_t *)from)[i * stride];
    break;
  case NL_I32:
    for (int64_t i = 0; i < count; i++) to[i] = ((const int32_t *)from)[i * stride];
    break;
  case NL_I64:
    for (int64_t i = 0; i < count; i++) to[i] = ((const int64_t *)from)[i * stride];
    break;
  case NL_F16:
  case NL_BF16:
    for (int64_t i = 0; i < count; i++) to[i] = truncated(nl_widen(((const uint16_t *)from)[i * stride], dtype));
    break;
  case NL_F32:
    for (int64_t i = 0; i < count; i++) to[i] = truncated(((const float *)from)[i * stride]);
    break;
  default:
    for (int64_t i = 0; i < count; i++) to[i] = truncated(((const double *)from)[i * stride]);
  }
}

void nl_write_doubles(void *to, nl_dtype dtype, int64_t stride, const double *from, int64_t count) {
  switch (dtype) {
  case NL_U8:
    for (int64_t i = 0; i < count; i++) ((uint8_t *)to)[i * stride] = (uint8_t)truncated(from[i]);
    break;
  case NL_I32:
    for (int64_t i = 0; i < count; i++) ((int32_t *)to)[i * stride] = (int32_t)truncated(from[i]);
    break;
  case NL_I64:
    for (int64_t i = 0; i < count; i++) ((int64_t *)to)[i * stride] = truncated(from[i]);
    break;
  case NL_F16:
  case NL_BF16:
    for (int64_t i = 0; i < count; i++) ((uint16_t *)to)[i * stride] = narrow_to_16_bits(from[i], dtype);
    break;
  case NL_F32:
    for (int64_t i = 0; i < count; i++) ((float *)to)[i * stride] = (float)from[i];
    break;
  default:
    for (int64_t i = 0; i < count; i++) ((double *)to)[i * stride] = from[i];
  }
}

void nl_write_integers(void *to, nl_dtype dtype, int64_t stride, const int64_t *from, int64_t count) {
  switch (dtype) {
  case NL_U8:
    for (int64_t i = 0; i < count; i++) ((uint8_t *)to)[i * stride] = (uint8_t)from[i];
    break;
  case NL_I32:
    for (int64_t i = 0; i < count; i++) ((int32_t *)to)[i * stride] = (int32_t)from[i];
    break;
  case NL_I64:
    for (int64_t i = 0; i < count; i++) ((int64_t *)to)[i * stride] = from[i];
    break;
  case NL_F16:
  case NL_BF16:
    for (int64_t i = 0; i < count; i++) ((uint16_t *)to)[i * stride] = narrow_to_16_bits((double)from[i], dtype);
    break;
  case NL_F32:
    for (int64_t i = 0; i < count; i++) ((float *)to)[i * stride] = (float)from[i];
    break;
  default:
    for (int64_t i = 0; i < count; i++) ((double *)to)[i * stride] = (double)from[i];
  }
}
