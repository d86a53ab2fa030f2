/* blas.h: OpenBLAS, which multiplies matrices on one thread inside each of the pool's tasks. */
#ifndef NL_BLAS_H
#define NL_BLAS_H
#include "tensor/tensor.h"

/* Its version and the processor it took this one for, with the remedy if that lags this one. */
const char *nl_blas_description(void);

/* The `matmul` kernel for float. */
nl_status nl_blas_matmul(const nl_tensor *out, const nl_tensor *a, const nl_tensor *b);

#endif
