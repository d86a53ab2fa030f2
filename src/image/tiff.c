/* The first page of a TIFF. libtiff decompresses it. Its own conversion to RGBA would multiply colours by alpha and
 * lacks many layouts, so it serves only for YCbCr and Lab. */
#include "base/arith.h"
#include "base/memory.h"
#include "image/tiff_blocks.h"
#include <stdlib.h>

/* A strip or a tile, of one plane or of all samples. */
typedef struct {
  int64_t height, width, samples, row_bytes;
} block;

typedef struct {
  nl_tiff_source source;
  int64_t height, width;
  int photometric, bits;
  int stored;  /* samples in a pixel */
  int colours; /* those of them that make its colour, and come first */
  bool alpha;  /* the sample after them */
  bool planar, premultiplied;
  int channels;
  uint16_t *palette[3];
  int palette_shift; /* from its entries to bytes */
  block block;
} page;

static bool needs_libtiffs_colours(const page *p) {
  return (p->photometric == PHOTOMETRIC_YCBCR && p->stored > 1) || p->photometric == PHOTOMETRIC_CIELAB ||
         nl_tiff_short(&p->source, TIFFTAG_COMPRESSION) == COMPRESSION_OJPEG;
}

/* Some writers leave the tag out. Three samples are then RGB, as libtiff has it, and one is as in Pillow. */
static int find_photometric(const page *p) {
  uint16_t value = p->stored >= 3 ? PHOTOMETRIC_RGB : PHOTOMETRIC_MINISWHITE;
  TIFFGetField(p->source.tiff, TIFFTAG_PHOTOMETRIC, &value);
  return value;
}

/* 0 if the colours cannot be read. */
static int count_colours(page *p) {
  switch (p->photometric) {
  case PHOTOMETRIC_MINISWHITE:
  case PHOTOMETRIC_MINISBLACK: return 1;
  case PHOTOMETRIC_YCBCR: return p->stored == 1 ? 1 : 3;
  case PHOTOMETRIC_RGB:
  case PHOTOMETRIC_CIELAB: return 3;
  case PHOTOMETRIC_SEPARATED: return nl_tiff_short(&p->source, TIFFTAG_INKSET) == INKSET_CMYK ? 4 : 0;
  case PHOTOMETRIC_PALETTE:
    return p->bits <= 8 && TIFFGetField(p->source.tiff, TIFFTAG_COLORMAP, p->palette, p->palette + 1, p->palette + 2);
  default: return 0;
  }
}

/* Some old programs wrote entries of 8 bits instead of 16, and libtiff's own conversion allows for them. */
static int find_palette_shift(const page *p) {
  for (int i = 0; i < 1 << p->bits; i++)
    if ((p->palette[0][i] | p->palette[1][i] | p->palette[2][i]) > UINT8_MAX) return 8;
  return 0;
}

