/* tiff_blocks.h: the checks of a TIFF's strips or tiles that libtiff leaves out. */
#ifndef NL_TIFF_BLOCKS_H
#define NL_TIFF_BLOCKS_H
#include "image/tiff_source.h"

/* Refuses a block that is missing, short or fails its checksum, in the first `planes` of all that are `stored`.
 * Call it before reading any, as it also picks a decoder that suits them. */
nl_status nl_tiff_check_blocks(const nl_tiff_source *source, int planes, int stored, nl_error *err);
/* Call it after reading them: it finds the damage that a harmless warning kept libjpeg from reporting. */
nl_status nl_tiff_recheck_jpegs(const nl_tiff_source *source, int planes, int stored, nl_error *err);

#endif
