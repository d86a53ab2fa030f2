/* tiff_source.h: libtiff reading from memory, with its complaints kept instead of printed. */
#ifndef NL_TIFF_SOURCE_H
#define NL_TIFF_SOURCE_H
#include "image/format.h"
#include <setjmp.h>
#include <tiffio.h>

typedef struct {
  TIFF *tiff;
  nl_bytes file;
  int64_t most_bytes; /* that a file of this length may unpack to */
  uint64_t position;
  bool truncated, damaged, starved;
  bool odd_jpeg;   /* libjpeg gave a harmless warning, after which it gives no other for that block */
  bool lost_tag;   /* one that the pixels depend on */
  nl_error damage; /* the first that libtiff reported */
  jmp_buf escape;  /* from opening */
} nl_tiff_source;

/* Opens the first page. On success, close source->tiff with TIFFClose; until then `source` must not move. */
nl_status nl_tiff_open(nl_tiff_source *source, nl_bytes file, nl_error *err);
/* Fails unless the last call to libtiff `succeeded` and none has met damage, which it often passes over. */
nl_status nl_tiff_check(const nl_tiff_source *source, bool succeeded, nl_error *err);

/* The value of a tag that is one number of 16 or of 32 bits, or its default, or 0. */
int nl_tiff_short(const nl_tiff_source *source, uint32_t tag);
int64_t nl_tiff_long(const nl_tiff_source *source, uint32_t tag);

#endif
