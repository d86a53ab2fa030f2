/* dtype.h: element types, and conversion between them and the two types that plain loops compute in. */
#ifndef NL_DTYPE_H
#define NL_DTYPE_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In order of promotion. */
typedef enum { NL_U8, NL_I32, NL_I64, NL_F16, NL_BF16, NL_F32, NL_F64, NL_DTYPE_COUNT } nl_dtype;

size_t nl_dtype_bytes(nl_dtype dtype);
const char *nl_dtype_name(nl_dtype dtype); /* "byte", "int", "long", "half", "bfloat16", "float" or "double" */
static inline bool nl_dtype_is_float(nl_dtype dtype) { return dtype >= NL_F16; }
static inline bool nl_dtype_is_16_bit(nl_dtype dtype) { return dtype == NL_F16 || dtype == NL_BF16; }
/* The type that arithmetic on `dtype` is done in. */
static inline nl_dtype nl_dtype_wide(nl_dtype dtype) { return nl_dtype_is_16_bit(dtype) ? NL_F32 : dtype; }

/* What an op on two types gives: the later one, or float for half with bfloat16, since neither holds the other. */
static inline nl_dtype nl_dtype_promote(nl_dtype a, nl_dtype b) {
  if (a != b && nl_dtype_is_16_bit(a) && nl_dtype_is_16_bit(b)) return NL_F32;
  return a > b ? a : b;
}

/* One element of a 16-bit type. */
float nl_widen(uint16_t bits, nl_dtype dtype);
/* What `value` reads back as from an element of a floating type. */
double nl_as_stored(double value, nl_dtype dtype);

/* Each moves `count` elements that lie `stride` elements apart to or from a dense array. Floats become integers by
 * truncation, saturating at 64 bits and with NaN as 0; integers narrow by wrapping. */
void nl_read_doubles(double *to, const void *from, nl_dtype dtype, int64_t stride, int64_t count);
void nl_read_integers(int64_t *to, const void *from, nl_dtype dtype, int64_t stride, int64_t count);
void nl_write_doubles(void *to, nl_dtype dtype, int64_t stride, const double *from, int64_t count);
void nl_write_integers(void *to, nl_dtype dtype, int64_t stride, const int64_t *from, int64_t count);

/* One number, exact for every element type. */
typedef struct {
  bool is_integer;
  int64_t integer; /* only if is_integer */
  double real;     /* always */
} nl_scalar;

static inline nl_scalar nl_real(double value) { return (nl_scalar){.real = value}; }
static inline nl_scalar nl_integer(int64_t value) { return (nl_scalar){true, value, (double)value}; }

#endif
