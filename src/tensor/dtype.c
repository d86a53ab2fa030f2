#include "tensor/dtype.h"

#include <math.h>

static const struct {
  const char *name;
  size_t bytes;
} types[NL_DTYPE_COUNT] = {{"byte", 1}, {"int", 4}, {"long", 8}, {"float", 4}, {"double", 8}};

size_t nl_dtype_bytes(nl_dtype dtype) { return types[dtype].bytes; }
const char *nl_dtype_name(nl_dtype dtype) { return types[dtype].name; }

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
  case NL_F32:
    for (int64_t i = 0; i < count; i++) ((float *)to)[i * stride] = (float)from[i];
    break;
  default:
    for (int64_t i = 0; i < count; i++) ((double *)to)[i * stride] = (double)from[i];
  }
}
