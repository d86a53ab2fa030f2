/* thinning.h: Guo and Hall's parallel thinning to lines one pixel wide, as MATLAB's bwmorph(map, 'thin', Inf). */
#ifndef NL_THINNING_H
#define NL_THINNING_H
#include "base/status.h"
#include "vision/bitmap.h"
#include <stddef.h>

size_t nl_thinning_scratch_bytes(nl_bitmap map); /* a multiple of 8 */
void nl_thin_bitmap(nl_bitmap map, void *scratch);

/* The same for bytes, where any but 0 is set. The result holds 0 and 1. */
nl_status nl_thin(uint8_t *thinned, const uint8_t *map, int64_t height, int64_t width, nl_error *err);

#endif
