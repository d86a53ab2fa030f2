/* table.h: the parts of one instruction set's kernel table. */
#ifndef NL_CPU_TABLE_H
#define NL_CPU_TABLE_H
#include "backend/cpu/vector.h"
#include "backend/kernels.h"

const nl_kernels *nl_cpu_table(void) NL_PER_ISA(nl_cpu_table);

/* Each file overrides its own rows of the reference table. */
void nl_cpu_add_conv(nl_kernels *table) NL_PER_ISA(nl_cpu_add_conv);
void nl_cpu_add_moments(nl_kernels *table) NL_PER_ISA(nl_cpu_add_moments);
void nl_cpu_add_normalize(nl_kernels *table) NL_PER_ISA(nl_cpu_add_normalize);
void nl_cpu_add_pooling(nl_kernels *table) NL_PER_ISA(nl_cpu_add_pooling);
void nl_cpu_add_optimizers(nl_kernels *table) NL_PER_ISA(nl_cpu_add_optimizers);
void nl_cpu_add_elementwise(nl_kernels *table) NL_PER_ISA(nl_cpu_add_elementwise);
void nl_cpu_add_sum(nl_kernels *table) NL_PER_ISA(nl_cpu_add_sum);
void nl_cpu_add_resize(nl_kernels *table) NL_PER_ISA(nl_cpu_add_resize);
void nl_cpu_add_edge_loss(nl_kernels *table) NL_PER_ISA(nl_cpu_add_edge_loss);
void nl_cpu_add_random(nl_kernels *table) NL_PER_ISA(nl_cpu_add_random);

#endif
