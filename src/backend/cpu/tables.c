#include "backend/kernels.h"

const nl_kernels *nl_cpu_kernels(nl_isa isa) { return nl_cpu_has(isa) ? nl_reference_kernels() : NULL; }
