#include "backend/geometry.h"
#include "backend/reference/reference.h"
#include "backend/rows.h"
#include "base/arith.h"
#include "base/pool.h"

enum { CHUNK = 2048 };

typedef struct {
  const nl_tensor *y, *x;
  const nl_distribution *survival;
} dropout_pass;

static void drop_chunk(void *context, int64_t chunk, int thread) {
  (void)thread;
  const dropout_pass *p = context;
  nl_map_size size = nl_size_of_map(p->x);
  int64_t first = chunk * CHUNK, length = nl_min(CHUNK, nl_tensor_count(p->x) - first), area = size.height * size.width;
  double x[CHUNK], chance = p->survival->a;
  nl_read_doubles(x, nl_element_at(p->x, first), p->x->dtype, 1, length);
  for (int64_t i = 0; i < length; i++) {
    int64_t pixel = (first + i) / size.channels, channel = (first + i) % size.channels;
    nl_rng rng = p->survival->rng;
    rng.counter += (pixel / area * size.channels + channel) * area + pixel % area;
    x[i] = nl_rng_uniform(&rng) < chance ? x[i] * (1 / chance) : 0;
  }
  nl_write_doubles(nl_element_at(p->y, first), p->y->dtype, 1, x, length);
}

static nl_status dropout(const nl_tensor *y, const nl_tensor *x, const nl_distribution *survival) {
  nl_parallel_for(nl_ceil_div(nl_tensor_count(x), CHUNK), drop_chunk, &(dropout_pass){y, x, survival});
  return NL_OK;
}

void nl_reference_add_dropout(nl_kernels *table) { table->dropout = dropout; }
