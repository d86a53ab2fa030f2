#include "vision/ranking.h"

#include "base/interrupt.h"
#include "base/memory.h"
#include "base/pool.h"
#include "vision/rerank.h"
#include <stdlib.h>

/* A gallery image of the query's identity, from another camera. */
typedef struct {
  float distance;
  int32_t image;
  int32_t strangers; /* wrong images between the match before and this one */
} match;

typedef struct {
  double average_precision;
  int64_t first_match; /* its position from 1, or 0 if there is none */
} outcome;

typedef struct {
  nl_ranked_images query, gallery;
  int64_t galleries;
  match *matches; /* room for the gallery, for each thread */
  outcome *outcomes;
} ranking;

static int compare_matches(const void *first, const void *second) {
  const match *a = first, *b = second;
  return a->distance < b->distance ? -1 : a->distance > b->distance ? 1 : a->image - b->image;
}

static int64_t matches_before(const match *sorted, int64_t count, match image) {
  int64_t low = 0, high = count;
  while (low < high) {
    int64_t middle = (low + high) / 2;
    if (compare_matches(&sorted[middle], &image) < 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* Only the matches' positions count, so they alone are sorted, and the rest are counted into the gaps. */
static void rank_query(void *context, int64_t query, float *distances, int thread) {
  const ranking *r = context;
  int64_t id = r->query.ids[query], camera = r->query.cameras[query], count = 0;
  match *matches = r->matches + thread * r->galleries;
  for (int32_t g = 0; g < r->galleries; g++)
    if (r->gallery.ids[g] == id && r->gallery.cameras[g] != camera) matches[count++] = (match){distances[g], g, 0};
  qsort(matches, count, sizeof *matches, compare_matches);

  for (int32_t g = 0; g < r->galleries; g++) {
    if (r->gallery.ids[g] == id) continue;
    int64_t next = matches_before(matches, count, (match){distances[g], g, 0});
    if (next < count) matches[next].strangers++;
  }

  outcome result = {.first_match = count > 0 ? matches[0].strangers + 1 : 0};
  for (int64_t i = 0, position = 0; i < count; i++) {
    position += matches[i].strangers + 1;
    result.average_precision += (double)(i + 1) / position / count;
  }
  r->outcomes[query] = result;
}

static nl_status average(nl_ranking_scores *scores, const outcome *outcomes, int64_t queries, nl_error *err) {
  *scores = (nl_ranking_scores){0};
  int64_t matched = 0;
  for (const outcome *query = outcomes; query < outcomes + queries; query++) {
    if (query->first_match == 0) continue;
    matched++;
    scores->mean_average_precision += query->average_precision;
    for (int64_t k = query->first_match; k <= NL_CMC_RANKS; k++) scores->cmc[k - 1]++;
  }
  if (matched == 0) return nl_fail(err, NL_INVALID, "no query's identity is in the gallery under another camera");
  scores->mean_average_precision /= matched;
  for (int k = 0; k < NL_CMC_RANKS; k++) scores->cmc[k] /= matched;
  return NL_OK;
}

static nl_status score(nl_ranking_scores *scores, ranking *r, const nl_items *items, bool rerank, nl_error *err) {
  r->matches = nl_alloc(nl_pool_threads() * r->galleries * sizeof *r->matches);
  r->outcomes = nl_alloc(items->queries * sizeof *r->outcomes);
  if (!r->matches || !r->outcomes) return NL_NO_MEMORY;
  nl_status status = (rerank ? nl_rerank_visit_queries : nl_items_visit_queries)(items, rank_query, r);
  if (status != NL_OK) return nl_fail(err, status, NL_INTERRUPTED); /* or out of memory, which the caller words */
  return average(scores, r->outcomes, items->queries, err);
}

nl_status nl_score_ranking(nl_ranking_scores *scores, nl_ranked_images query, nl_ranked_images gallery,
                           nl_ranking_options options, nl_error *err) {
  ranking r = {.query = query, .gallery = gallery, .galleries = gallery.features->shape.size[0]};
  nl_items items;
  nl_status status = nl_items_open(&items, query.features, gallery.features, options.normalize, err);
  if (status == NL_OK) status = score(scores, &r, &items, options.rerank, err);
  nl_items_close(&items);
  nl_free(r.matches);
  nl_free(r.outcomes);
  return status == NL_NO_MEMORY ? nl_fail(err, status, "out of memory for ranking the gallery") : status;
}
