#include "image/codec.h"

#include "base/arith.h"
#include "base/memory.h"
#include "image/format.h"
#include "image/riffle.h"
#include <string.h>

nl_status nl_check_size(int64_t height, int64_t width, const nl_codec *codec, nl_bytes file, nl_error *err) {
  long long w = width, h = height, backed = NL_UNBACKED_PIXELS + codec->pixels_per_byte * (int64_t)file.size;
  if (h < 1 || w < 1) return nl_fail(err, NL_BAD_FILE, "the image has no pixels");
  if (h > NL_MAX_PIXELS / w)
    return nl_fail(err, NL_BAD_FILE, "%lldx%lld is over the limit of %d pixels", w, h, NL_MAX_PIXELS);
  if (h > NL_MAX_SIDE || w > NL_MAX_SIDE)
    return nl_fail(err, NL_BAD_FILE, "%lldx%lld is over the limit of %d pixels on a side", w, h, NL_MAX_SIDE);
  if (h * w <= backed) return NL_OK;
  return nl_fail(err, NL_BAD_FILE, "it claims %lldx%lld pixels, and the limit for a file of %zu bytes is %lld", w, h,
                 file.size, backed);
}

nl_status nl_image_read_header(nl_image_header *header, nl_bytes file, nl_error *err) {
  *header = (nl_image_header){.orientation = NL_UPRIGHT};
  NL_TRY(nl_codec_of(&header->codec, file, err));
  NL_TRY(header->codec->read(header, NULL, file, err));
  return nl_check_size(header->height, header->width, header->codec, file, err);
}

/* ITU-R 601 luma in Pillow's fixed point. */
static uint8_t luma(const uint8_t *rgb) { return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16; }

enum { RUN = 32 }; /* the pixels that five riffles separate */

/* The usual case. The row has at least RUN pixels, and its last run overlaps the one before. */
static void separate_rgb(const nl_image *out, int64_t y, const uint8_t *row) {
  for (int64_t next = 0; next < out->width; next += RUN) {
    int64_t x = nl_min(next, out->width - RUN);
    uint8_t planes[3 * RUN], spare[3 * RUN];
    nl_riffle(planes, row + 3 * x, sizeof planes);
    for (int i = 0; i < 2; i++) {
      nl_riffle(spare, planes, sizeof planes);
      nl_riffle(planes, spare, sizeof planes);
    }
    for (int c = 0; c < 3; c++) memcpy((uint8_t *)nl_image_row(out, c, y) + x, planes + c * RUN, RUN);
  }
}

/* Alpha is dropped, not blended, and is opaque where the file has none. */
static void separate_channels(const nl_image *out, int64_t y, const uint8_t *row, int64_t stored) {
  int64_t width = out->width;
  for (int64_t c = 0; c < out->channels; c++) {
    uint8_t *to = nl_image_row(out, c, y);
    bool alpha = out->channels % 2 == 0 && c == out->channels - 1;
    const uint8_t *from = row + (alpha ? stored - 1 : stored >= 3 ? c : 0);
    if (alpha && stored % 2 != 0)
      memset(to, 255, width);
    else if (!alpha && stored >= 3 && out->channels < 3)
      for (int64_t i = 0; i < width; i++) to[i] = luma(from + i * stored);
    else
      for (int64_t i = 0; i < width; i++) to[i] = from[i * stored];
  }
}

static nl_status decode_as_stored(const nl_image *out, nl_region wanted, const nl_image_header *header, nl_bytes file,
                                  nl_error *err) {
  nl_canvas canvas = {nl_alloc(header->height * header->width * header->channels), wanted};
  if (!canvas.pixels) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  nl_status status = header->codec->read(NULL, &canvas, file, err);
  for (int64_t y = 0; status == NL_OK && y < out->height; y++) {
    const uint8_t *row = canvas.pixels + ((wanted.top + y) * header->width + wanted.left) * header->channels;
    if (header->channels == 3 && out->channels == 3 && out->width >= RUN)
      separate_rgb(out, y, row);
    else
      separate_channels(out, y, row, header->channels);
  }
  nl_free(canvas.pixels);
  return status;
}

static nl_region as_stored(nl_region r, const nl_image_header *header) {
  nl_corner corner = nl_first_corner(header->orientation);
  if (header->orientation >= NL_TRANSPOSE) r = (nl_region){r.left, r.top, r.width, r.height};
  if (corner.right) r.left = header->width - r.left - r.width;
  if (corner.bottom) r.top = header->height - r.top - r.height;
  return r;
}

nl_status nl_image_decode(const nl_image *out, int64_t top, int64_t left, const nl_image_header *header, nl_bytes file,
                          nl_error *err) {
  nl_region wanted = as_stored((nl_region){top, left, out->height, out->width}, header);
  if (header->orientation == NL_UPRIGHT) return decode_as_stored(out, wanted, header, file, err);
  nl_image stored;
  NL_TRY(nl_image_new(&stored, NL_U8, out->channels, wanted.height, wanted.width, err));
  nl_status status = decode_as_stored(&stored, wanted, header, file, err);
  if (status == NL_OK) nl_image_orient(out, &stored, header->orientation);
  nl_free(stored.data);
  return status;
}

/* JPEG pads to whole blocks, and noise at the highest quality takes under two bytes a sample. */
size_t nl_encoded_bound(const nl_image *x) {
  return 2 * nl_round_up(x->height, 16) * nl_round_up(x->width, 16) * x->channels + 4096;
}

nl_status nl_image_encode(nl_bytes *file, const nl_codec *codec, const nl_image *x, int quality, nl_error *err) {
  uint8_t *pixels = nl_alloc(x->height * x->width * x->channels);
  if (!pixels) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  for (int64_t y = 0; y < x->height; y++) {
    for (int64_t c = 0; c < x->channels; c++) {
      const uint8_t *from = nl_image_row(x, c, y);
      for (int64_t i = 0; i < x->width; i++) pixels[(y * x->width + i) * x->channels + c] = from[i];
    }
  }
  nl_image_header header = {codec, x->height, x->width, (int)x->channels, NL_UPRIGHT};
  nl_status status = codec->write(file, &header, pixels, quality, err);
  nl_free(pixels);
  return status;
}
