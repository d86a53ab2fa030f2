/* PBM, PGM and PPM, as text (P1 to P3) or bytes (P4 to P6). Samples are scaled from the file's maximum to 255. */
#include "base/arith.h"
#include "image/format.h"
#include <math.h>

enum { MAX_DIGITS = 10 };

typedef struct {
  const uint8_t *at, *end;
  bool text, bilevel;
  bool ends_in_comment; /* its header does */
  int channels;
  int64_t height, width, maximum;
} reader;

static bool is_space(uint8_t byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }
static bool at_digit(const reader *r) { return r->at < r->end && *r->at >= '0' && *r->at <= '9'; }

static void skip_comment(reader *r) {
  if (r->at == r->end || *r->at != '#') return;
  while (r->at < r->end && *r->at != '\n' && *r->at != '\r') r->at++;
}

static nl_status read_number(reader *r, int64_t *number, int most_digits, nl_error *err) {
  for (skip_comment(r); r->at < r->end && is_space(*r->at); skip_comment(r)) r->at++;
  if (r->at == r->end) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  if (!at_digit(r)) return nl_fail(err, NL_BAD_FILE, "Netpbm needs a number where the file has byte %d", *r->at);
  *number = 0;
  for (int i = 0; i < most_digits && at_digit(r); i++) *number = *number * 10 + (*r->at++ - '0');
  if (most_digits > 1 && at_digit(r)) return nl_fail(err, NL_BAD_FILE, "a number has over %d digits", most_digits);
  return NL_OK;
}

static nl_status read_header(reader *r, nl_error *err) {
  int kind = r->at[1] - '1';
  r->at += 2;
  r->text = kind < 3;
  r->bilevel = kind % 3 == 0;
  r->channels = kind % 3 == 2 ? 3 : 1;
  r->maximum = 1;
  NL_TRY(read_number(r, &r->width, MAX_DIGITS, err));
  NL_TRY(read_number(r, &r->height, MAX_DIGITS, err));
  if (!r->bilevel) NL_TRY(read_number(r, &r->maximum, MAX_DIGITS, err));
  r->ends_in_comment = r->at < r->end && *r->at == '#';
  skip_comment(r);
  if (r->at == r->end) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  if (!is_space(*r->at++)) return nl_fail(err, NL_BAD_FILE, "the Netpbm header does not end in white space");
  if (r->maximum >= 1 && r->maximum <= UINT16_MAX) return NL_OK;
  return nl_fail(err, NL_BAD_FILE, "Netpbm's maximum must be 1 to 65535, not %lld", (long long)r->maximum);
}

/* In a bilevel file 1 is black. */
static uint8_t to_byte(const reader *r, int64_t sample) {
  if (r->bilevel) return sample ? 0 : 255;
  if (r->maximum == 255) return sample;
  return lrint((double)nl_min(sample, r->maximum) / (double)r->maximum * 255);
}

static nl_status read_text(reader *r, uint8_t *pixels, nl_error *err) {
  for (int64_t i = 0, sample = 0; i < r->height * r->width * r->channels; i++) {
    NL_TRY(read_number(r, &sample, r->bilevel ? 1 : MAX_DIGITS, err));
    if (sample > r->maximum)
      return nl_fail(err, NL_BAD_FILE, "the sample %lld is over the file's maximum of %lld", (long long)sample,
                     (long long)r->maximum);
    pixels[i] = to_byte(r, sample);
  }
  return NL_OK;
}

/* One blank ends the header, but some writers end it in CR LF, and the format's manual wants another blank after a
 * comment while its library does not. Only the file's length tells such a byte from the first pixel. */
static nl_status find_raster(reader *r, int64_t bytes, nl_error *err) {
  int64_t spare = r->end - r->at - bytes;
  if (spare < 0) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  bool crlf = spare > 0 && r->at[-1] == '\r' && r->at[0] == '\n';
  if (crlf && spare > 1)
    return nl_fail(err, NL_BAD_FILE, "its header ends in CR LF and it is too long, as if it was copied as text");
  if (crlf || (spare == 1 && r->ends_in_comment && is_space(*r->at))) r->at++;
  return NL_OK;
}

static nl_status read_bytes(reader *r, uint8_t *pixels, nl_error *err) {
  int bits = r->bilevel ? 1 : r->maximum > 255 ? 16 : 8;
  int64_t samples = r->width * r->channels, stride = nl_ceil_div(samples * bits, 8);
  NL_TRY(find_raster(r, r->height * stride, err));
  for (int64_t y = 0; y < r->height; y++) {
    const uint8_t *row = r->at + y * stride;
    for (int64_t i = 0; i < samples; i++) *pixels++ = to_byte(r, bits == 8 ? row[i] : nl_packed_sample(row, i, bits));
  }
  return NL_OK;
}

static nl_status read_file(nl_image_header *header, const nl_canvas *canvas, nl_bytes file, nl_error *err) {
  reader r = {.at = file.data, .end = file.data + file.size};
  NL_TRY(read_header(&r, err));
  if (canvas) return r.text ? read_text(&r, canvas->pixels, err) : read_bytes(&r, canvas->pixels, err);
  *header = (nl_image_header){&nl_netpbm, r.height, r.width, r.channels, NL_UPRIGHT};
  return NL_OK;
}

const nl_codec nl_netpbm = {.read = read_file, .pixels_per_byte = 8};
