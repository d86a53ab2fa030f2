/* arith.h: integer helpers. */
#ifndef NL_ARITH_H
#define NL_ARITH_H
#include <stdint.h>

#define NL_COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

static inline int64_t nl_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t nl_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t nl_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t nl_round_up(int64_t a, int64_t multiple) { return nl_ceil_div(a, multiple) * multiple; }

#endif
