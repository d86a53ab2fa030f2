/* suppression.h: non-maximum suppression of an edge map, as the benchmark's users apply it before scoring: smooth,
 * estimate each pixel's normal, keep the pixels that no neighbour along it exceeds, and fade the border. */
#ifndef NL_SUPPRESSION_H
#define NL_SUPPRESSION_H
#include "base/status.h"
#include <stdint.h>

/* `map` runs from 0 to 1 and `suppressed` from 0 to 255. Both are dense and not empty. */
nl_status nl_suppress(uint8_t *suppressed, const float *map, int64_t height, int64_t width, nl_error *err);

#endif
