/* The logistic loss of an edge map, by class. */
#include "backend/reference/reference.h"
#include "backend/rows.h"
#include "base/arith.h"
#include "base/memory.h"
#include "base/pool.h"
#include <math.h>

enum { CHUNK = 2048 };

typedef struct {
  double loss[NL_EDGE_CLASSES], count[NL_EDGE_CLASSES];
} class_sums;

typedef struct {
  const nl_tensor *logits, *classes;
  class_sums *chunks;
  const nl_tensor *gradient;
  const double *weights;
} edge_pass;

/* Returns the chunk's length. */
static int64_t read_chunk(double *to, const nl_tensor *tensor, int64_t chunk) {
  int64_t length = nl_min(CHUNK, nl_tensor_count(tensor) - chunk * CHUNK);
  nl_read_doubles(to, nl_element_at(tensor, chunk * CHUNK), tensor->dtype, 1, length);
  return length;
}

static double softplus(double x) { return (x > 0 ? x : 0) + log1p(exp(-fabs(x))); }
static double sigmoid(double x) { return 1 / (1 + exp(-x)); }

static void sum_chunk(void *context, int64_t chunk, int thread) {
  (void)thread;
  const edge_pass *p = context;
  double x[CHUNK], classes[CHUNK];
  class_sums sums = {0};
  read_chunk(classes, p->classes, chunk);
  for (int64_t i = 0, length = read_chunk(x, p->logits, chunk); i < length; i++) {
    if (classes[i] == NL_BACKGROUND) sums.loss[NL_BACKGROUND] += softplus(x[i]);
    if (classes[i] == NL_EDGE) sums.loss[NL_EDGE] += softplus(-x[i]);
    for (int k = 0; k < NL_EDGE_CLASSES; k++) sums.count[k] += classes[i] == k;
  }
  p->chunks[chunk] = sums;
}

static nl_status edge_loss(const nl_tensor *sums, const nl_tensor *logits, const nl_tensor *classes) {
  int64_t chunks = nl_ceil_div(nl_tensor_count(logits), CHUNK);
  edge_pass p = {.logits = logits, .classes = classes, .chunks = nl_alloc(chunks * sizeof(class_sums))};
  if (!p.chunks) return NL_NO_MEMORY;
  nl_parallel_for(chunks, sum_chunk, &p);
  double *loss = nl_tensor_data(sums), *count = loss + NL_EDGE_CLASSES;
  for (int k = 0; k < NL_EDGE_CLASSES; k++) {
    loss[k] = count[k] = 0;
    for (int64_t i = 0; i < chunks; i++) {
      loss[k] += p.chunks[i].loss[k];
      count[k] += p.chunks[i].count[k];
    }
  }
  nl_free(p.chunks);
  return NL_OK;
}

static void derive_chunk(void *context, int64_t chunk, int thread) {
  (void)thread;
  const edge_pass *p = context;
  double x[CHUNK], classes[CHUNK];
  int64_t length = read_chunk(x, p->logits, chunk);
  read_chunk(classes, p->classes, chunk);
  for (int64_t i = 0; i < length; i++)
    if (classes[i] == NL_EDGE)
      x[i] = -p->weights[NL_EDGE] * sigmoid(-x[i]);
    else
      x[i] = classes[i] == NL_BACKGROUND ? p->weights[NL_BACKGROUND] * sigmoid(x[i]) : 0;
  nl_write_doubles(nl_element_at(p->gradient, chunk * CHUNK), p->gradient->dtype, 1, x, length);
}

static nl_status edge_loss_grad(const nl_tensor *gradient, const nl_tensor *logits, const nl_tensor *classes,
                                const nl_tensor *weights) {
  edge_pass p = {.logits = logits, .classes = classes, .gradient = gradient, .weights = nl_tensor_data(weights)};
  nl_parallel_for(nl_ceil_div(nl_tensor_count(logits), CHUNK), derive_chunk, &p);
  return NL_OK;
}

void nl_reference_add_edge_loss(nl_kernels *table) {
  table->edge_loss = edge_loss;
  table->edge_loss_grad = edge_loss_grad;
}
