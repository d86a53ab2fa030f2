/* peak.h: the most arithmetic that a core can do. peak.c is compiled for each instruction set. */
#ifndef BENCH_PEAK_H
#define BENCH_PEAK_H
#include <stdint.h>

/* Multiplies and adds in registers, and gives the count of operations. */
typedef double peak_loop(int64_t rounds);
peak_loop peak_loop_baseline, peak_loop_avx2, peak_loop_avx512;

#endif
