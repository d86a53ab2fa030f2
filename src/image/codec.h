/* codec.h: JPEG and PNG files in memory, to and from byte images of 1 (grey), 2 (grey, alpha), 3 (RGB) or 4 (RGB,
 * alpha) channels. Errors are one line and leave naming the file to the caller. */
#ifndef NL_CODEC_H
#define NL_CODEC_H
#include "image/image.h"

enum { NL_MAX_CHANNELS = 4 };

typedef struct {
  uint8_t *data;
  size_t size;
} nl_bytes;

typedef struct nl_codec nl_codec;

typedef struct {
  const nl_codec *codec;
  int64_t height, width; /* as stored */
  int channels;          /* a palette or CMYK counts as RGB, and a transparent colour as alpha */
  nl_orientation orientation;
} nl_image_header;

/* The format that a file's first 8 bytes show, or NULL. */
const nl_codec *nl_codec_of(nl_bytes file);

/* Refuses more than NL_MAX_PIXELS. */
nl_status nl_image_read_header(nl_image_header *header, nl_bytes file, nl_error *err);
/* `out` has the header's size after its orientation, which the caller may change first, and any channels. Conversions
 * are Pillow's, except that 16-bit grey keeps its high byte as 16-bit colour does. A damaged file is an error. */
nl_status nl_image_decode(const nl_image *out, const nl_image_header *header, nl_bytes file, nl_error *err);

/* Enough for either format, whatever the pixels. */
size_t nl_encoded_bound(const nl_image *x);
/* file->size is that bound before and the file's length after. PNG ignores `quality`, which is 1 to 100. */
nl_status nl_image_encode(nl_bytes *file, const nl_codec *codec, const nl_image *x, int quality, nl_error *err);

/* A format. Its `pixels` are dense and interleaved, with the header's size and channels. */
struct nl_codec {
  const char *magic;
  nl_status (*read_header)(nl_image_header *header, nl_bytes file, nl_error *err);
  nl_status (*decode)(uint8_t *pixels, nl_bytes file, nl_error *err);
  nl_status (*encode)(nl_bytes *file, const nl_image_header *header, uint8_t *pixels, int quality, nl_error *err);
};
extern const nl_codec nl_jpeg, nl_png;

/* The orientation in EXIF data that starts at its TIFF header; NL_UPRIGHT if it has none or is malformed. */
nl_orientation nl_exif_orientation(const uint8_t *exif, size_t size);

#endif
