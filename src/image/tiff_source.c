#include "image/tiff_source.h"

#include "base/arith.h"
#include <errno.h>
#include <stdio.h>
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
  (void)tiff, (void)module;
  nl_tiff_source *s = handle;
  s->starved |= errno == ENOMEM; /* libtiff has dozens of ways to say so */
  if (s->damaged) return 1;
  s->damaged = true;
  vsnprintf(s->damage.text, sizeof s->damage.text, format, arguments);
  s->damage.text[strcspn(s->damage.text, "\r\n")] = '\0';
  return 1;
}

/* Several decoders only warn when they make up pixels or leave them out. */
static int sift_warning(TIFF *tiff, void *handle, const char *module, const char *format, va_list arguments) {
  static const char *const damage[] = {"premature", "Line length mismatch", "Corrupt JPEG data: bad", "Only decoded",
                                       "to avoid buffer overrun"};
  nl_error warning;
  va_list copy;
  va_copy(copy, arguments);
  vsnprintf(warning.text, sizeof warning.text, format, copy);
  va_end(copy);
  bool is_damage = strstr(warning.text, "Improper JPEG strip/tile size") && !TIFFIsTiled(tiff);
  for (int i = 0; i < NL_COUNT_OF(damage); i++) is_damage |= strcasestr(warning.text, damage[i]) != NULL;
  return is_damage ? keep_error(tiff, handle, module, format, arguments) : 1;
}

nl_status nl_tiff_check(const nl_tiff_source *source, bool succeeded, nl_error *err) {
  if (source->truncated) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  if (source->starved) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  if (source->damaged) return nl_fail(err, NL_BAD_FILE, "libtiff reports: %s", source->damage.text);
  return succeeded ? NL_OK : nl_fail(err, NL_BAD_FILE, "the TIFF data is damaged");
}

nl_status nl_tiff_open(nl_tiff_source *source, nl_bytes file, nl_error *err) {
  *source = (nl_tiff_source){.file = file, .most_bytes = NL_MAX_TILE_BYTES + NL_DEFLATE_RATIO * (int64_t)file.size};
  TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
  if (!options) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  TIFFOpenOptionsSetErrorHandlerExtR(options, keep_error, source);
  TIFFOpenOptionsSetWarningHandlerExtR(options, sift_warning, source);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options, source->most_bytes);
  errno = 0;
  source->tiff = TIFFClientOpenExt("TIFF", "rm", source, read_bytes, write_nothing, seek, close_nothing, size_of, NULL,
                                   NULL, options);
  TIFFOpenOptionsFree(options);
  source->starved |= errno == ENOMEM;        /* even if it went on without some tag */
  if (source->tiff) source->damaged = false; /* it was a tag that the pixels can do without */
  nl_status status = nl_tiff_check(source, source->tiff != NULL, err);
  if (status != NL_OK && source->tiff) TIFFClose(source->tiff);
  return status;
}
