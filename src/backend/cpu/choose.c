/* The one file here that is compiled only once, and so runs on any processor. */
#include "backend/kernels.h"

/* nl_cpu_table, as table.c defines it for each set. */
const nl_kernels *nl_cpu_table_baseline(void);
const nl_kernels *nl_cpu_table_avx2(void);
const nl_kernels *nl_cpu_table_avx512(void);

const nl_kernels *nl_cpu_kernels(nl_isa isa) {
  if (!nl_cpu_has(isa)) return NULL;
#ifdef NL_WIDER_SETS
  if (isa == NL_ISA_AVX512) return nl_cpu_table_avx512();
  if (isa == NL_ISA_AVX2) return nl_cpu_table_avx2();
#endif
  return isa == NL_ISA_BASELINE ? nl_cpu_table_baseline() : NULL;
}
