/* wide.h: NL_WIDE has a function, with all that it calls, compiled also for AVX2; the loader picks. Both give the same
 * bits, as long as no sum runs across the lanes of a vector. */
#ifndef NL_WIDE_H
#define NL_WIDE_H
#include <stdint.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define NL_WIDE __attribute__((target_clones("avx2", "default"), flatten))
#else
#define NL_WIDE
#endif

#endif
