/* regions.h: COCO's polygons and run lengths, painted on a mask. They cover the pixels that cocoapi's do. */
#ifndef NL_REGIONS_H
#define NL_REGIONS_H
#include "base/status.h"
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NL_MAX_COORDINATE = 1000000 };

typedef struct {
  uint8_t *pixels; /* row by row, each 0 or 1 */
  int64_t height, width;
} nl_mask;

/* A polygon's corner, in fifths of a pixel. */
typedef struct {
  int32_t x, y;
} nl_corner;

/* From pixels, at most NL_MAX_COORDINATE either way. */
nl_corner nl_corner_at(double x, double y);
void nl_paint_polygon(nl_mask mask, const nl_corner *corners, size_t count, bool value);

/* Runs go down each column in turn, and the second, fourth and so on are painted. What passes the end is dropped. */
void nl_paint_runs(nl_mask mask, const uint32_t *runs, size_t count, bool value);
/* Reads the compressed form. `runs` has room for `length` of them. */
nl_status nl_parse_runs(uint32_t *runs, size_t *count, const char *text, size_t length, nl_error *err);

#endif
