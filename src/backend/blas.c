#include "backend/blas.h"

#include <cblas.h>

const char *nl_blas_description(void) { return openblas_get_config(); }
