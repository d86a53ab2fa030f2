/* Windows and OS/2 bitmaps: palettes of 1 to 8 bits, plain or in runs, and colours of 16 to 32 bits under any masks. */
#include "base/arith.h"
#include "image/format.h"
#include <string.h>

enum { FILE_HEADER = 14, CORE_HEADER = 12, INFO_HEADER = 40, ALPHA_HEADER = 56, OS2_HEADER = 64 };
enum { PLAIN, RLE8, RLE4, BITFIELDS, ALPHA_BITFIELDS = 6 };

typedef struct {
  nl_bytes file;
  int64_t height, width;
  bool top_down;
  int bits, channels;
  uint32_t compression;
  size_t header_end, pixels_start;
  uint32_t mask[4];        /* red, green, blue, alpha */
  uint8_t palette[256][3]; /* black beyond the file's entries */
} bitmap;

static uint32_t field(const bitmap *b, size_t offset, int bytes) {
  return nl_read_number(b->file.data + offset, bytes, false);
}

static bool is_in_runs(const bitmap *b) { return b->compression == RLE8 || b->compression == RLE4; }

static nl_status check_coding(const bitmap *b, nl_error *err) {
  bool indexed = b->bits == 1 || b->bits == 2 || b->bits == 4 || b->bits == 8;
  bool direct = b->bits == 16 || b->bits == 24 || b->bits == 32;
  bool masked = b->compression == BITFIELDS || b->compression == ALPHA_BITFIELDS;
  if (b->compression == PLAIN && (indexed || direct)) return NL_OK;
  if (masked ? direct : is_in_runs(b) && b->bits == (b->compression == RLE8 ? 8 : 4)) return NL_OK;
  return nl_fail(err, NL_BAD_FILE, "a BMP of %d bits with compression %u is not supported", b->bits, b->compression);
}

static nl_status read_masks(bitmap *b, nl_error *err) {
  static const uint32_t of_16[] = {0x7C00, 0x3E0, 0x1F}, of_24[] = {0xFF0000, 0xFF00, 0xFF};
  if (b->compression != PLAIN) {
    bool alpha = b->compression == ALPHA_BITFIELDS ||
                 (b->header_end >= FILE_HEADER + ALPHA_HEADER && b->header_end != FILE_HEADER + OS2_HEADER);
    size_t start = FILE_HEADER + INFO_HEADER, count = alpha ? 4 : 3;
    b->header_end = nl_max(b->header_end, start + 4 * count);
    if (b->header_end > b->file.size) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
    for (size_t c = 0; c < count; c++) b->mask[c] = field(b, start + 4 * c, 4);
  }
  if (!(b->mask[0] | b->mask[1] | b->mask[2])) memcpy(b->mask, b->bits == 16 ? of_16 : of_24, sizeof of_16);
  b->channels = b->mask[3] ? 4 : 3;
  return NL_OK;
}

/* A palette of greys is how this format stores a grey image. */
static nl_status read_palette(bitmap *b, size_t colours, size_t entry_bytes, nl_error *err) {
  size_t start = b->header_end;
  if (colours == 0) colours = (size_t)1 << b->bits;
  if (b->pixels_start > start) colours = nl_min(colours, (b->pixels_start - start) / entry_bytes);
  b->header_end += colours * entry_bytes;
  if (b->header_end > b->file.size) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  b->channels = 1;
  for (int64_t i = 0; i < nl_min(colours, NL_COUNT_OF(b->palette)); i++) {
    const uint8_t *bgr = b->file.data + start + i * entry_bytes;
    for (int c = 0; c < 3; c++) b->palette[i][c] = bgr[2 - c];
    if (bgr[0] != bgr[1] || bgr[0] != bgr[2]) b->channels = 3;
  }
  return NL_OK;
}

static nl_status read_headers(bitmap *b, nl_error *err) {
  if (b->file.size < FILE_HEADER + CORE_HEADER) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  size_t size = field(b, FILE_HEADER, 4);
  bool core = size == CORE_HEADER;
  if (!core && (size < INFO_HEADER || size > UINT8_MAX))
    return nl_fail(err, NL_BAD_FILE, "a BMP header of %zu bytes is not supported", size);
  b->header_end = FILE_HEADER + size;
  if (b->header_end > b->file.size) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);

  b->pixels_start = field(b, 10, 4);
  b->width = (int32_t)field(b, 18, core ? 2 : 4);
  b->height = (int32_t)(core ? field(b, 20, 2) : field(b, 22, 4));
  b->top_down = b->height < 0;
  if (b->top_down) b->height = -b->height;
  b->bits = (int)field(b, core ? 24 : 28, 2);
  b->compression = core ? PLAIN : field(b, 30, 4);
  NL_TRY(check_coding(b, err));
  NL_TRY(b->bits > 8 ? read_masks(b, err) : read_palette(b, core ? 0 : field(b, 46, 4), core ? 3 : 4, err));
  b->pixels_start = nl_max(b->pixels_start, b->header_end); /* some writers leave it 0, or forget the palette */
  return b->pixels_start > b->file.size ? nl_fail(err, NL_BAD_FILE, NL_TRUNCATED) : NL_OK;
}

