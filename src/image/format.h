/* format.h: what a file format provides, and what the formats' readers share. */
#ifndef NL_FORMAT_H
#define NL_FORMAT_H
#include "image/codec.h"

typedef struct {
  int64_t top, left, height, width;
} nl_region;

/* Room for a whole image, dense and interleaved, with its header's size and channels. */
typedef struct {
  uint8_t *pixels;
  nl_region wanted; /* a reader may leave the rest unwritten */
} nl_canvas;

struct nl_codec {
  /* Fills `header` or, once that has succeeded, `canvas`: whichever is given. */
  nl_status (*read)(nl_image_header *header, const nl_canvas *canvas, nl_bytes file, nl_error *err);
  nl_status (*write)(nl_bytes *file, const nl_image_header *header, uint8_t *pixels, int quality, nl_error *err);
  int64_t pixels_per_byte; /* the most that real files have */
};

/* Refuses a size that is over a limit, or that a file of this codec and length only claims to hold. */
nl_status nl_check_size(int64_t height, int64_t width, const nl_codec *codec, nl_bytes file, nl_error *err);

#define NL_TRUNCATED "the file is truncated"

enum { NL_DEFLATE_RATIO = 1032 }; /* the most bytes that one byte of a zlib stream unpacks to */
enum { NL_JPEG_PADDING = 16 };    /* the most bytes that may be left over from a scan, whatever they are */

/* An unsigned number of at most eight bytes. */
static inline uint64_t nl_read_number(const uint8_t *at, int bytes, bool big_endian) {
  uint64_t number = 0;
  for (int i = 0; i < bytes; i++) number = number << 8 | at[big_endian ? i : bytes - 1 - i];
  return number;
}

/* Sample `index` of a row whose samples have `bits` each, at most 16, packed from the high bit down. */
static inline uint32_t nl_packed_sample(const uint8_t *row, int64_t index, int bits) {
  int used = (int)(index * bits % 8) + bits, bytes = (used + 7) / 8;
  return nl_read_number(row + index * bits / 8, bytes, true) >> (8 * bytes - used) & ((1U << bits) - 1);
}

/* Red, green or blue from the opposite ink and the black one, as Pillow has it. */
static inline uint8_t nl_light_from_ink(int ink, int black) { return 255 - black - (ink * (255 - black) + 127) / 255; }

/* A tag that is one number, in the first directory of EXIF data or of a TIFF, whose layout that is. Otherwise 0. */
uint32_t nl_exif_number(const uint8_t *exif, size_t size, uint32_t tag);
/* The orientation in EXIF data, with or without its "Exif" label; NL_UPRIGHT if it has none or is malformed. */
nl_orientation nl_exif_orientation(const uint8_t *exif, size_t size);
bool nl_has_exif_label(const uint8_t *data, size_t size);

/* Decodes a JPEG only to find damage. `tables` is empty, or a stream with the tables that it leaves out. */
nl_status nl_jpeg_check(nl_bytes tables, nl_bytes file, nl_error *err);

#endif
