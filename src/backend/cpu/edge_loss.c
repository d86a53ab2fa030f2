/* The logistic loss of an edge map. With the logit turned to point away from the pixel's class, its loss is softplus
 * and its slope the sigmoid. */
#include "backend/cpu/sigmoid.h"
#include "backend/cpu/table.h"
#include "backend/cpu/work.h"

typedef struct {
  const float *logits, *classes;
  int64_t count, tasks;
  double (*sums)[2][NL_EDGE_CLASSES]; /* of each task */
  float *gradient;
  float background_weight, edge_weight;
} edge_pass;

/* log(1 + e) = 2 atanh(e / (2 + e)), whose series is short since e is at most 1. */
NL_INLINE vec softplus(vec x) {
  vec e = vec_decay(x), s = e / (e + 2), series = {0};
  NL_UNROLL for (int k = 13; k > 0; k -= 2) series = vec_fma(series, s * s, vec_all(2.0F / (float)k));
  return vec_fma(series, s, vec_at_least(x, vec_all(0)));
}

/* The lanes past the end are in no class. */
NL_INLINE vec load_classes(const float *from, int64_t count) {
  vec classes = vec_load(from, count);
  for (int64_t lane = count; lane < LANES; lane++) classes[lane] = -1;
  return classes;
}

static void sum_part(void *context, int64_t task, int thread) {
  (void)thread;
  const edge_pass *p = context;
  nl_range part = nl_part(p->count, p->tasks, task);
  double lanes[2][NL_EDGE_CLASSES][LANES] = {0};
  for (int64_t i = part.start; i < part.end; i += LANES) {
    vec x = vec_load(p->logits + i, part.end - i), classes = load_classes(p->classes + i, part.end - i);
    vec loss = softplus(vec_where(classes == (float)NL_EDGE, -x, x));
    NL_UNROLL for (int k = 0; k < NL_EDGE_CLASSES; k++) {
      if (k != NL_IGNORED) vec_add_to_doubles(lanes[0][k], vec_where(classes == (float)k, loss, vec_all(0)));
      vec_add_to_doubles(lanes[1][k], vec_where(classes == (float)k, vec_all(1), vec_all(0)));
    }
  }
  for (int row = 0; row < 2; row++)
    for (int k = 0; k < NL_EDGE_CLASSES; k++)
      for (int lane = 0; lane < LANES; lane++) p->sums[task][row][k] += lanes[row][k][lane];
}

static nl_status edge_loss(const nl_tensor *sums, const nl_tensor *logits, const nl_tensor *classes) {
  if (logits->dtype != NL_F32) return nl_reference_kernels()->edge_loss(sums, logits, classes);
  double partial[NL_MOST_CHUNKS][2][NL_EDGE_CLASSES] = {0}, (*total)[NL_EDGE_CLASSES] = nl_tensor_data(sums);
  edge_pass p = {nl_floats(logits), nl_floats(classes), nl_tensor_count(logits), .sums = partial};
  p.tasks = nl_chunk_count(p.count, 1);
  nl_parallel_for(p.tasks, sum_part, &p);
  memset(total, 0, sizeof partial[0]);
  for (int64_t task = 0; task < p.tasks; task++)
    for (int row = 0; row < 2; row++)
      for (int k = 0; k < NL_EDGE_CLASSES; k++) total[row][k] += partial[task][row][k];
  return NL_OK;
}

static void derive_part(void *context, int64_t task, int thread) {
  (void)thread;
  const edge_pass p = *(const edge_pass *)context;
  nl_range part = nl_part(p.count, p.tasks, task);
  for (int64_t i = part.start; i < part.end; i += LANES) {
    vec x = vec_load(p.logits + i, part.end - i), classes = vec_load(p.classes + i, part.end - i);
    vec_int is_edge = classes == (float)NL_EDGE, counts = is_edge | (classes == (float)NL_BACKGROUND);
    vec weight = vec_where(is_edge, vec_all(-p.edge_weight), vec_all(p.background_weight));
    vec_store(p.gradient + i, vec_where(counts, weight * vec_sigmoid(vec_where(is_edge, -x, x)), vec_all(0)),
              part.end - i);
  }
}

static nl_status edge_loss_grad(const nl_tensor *gradient, const nl_tensor *logits, const nl_tensor *classes,
                                const nl_tensor *weights) {
  if (logits->dtype != NL_F32) return nl_reference_kernels()->edge_loss_grad(gradient, logits, classes, weights);
  const double *weight = nl_tensor_data(weights);
  edge_pass p = {nl_floats(logits), nl_floats(classes), nl_tensor_count(logits), .gradient = nl_floats(gradient)};
  p.background_weight = (float)weight[NL_BACKGROUND];
  p.edge_weight = (float)weight[NL_EDGE];
  p.tasks = nl_task_count(p.count, 1);
  nl_parallel_for(p.tasks, derive_part, &p);
  return NL_OK;
}

void nl_cpu_add_edge_loss(nl_kernels *table) {
  table->edge_loss = edge_loss;
  table->edge_loss_grad = edge_loss_grad;
}
