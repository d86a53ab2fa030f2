/* tensor.h: the core's tensor behind a public handle. */
#ifndef NLUA_EMBED_TENSOR_H
#define NLUA_EMBED_TENSOR_H
#include "embed/nnlua.h"
#include "tensor/tensor.h"

/* A new handle to the tensor at `index`. Raises on failure. */
nnlua_tensor *nlua_new_handle(nnlua_state *L, int index);

#endif
