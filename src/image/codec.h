/* codec.h: image files in memory, to and from byte images of 1 (grey), 2 (grey, alpha), 3 (RGB) or 4 (RGB, alpha)
 * channels. Errors are one line and leave naming the file to the caller. */
#ifndef NL_CODEC_H
#define NL_CODEC_H
#include "image/image.h"

enum { NL_MAX_CHANNELS = 4, NL_SIGNATURE_BYTES = 16 };

/* The limits on a file, beside NL_MAX_PIXELS. docs/limits.md lists them. */
enum {
  NL_MAX_SIDE = 1000000,
  NL_UNBACKED_PIXELS = 1 << 24, /* for more, a file must be long enough to hold them in its format */
  NL_MAX_JPEG_SCANS = 256,
  NL_MAX_TILE_BYTES = 64 << 20,
};

typedef struct {
  uint8_t *data;
  size_t size;
} nl_bytes;

typedef struct nl_codec nl_codec;
extern const nl_codec nl_jpeg, nl_png, nl_bmp, nl_netpbm, nl_tiff, nl_webp;

typedef struct {
  const nl_codec *codec;
  int64_t height, width; /* as stored */
  int channels;          /* a palette or CMYK counts as RGB, and a transparent colour as alpha */
  nl_orientation orientation;
} nl_image_header;

/* The format that a file's first NL_SIGNATURE_BYTES show. One that is known but not read is refused by name. */
nl_status nl_codec_of(const nl_codec **codec, nl_bytes file, nl_error *err);

/* Refuses an image that is over a limit. */
nl_status nl_image_read_header(nl_image_header *header, nl_bytes file, nl_error *err);
/* Fills `out`, which has any channels, from (top, left) on. It lies within the image as it is after the header's
 * orientation, which the caller may change first. Conversions are Pillow's, except that 16-bit grey is scaled as 16-bit
 * colour is. A truncated file is an error, and so is damage, unless it lies in a JPEG's data after the part wanted. */
nl_status nl_image_decode(const nl_image *out, int64_t top, int64_t left, const nl_image_header *header, nl_bytes file,
                          nl_error *err);

/* Enough for JPEG or PNG, whatever the pixels. */
size_t nl_encoded_bound(const nl_image *x);
/* To JPEG or PNG. file->size is that bound before and the file's length after. PNG ignores `quality`, 1 to 100. */
nl_status nl_image_encode(nl_bytes *file, const nl_codec *codec, const nl_image *x, int quality, nl_error *err);

#endif
