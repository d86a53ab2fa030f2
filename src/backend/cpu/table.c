#include "backend/cpu/table.h"

#include "backend/blas.h"
#include <pthread.h>

static nl_kernels table;

static void fill_table(void) {
  table = *nl_reference_kernels();
  table.name = NL_ISA;
  table.matmul = nl_blas_matmul;
  nl_cpu_add_conv(&table);
  nl_cpu_add_moments(&table);
  nl_cpu_add_normalize(&table);
  nl_cpu_add_pooling(&table);
  nl_cpu_add_optimizers(&table);
  nl_cpu_add_elementwise(&table);
  nl_cpu_add_sum(&table);
  nl_cpu_add_resize(&table);
  nl_cpu_add_edge_loss(&table);
  nl_cpu_add_random(&table);
}

const nl_kernels *nl_cpu_table(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_table);
  return &table;
}
