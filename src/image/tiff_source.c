#include "image/tiff_source.h"

#include "base/arith.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static tmsize_t read_bytes(thandle_t handle, void *to, tmsize_t wanted) {
  nl_tiff_source *s = handle;
  tmsize_t count = s->position < s->file.size ? nl_min(wanted, s->file.size - s->position) : 0;
  if (count > 0) memcpy(to, s->file.data + s->position, count);
  s->position += count;
  s->truncated |= count < wanted;
  return count;
}

static tmsize_t write_nothing(thandle_t handle, void *from, tmsize_t count) {
  (void)handle, (void)from, (void)count;
  return 0;
}

static toff_t seek(thandle_t handle, toff_t offset, int whence) {
  nl_tiff_source *s = handle;
  return s->position = offset + (whence == SEEK_CUR ? s->position : whence == SEEK_END ? s->file.size : 0);
}

static int close_nothing(thandle_t handle) {
  (void)handle;
  return 0;
}

static toff_t size_of(thandle_t handle) { return ((nl_tiff_source *)handle)->file.size; }

/* Returning 1 keeps libtiff from also calling its global handler, which prints. */
static int keep_error(TIFF *tiff, void *handle, const char *module, const char *format, va_list arguments) {
  nl_tiff_source *s = handle;
  /* Its table of tags could not grow and is lost, yet libtiff would go on to search it. Leaving leaks a few KB. */
  if (!s->tiff && module && strcmp(module, "TIFFPredictorInit") == 0) {
    s->tiff = tiff;
    longjmp(s->escape, 1);
  }
  s->starved |= errno == ENOMEM; /* libtiff has dozens of ways to say so */
  if (s->damaged) return 1;
  s->damaged = true;
  vsnprintf(s->damage.text, sizeof s->damage.text, format, arguments);
  s->damage.text[strcspn(s->damage.text, "\r\n")] = '\0';
  return 1;
}

int nl_tiff_short(const nl_tiff_source *source, uint32_t tag) {
  uint16_t value = 0;
  TIFFGetFieldDefaulted(source->tiff, tag, &value);
  return value;
}

int64_t nl_tiff_long(const nl_tiff_source *source, uint32_t tag) {
  uint32_t value = 0;
  TIFFGetFieldDefaulted(source->tiff, tag, &value);
  return value;
}

static bool mentions(const char *text, const char *const *phrases) {
  while (*phrases && !strcasestr(text, *phrases)) phrases++;
  return *phrases != NULL;
}

/* A tile's JPEG may leave out what lies beyond the image. `size` is its own, as in "16x9". */
static bool covers_its_tile(const nl_tiff_source *s, const char *size) {
  if (!TIFFIsTiled(s->tiff)) return false;
  int64_t width = nl_tiff_long(s, TIFFTAG_IMAGEWIDTH), tile_width = nl_tiff_long(s, TIFFTAG_TILEWIDTH);
  int64_t height = nl_tiff_long(s, TIFFTAG_IMAGELENGTH), tile_height = nl_tiff_long(s, TIFFTAG_TILELENGTH);
  int64_t across = nl_ceil_div(width, tile_width), down = nl_ceil_div(height, tile_height);
  int64_t tile = TIFFCurrentTile(s->tiff), left = tile % across * tile_width, top = tile / across % down * tile_height;
  char *rest;
  return strtoll(size, &rest, 10) >= nl_min(tile_width, width - left) && *rest == 'x' &&
         strtoll(rest + 1, NULL, 10) >= nl_min(tile_height, height - top);
}

/* What follows `label` in `text`, or NULL. */
static const char *after(const char *text, const char *label) {
  const char *found = strstr(text, label);
  return found ? found + strlen(label) : NULL;
}

/* Several decoders only warn when they make up pixels or leave them out. */
static bool means_damage(const nl_tiff_source *s, const char *warning) {
  static const char *const phrases[] = {"premature",
                                        "Line length mismatch",
                                        "Corrupt JPEG data",
                                        "Only decoded",
                                        "to avoid buffer overrun",
                                        "Inconsistent progression",
                                        NULL};
  const char *size = after(warning, ", got "), *count = after(warning, "Corrupt JPEG data: ");
  if (strstr(warning, "Improper JPEG strip/tile size")) return !size || !covers_its_tile(s, size);
  if (count && strstr(count, "extraneous bytes")) /* old-style JPEG has gaps between its strips */
    return strtoll(count, NULL, 10) > NL_JPEG_PADDING && nl_tiff_short(s, TIFFTAG_COMPRESSION) != COMPRESSION_OJPEG;
  return mentions(warning, phrases);
}

static int sift_warning(TIFF *tiff, void *handle, const char *module, const char *format, va_list arguments) {
  /* libtiff drops a malformed tag and takes its default, which for these means other pixels. */
  static const char *const needed_tags[] = {"\"PhotometricInterpretation\"", "\"Predictor\"", "\"YCbCrSubsampling\"",
                                            NULL};
  nl_tiff_source *s = handle;
  nl_error warning;
  va_list copy;
  va_copy(copy, arguments);
  vsnprintf(warning.text, sizeof warning.text, format, copy);
  va_end(copy);
  s->odd_jpeg |= module && strcmp(module, "JPEGLib") == 0;
  if (s->tiff) return means_damage(s, warning.text) ? keep_error(tiff, handle, module, format, arguments) : 1;
  if (!mentions(warning.text, needed_tags)) return 1;
  s->lost_tag = true;
  s->damaged = false; /* so that this is the one reported */
  return keep_error(tiff, handle, module, format, arguments);
}

nl_status nl_tiff_check(const nl_tiff_source *source, bool succeeded, nl_error *err) {
  if (source->truncated) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  if (source->starved) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  if (source->damaged) return nl_fail(err, NL_BAD_FILE, "libtiff reports: %s", source->damage.text);
  return succeeded ? NL_OK : nl_fail(err, NL_BAD_FILE, "the TIFF data is damaged");
}

static void open_guarded(nl_tiff_source *s, TIFFOpenOptions *options) {
  if (setjmp(s->escape)) {
    s->starved = true;
    return;
  }
  s->tiff =
      TIFFClientOpenExt("TIFF", "rm", s, read_bytes, write_nothing, seek, close_nothing, size_of, NULL, NULL, options);
}

nl_status nl_tiff_open(nl_tiff_source *source, nl_bytes file, nl_error *err) {
  *source = (nl_tiff_source){.file = file, .most_bytes = NL_MAX_TILE_BYTES + NL_DEFLATE_RATIO * (int64_t)file.size};
  TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
  if (!options) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  TIFFOpenOptionsSetErrorHandlerExtR(options, keep_error, source);
  TIFFOpenOptionsSetWarningHandlerExtR(options, sift_warning, source);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options, source->most_bytes);
  errno = 0;
  open_guarded(source, options);
  TIFFOpenOptionsFree(options);
  source->starved |= errno == ENOMEM;                   /* even if it went on without some tag */
  if (source->tiff) source->damaged = source->lost_tag; /* the pixels can do without the other tags */
  nl_status status = nl_tiff_check(source, source->tiff != NULL, err);
  if (status != NL_OK && source->tiff) TIFFClose(source->tiff);
  return status;
}
