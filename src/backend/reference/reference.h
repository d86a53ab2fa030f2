/* reference.h: the parts of the reference table. */
#ifndef NL_REFERENCE_H
#define NL_REFERENCE_H
#include "backend/kernels.h"

/* Each file fills in its own rows of the table. */
void nl_reference_add_elementwise(nl_kernels *table);
void nl_reference_add_reduce(nl_kernels *table);
void nl_reference_add_lines(nl_kernels *table);
void nl_reference_add_matmul(nl_kernels *table);
void nl_reference_add_conv(nl_kernels *table);
void nl_reference_add_pooling(nl_kernels *table);
void nl_reference_add_resize(nl_kernels *table);
void nl_reference_add_edge_loss(nl_kernels *table);
void nl_reference_add_dropout(nl_kernels *table);
void nl_reference_add_normalize(nl_kernels *table);
void nl_reference_add_optimizers(nl_kernels *table);

#endif