static void find_alpha(page *p) {
  uint16_t count = 0, *kinds = NULL;
  TIFFGetField(p->source.tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
  p->alpha = p->stored > p->colours && count > 0 && kinds[0] != EXTRASAMPLE_UNSPECIFIED && !needs_libtiffs_colours(p);
  p->premultiplied = p->alpha && kinds[0] == EXTRASAMPLE_ASSOCALPHA;
}

/* Tiles reach past the image and a pixel may have any number of samples, and all of that has to be unpacked. */
static nl_status measure_blocks(page *p, nl_error *err) {
  NL_TRY(nl_check_size(p->height, p->width, &nl_tiff, p->source.file, err));
  bool tiled = TIFFIsTiled(p->source.tiff);
  block b = {.height = tiled ? nl_tiff_long(&p->source, TIFFTAG_TILELENGTH)
                             : nl_min(nl_tiff_long(&p->source, TIFFTAG_ROWSPERSTRIP), p->height),
             .width = tiled ? nl_tiff_long(&p->source, TIFFTAG_TILEWIDTH) : p->width,
             .samples = p->planar ? 1 : p->stored};
  b.row_bytes = nl_ceil_div(b.width * b.samples * p->bits, 8);
  if (b.height < 1 || b.width < 1) return nl_fail(err, NL_BAD_FILE, "its strips or tiles are empty");
  if (tiled && b.row_bytes > NL_MAX_TILE_BYTES / b.height)
    return nl_fail(err, NL_BAD_FILE, "a tile of %lldx%lld is over the limit of %d bytes", (long long)b.width,
                   (long long)b.height, NL_MAX_TILE_BYTES);
  p->block = b;
  long long bytes = nl_round_up(p->height, b.height) * nl_ceil_div(p->width, b.width) * b.row_bytes;
  if (bytes <= p->source.most_bytes) return NL_OK;
  return nl_fail(err, NL_BAD_FILE, "it unpacks to %lld bytes, and the limit for a file of %zu bytes is %lld", bytes,
                 p->source.file.size, (long long)p->source.most_bytes);
}

static nl_status describe(page *p, nl_error *err) {
  p->height = nl_tiff_long(&p->source, TIFFTAG_IMAGELENGTH);
  p->width = nl_tiff_long(&p->source, TIFFTAG_IMAGEWIDTH);
  p->bits = nl_tiff_short(&p->source, TIFFTAG_BITSPERSAMPLE);
  p->stored = nl_tiff_short(&p->source, TIFFTAG_SAMPLESPERPIXEL);
  p->photometric = find_photometric(p);
  p->planar = nl_tiff_short(&p->source, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
  int format = nl_tiff_short(&p->source, TIFFTAG_SAMPLEFORMAT);
  bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
  if (!is_unsigned || p->bits < 1 || p->bits > 16)
    return nl_fail(err, NL_BAD_FILE, "a TIFF of %d-bit %s samples is not supported", p->bits,
                   is_unsigned                  ? "unsigned"
                   : format == SAMPLEFORMAT_INT ? "signed"
                                                : "floating-point");
  /* libtiff would say nothing, and call the indices grey. */
  if (p->photometric != PHOTOMETRIC_PALETTE &&
      nl_exif_number(p->source.file.data, p->source.file.size, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_PALETTE)
    return nl_fail(err, NL_BAD_FILE, "its palette is missing or damaged");
  p->colours = count_colours(p);
  if (p->colours == 0 || p->colours > p->stored)
    return nl_fail(err, NL_BAD_FILE,
                   "a TIFF of photometric interpretation %d with %d samples of %d bits is not supported",
                   p->photometric, p->stored, p->bits);
  if (p->palette[0]) p->palette_shift = find_palette_shift(p);
  find_alpha(p);
  p->channels = (p->colours > 1 || p->palette[0] ? 3 : 1) + p->alpha;
  return measure_blocks(p, err);
}

static nl_status read_libtiffs_colours(page *p, uint8_t *pixels, nl_error *err) {
  uint32_t *abgr = nl_alloc(p->height * p->width * sizeof *abgr);
  if (!abgr) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  int as_stored = nl_tiff_short(&p->source, TIFFTAG_ORIENTATION);
  bool ok = TIFFReadRGBAImageOriented(p->source.tiff, p->width, p->height, abgr, as_stored, true);
  for (int64_t i = 0; ok && i < p->height * p->width; i++)
    for (int c = 0; c < p->channels; c++) *pixels++ = abgr[i] >> 8 * c;
  nl_free(abgr);
  return nl_tiff_check(&p->source, ok, err);
}

/* Scaled to a byte, unless it is a palette's index. libtiff has put 16-bit samples into this machine's order. */
static uint8_t sample_at(const page *p, const uint8_t *row, int64_t index) {
  if (p->bits == 8) return row[index];
  if (p->bits == 16) return ((const uint16_t *)row)[index] >> 8;
  uint32_t value = nl_packed_sample(row, index, p->bits);
  if (p->bits > 8) return value >> (p->bits - 8);
  return p->palette[0] ? value : value * 255 / ((1U << p->bits) - 1);
}

static nl_status read_block(page *p, uint8_t *samples, uint8_t *data, int64_t top, int64_t left, int plane,
                            nl_error *err) {
  const block *b = &p->block;
  TIFF *tiff = p->source.tiff;
  int64_t height = nl_min(b->height, p->height - top), width = nl_min(b->width, p->width - left);
  int64_t bytes = b->height * b->row_bytes, used = p->colours + p->alpha;
  int64_t got = TIFFIsTiled(tiff) ? TIFFReadEncodedTile(tiff, TIFFComputeTile(tiff, left, top, 0, plane), data, bytes)
                                  : TIFFReadEncodedStrip(tiff, TIFFComputeStrip(tiff, top, plane), data, bytes);
  NL_TRY(nl_tiff_check(&p->source, got >= height * b->row_bytes, err));
  for (int64_t y = 0; y < height; y++) {
    uint8_t *to = samples + ((top + y) * p->width + left) * used + plane;
    for (int64_t s = 0; s < nl_min(b->samples, used); s++)
      for (int64_t x = 0; x < width; x++) to[x * used + s] = sample_at(p, data + y * b->row_bytes, x * b->samples + s);
  }
  return NL_OK;
}

/* Interleaves the colour and alpha samples of every pixel. */
static nl_status read_samples(page *p, uint8_t *samples, nl_error *err) {
  block b = p->block;
  uint8_t *data = calloc(b.height, b.row_bytes); /* a decoder may leave a part unwritten, and this touches none */
  nl_status status = data ? NL_OK : nl_fail(err, NL_NO_MEMORY, "out of memory");
  for (int plane = 0; plane < (p->planar ? p->colours + p->alpha : 1); plane++)
    for (int64_t top = 0; status == NL_OK && top < p->height; top += b.height)
      for (int64_t left = 0; status == NL_OK && left < p->width; left += b.width)
        status = read_block(p, samples, data, top, left, plane, err);
  free(data);
  return status;
}

static uint8_t colour_of(const page *p, const uint8_t *samples, int channel) {
  if (p->palette[0]) return p->palette[channel][samples[0]] >> p->palette_shift;
  if (p->photometric == PHOTOMETRIC_SEPARATED) return nl_light_from_ink(samples[channel], samples[3]);
  int value = samples[channel];
  if (p->premultiplied) value = samples[p->colours] ? (int)nl_min(value * 255 / samples[p->colours], 255) : 0;
  return p->photometric == PHOTOMETRIC_MINISWHITE ? 255 - value : value;
}

static nl_status read_own_colours(page *p, uint8_t *pixels, nl_error *err) {
  int used = p->colours + p->alpha;
  uint8_t *samples = nl_alloc(p->height * p->width * used);
  if (!samples) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  nl_status status = read_samples(p, samples, err);
  for (int64_t i = 0; status == NL_OK && i < p->height * p->width; i++) {
    for (int c = 0; c < p->channels - p->alpha; c++) *pixels++ = colour_of(p, samples + i * used, c);
    if (p->alpha) *pixels++ = samples[i * used + p->colours];
  }
  nl_free(samples);
  return status;
}

static nl_status read_pixels(page *p, uint8_t *pixels, nl_error *err) {
  int planes = p->planar ? p->colours + p->alpha : 1, stored = p->planar ? p->stored : 1;
  NL_TRY(nl_tiff_check_blocks(&p->source, planes, stored, err));
  NL_TRY(needs_libtiffs_colours(p) ? read_libtiffs_colours(p, pixels, err) : read_own_colours(p, pixels, err));
  return nl_tiff_recheck_jpegs(&p->source, planes, stored, err);
}

static nl_status read_file(nl_image_header *header, const nl_canvas *canvas, nl_bytes file, nl_error *err) {
  page p = {0};
  NL_TRY(nl_tiff_open(&p.source, file, err));
  nl_status status = describe(&p, err);
  if (status == NL_OK && canvas) status = read_pixels(&p, canvas->pixels, err);
  if (header)
    *header = (nl_image_header){&nl_tiff, p.height, p.width, p.channels, nl_tiff_short(&p.source, TIFFTAG_ORIENTATION)};
  TIFFClose(p.source.tiff);
  return status;
}

const nl_codec nl_tiff = {.read = read_file, .pixels_per_byte = 8 * NL_DEFLATE_RATIO};
