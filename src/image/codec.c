#include "image/codec.h"

#include "base/arith.h"
#include "base/memory.h"
#include <string.h>

const nl_codec *nl_codec_of(nl_bytes file) {
  static const nl_codec *const codecs[] = {&nl_jpeg, &nl_png};
  for (int i = 0; i < NL_COUNT_OF(codecs); i++) {
    size_t length = strlen(codecs[i]->magic);
    if (file.size >= length && memcmp(file.data, codecs[i]->magic, length) == 0) return codecs[i];
  }
  return NULL;
}

nl_status nl_image_read_header(nl_image_header *header, nl_bytes file, nl_error *err) {
  *header = (nl_image_header){.codec = nl_codec_of(file), .orientation = NL_UPRIGHT};
  if (file.size == 0) return nl_fail(err, NL_BAD_FILE, "the file is empty");
  if (!header->codec) return nl_fail(err, NL_BAD_FILE, "it is neither JPEG nor PNG");
  NL_TRY(header->codec->read_header(header, file, err));
  if (header->height * header->width <= NL_MAX_PIXELS) return NL_OK;
  return nl_fail(err, NL_BAD_FILE, "%lldx%lld is over the limit of %d pixels", (long long)header->width,
                 (long long)header->height, NL_MAX_PIXELS);
}

/* ITU-R 601 luma in Pillow's fixed point. */
static uint8_t luma(const uint8_t *rgb) { return (rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16; }

/* Alpha is dropped, not blended, and is opaque where the file has none. */
static void separate_channels(const nl_image *out, const uint8_t *pixels, int64_t stored) {
  int64_t width = out->width;
  for (int64_t y = 0; y < out->height; y++, pixels += width * stored) {
    for (int64_t c = 0; c < out->channels; c++) {
      uint8_t *to = nl_image_row(out, c, y);
      bool alpha = out->channels % 2 == 0 && c == out->channels - 1;
      const uint8_t *from = pixels + (alpha ? stored - 1 : stored >= 3 ? c : 0);
      if (alpha && stored % 2 != 0)
        memset(to, 255, width);
      else if (!alpha && stored >= 3 && out->channels < 3)
        for (int64_t i = 0; i < width; i++) to[i] = luma(from + i * stored);
      else
        for (int64_t i = 0; i < width; i++) to[i] = from[i * stored];
    }
  }
}

static nl_status decode_as_stored(const nl_image *out, const nl_image_header *header, nl_bytes file, nl_error *err) {
  uint8_t *pixels = nl_alloc(header->height * header->width * header->channels);
  if (!pixels) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  nl_status status = header->codec->decode(pixels, file, err);
  if (status == NL_OK) separate_channels(out, pixels, header->channels);
  nl_free(pixels);
  return status;
}

nl_status nl_image_decode(const nl_image *out, const nl_image_header *header, nl_bytes file, nl_error *err) {
  if (header->orientation == NL_UPRIGHT) return decode_as_stored(out, header, file, err);
  nl_image stored;
  NL_TRY(nl_image_new(&stored, NL_U8, out->channels, header->height, header->width, err));
  nl_status status = decode_as_stored(&stored, header, file, err);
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
  nl_status status = codec->encode(file, &header, pixels, quality, err);
  nl_free(pixels);
  return status;
}

static uint32_t read_number(const uint8_t *at, int bytes, bool big_endian) {
  uint32_t number = 0;
  for (int i = 0; i < bytes; i++) number = number << 8 | at[big_endian ? i : bytes - 1 - i];
  return number;
}

nl_orientation nl_exif_orientation(const uint8_t *exif, size_t size) {
  enum { TIFF_HEADER = 8, ENTRY = 12, ORIENTATION_TAG = 0x112, LONG_TYPE = 4 };
  if (size < TIFF_HEADER) return NL_UPRIGHT;
  bool big = memcmp(exif, "MM\0*", 4) == 0;
  size_t directory = read_number(exif + 4, 4, big);
  if ((!big && memcmp(exif, "II*\0", 4) != 0) || directory > size - 2) return NL_UPRIGHT;
  size_t entries = nl_min(read_number(exif + directory, 2, big), (int64_t)(size - directory - 2) / ENTRY);
  for (const uint8_t *entry = exif + directory + 2; entries > 0; entries--, entry += ENTRY) {
    if (read_number(entry, 2, big) != ORIENTATION_TAG) continue;
    uint32_t value = read_number(entry + 8, read_number(entry + 2, 2, big) == LONG_TYPE ? 4 : 2, big);
    if (value >= NL_UPRIGHT && value <= NL_TURN_LEFT) return (nl_orientation)value;
  }
  return NL_UPRIGHT;
}
