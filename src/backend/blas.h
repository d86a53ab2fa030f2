/* blas.h: OpenBLAS, which multiplies matrices on one thread inside each of the pool's tasks. */
#ifndef NL_BLAS_H
#define NL_BLAS_H
#include "tensor/tensor.h"

/* Its version and the processor it took this one for, with the remedy if that lags this one. */
const char *nl_blas_description(void);

#endif