/* Rows count in the file's order. */
static uint8_t *pixel_at(const bitmap *b, uint8_t *pixels, int64_t y, int64_t x) {
  return pixels + ((b->top_down ? y : b->height - 1 - y) * b->width + x) * b->channels;
}

/* Runs may reach past the edge, into the padding. `pixels` is NULL while they are only being checked. */
static void paint(const bitmap *b, uint8_t *pixels, int64_t y, int64_t x, uint32_t index) {
  if (!pixels || y >= b->height || x >= b->width) return;
  for (int c = 0; c < b->channels; c++) pixel_at(b, pixels, y, x)[c] = b->palette[index][c];
}

static void unmask_channel(const bitmap *b, uint8_t *to, const uint8_t *row, uint32_t mask) {
  int bytes = b->bits / 8, shift = mask ? __builtin_ctz(mask) : 0;
  uint64_t most = mask ? mask >> shift : 1;
  for (int64_t x = 0; x < b->width; x++) {
    uint64_t value = (nl_read_number(row + x * bytes, bytes, false) & mask) >> shift;
    to[x * b->channels] = most == 255 ? value : value * 255 / most;
  }
}

static nl_status read_rows(const bitmap *b, uint8_t *pixels, nl_error *err) {
  int64_t row_bytes = nl_ceil_div(b->width * b->bits, 8), stride = nl_round_up(row_bytes, 4);
  if ((b->height - 1) * stride + row_bytes > (int64_t)(b->file.size - b->pixels_start))
    return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  for (int64_t y = 0; y < b->height; y++) {
    const uint8_t *row = b->file.data + b->pixels_start + y * stride;
    if (b->bits > 8)
      for (int c = 0; c < b->channels; c++) unmask_channel(b, pixel_at(b, pixels, y, 0) + c, row, b->mask[c]);
    else
      for (int64_t x = 0; x < b->width; x++) paint(b, pixels, y, x, nl_packed_sample(row, x, b->bits));
  }
  return NL_OK;
}

static nl_status follow_runs(const bitmap *b, uint8_t *pixels, nl_error *err) {
  enum { END_OF_ROW, END_OF_IMAGE, MOVE };
  const uint8_t *at = b->file.data + b->pixels_start, *end = b->file.data + b->file.size;
  int64_t y = 0, x = 0;
  while (end - at >= 2) {
    int count = at[0], code = at[1];
    int64_t operand_bytes = count > 0 || code < MOVE ? 0 : code == MOVE ? 2 : 2 * nl_ceil_div(code * b->bits, 16);
    if (end - at < 2 + operand_bytes) break;
    if (count > 0) {
      for (int i = 0; i < count; i++) paint(b, pixels, y, x++, nl_packed_sample(at + 1, i % (8 / b->bits), b->bits));
    } else if (code == END_OF_ROW) {
      x = 0;
      y++;
    } else if (code == END_OF_IMAGE) {
      return NL_OK;
    } else if (code == MOVE) {
      x += at[2];
      y += at[3];
    } else {
      for (int i = 0; i < code; i++) paint(b, pixels, y, x++, nl_packed_sample(at + 2, i, b->bits));
    }
    at += 2 + operand_bytes;
  }
  bool complete = y >= b->height || (y == b->height - 1 && x >= b->width);
  return complete ? NL_OK : nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
}

/* Pixels that the runs skip take the palette's first colour. A truncated file touches none. */
static nl_status read_runs(const bitmap *b, uint8_t *pixels, nl_error *err) {
  NL_TRY(follow_runs(b, NULL, err));
  for (int64_t i = 0; i < b->height * b->width; i++) memcpy(pixels + i * b->channels, b->palette[0], b->channels);
  return follow_runs(b, pixels, err);
}

static nl_status read_file(nl_image_header *header, const nl_canvas *canvas, nl_bytes file, nl_error *err) {
  bitmap b = {.file = file};
  NL_TRY(read_headers(&b, err));
  if (canvas) return (is_in_runs(&b) ? read_runs : read_rows)(&b, canvas->pixels, err);
  *header = (nl_image_header){&nl_bmp, b.height, b.width, b.channels, NL_UPRIGHT};
  return NL_OK;
}

const nl_codec nl_bmp = {.read = read_file, .pixels_per_byte = 128};
