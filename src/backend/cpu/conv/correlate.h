/* correlate.h: the weight gradient of a stage of direct convolution, which is the correlation of the input with the
 * output's gradient. Either may be the plan's source. Each chunk of boxes sums into a packed gradient of its own. */
#ifndef NL_CORRELATE_H
#define NL_CORRELATE_H
#include "backend/cpu/conv/plan.h"

typedef struct {
  nl_loader loader; /* of the target */
  float *sums;      /* NULL if there is nothing to correlate */
  nl_per_thread targets, spans, runs;
} nl_correlator;

/* As many chunks as repay adding their gradients up, or as leave each of many threads a task. */
int64_t nl_correlation_chunks(const nl_plan *plan, int64_t tasks_per_chunk) NL_PER_ISA(nl_correlation_chunks);
nl_correlator nl_correlator_new(nl_scratch *scratch, const nl_plan *plan, nl_loader target)
    NL_PER_ISA(nl_correlator_new);

/* A tile steps from pixel to pixel. Far apart, they crowd a few of the cache's sets, and a copy is faster. */
static inline bool nl_is_scattered(const nl_grid *map, nl_range channels) {
  enum { FARTHEST = 512 };
  return map->stride[NL_COLUMNS] > FARTHEST || channels.end - channels.start < nl_min(TILE_WIDTH, map->channels);
}

static inline float *nl_correlator_sums(const nl_correlator *k, const nl_packing *packing, const nl_stage *stage,
                                        int64_t panel) {
  return k->sums + stage->chunk * nl_packed_floats(packing) +
         nl_packed_offset(packing, stage->bundle, stage->slice, panel);
}

/* `source` is the stage's, loaded. */
void nl_correlate(const nl_correlator *k, const nl_plan *plan, const nl_stage *stage, int64_t panel,
                  const nl_grid *source, nl_lookahead *ahead, int lane) NL_PER_ISA(nl_correlate);

#endif
