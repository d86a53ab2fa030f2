/* cpu.h: what the processor offers this process. */
#ifndef NL_CPU_H
#define NL_CPU_H
#include <stdbool.h>
#include <stdint.h>

typedef enum { NL_ISA_BASELINE, NL_ISA_AVX2, NL_ISA_AVX512, NL_ISA_COUNT } nl_isa;

const char *nl_isa_name(nl_isa isa); /* "baseline", "avx2" or "avx512" */
bool nl_cpu_has(nl_isa isa);

/* The cgroup's CPU quota in cores, or 0 if there is none. */
int nl_core_quota(void);
/* The smaller of the affinity mask and the cgroup's CPU quota, and at least 1. */
int nl_usable_cores(void);

/* Denormals slow convolution severalfold. The mode belongs to the calling thread. */
typedef uint64_t nl_float_mode;
nl_float_mode nl_flush_denormals(void); /* returns the mode it replaced */
void nl_restore_float_mode(nl_float_mode mode);

#endif
