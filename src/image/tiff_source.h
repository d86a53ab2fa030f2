/* tiff_source.h: libtiff reading from memory, with its complaints kept instead of printed. */
#ifndef NL_TIFF_SOURCE_H
#define NL_TIFF_SOURCE_H
#include "image/format.h"
#include <tiffio.h>

typedef struct {
  TIFF *tiff;
  nl_bytes file;
  int64_t most_bytes; /* that a file of this length may unpack to */
  uint64_t position;
  bool truncated, damaged, starved;
  nl_error damage; /* the first that libtiff reported */
} nl_tiff_source;

/* Opens the first page. On success, close source->tiff with TIFFClose; until then `source` must not move. */
nl_status nl_tiff_open(nl_tiff_source *source, nl_bytes file, nl_error *err);
/* Fails unless the last call to libtiff `succeeded` and none has met damage, which it often passes over. */
nl_status nl_tiff_check(const nl_tiff_source *source, bool succeeded, nl_error *err);

#endif
