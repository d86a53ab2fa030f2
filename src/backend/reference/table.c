#include "backend/reference/reference.h"
#include <pthread.h>

static nl_kernels table = {.name = "reference"};

static void fill_table(void) {
  nl_reference_add_elementwise(&table);
  nl_reference_add_reduce(&table);
  nl_reference_add_lines(&table);
  nl_reference_add_matmul(&table);
  nl_reference_add_conv(&table);
  nl_reference_add_pooling(&table);
  nl_reference_add_resize(&table);
  nl_reference_add_edge_loss(&table);
  nl_reference_add_dropout(&table);
  nl_reference_add_normalize(&table);
  nl_reference_add_optimizers(&table);
}

const nl_kernels *nl_reference_kernels(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, fill_table);
  return &table;
}
