/* PNG through libpng. Gamma and colour profiles are ignored, as in Pillow. */
#include "image/codec.h"
#include <png.h>
#include <string.h>

static void fail(png_structp png, const char *text) {
  nl_error_set(png_get_error_ptr(png), "%s", text);
  png_longjmp(png, 1);
}

/* libpng's warnings concern chunks that hold no pixels. */
static void ignore(png_structp png, const char *text) {
  (void)png;
  (void)text;
}

static void take_bytes(png_structp png, png_bytep to, size_t count) {
  nl_bytes *rest = png_get_io_ptr(png);
  if (count > rest->size) png_error(png, "the file is truncated");
  memcpy(to, rest->data, count);
  rest->data += count;
  rest->size -= count;
}

static void describe(png_structp png, png_infop info, nl_image_header *header) {
  header->height = png_get_image_height(png, info);
  header->width = png_get_image_width(png, info);
  header->channels = png_get_channels(png, info);
  png_bytep exif = NULL;
  png_uint_32 size = 0;
  if (png_get_eXIf_1(png, info, &size, &exif)) header->orientation = nl_exif_orientation(exif, size);
}

static void read_pixels(png_structp png, png_infop info, int passes, uint8_t *pixels) {
  for (int pass = 0; pass < passes; pass++)
    for (int64_t y = 0; y < png_get_image_height(png, info); y++)
      png_read_row(png, pixels + y * png_get_rowbytes(png, info), NULL);
  png_read_end(png, NULL);
}

/* Fills `header` or `pixels`, whichever is given. */
static nl_status read_guarded(png_structp png, png_infop info, nl_image_header *header, uint8_t *pixels) {
  if (setjmp(png_jmpbuf(png))) return NL_BAD_FILE;
  png_read_info(png, info);
  png_set_expand(png);
  png_set_strip_16(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  if (header) describe(png, info, header);
  if (pixels) read_pixels(png, info, passes, pixels);
  return NL_OK;
}

static nl_status read_file(nl_image_header *header, uint8_t *pixels, nl_bytes file, nl_error *err) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, fail, ignore);
  png_infop info = png_create_info_struct(png);
  png_set_read_fn(png, &file, take_bytes);
  nl_status status = info ? read_guarded(png, info, header, pixels) : nl_fail(err, NL_NO_MEMORY, "out of memory");
  png_destroy_read_struct(&png, &info, NULL);
  return status;
}

static nl_status read_header(nl_image_header *header, nl_bytes file, nl_error *err) {
  return read_file(header, NULL, file, err);
}

static nl_status decode(uint8_t *pixels, nl_bytes file, nl_error *err) { return read_file(NULL, pixels, file, err); }

static nl_status encode(nl_bytes *file, const nl_image_header *header, uint8_t *pixels, int quality, nl_error *err) {
  static const png_uint_32 formats[] = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB, PNG_FORMAT_RGBA};
  (void)quality;
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = header->width,
                   .height = header->height,
                   .format = formats[header->channels - 1]};
  if (png_image_write_to_memory(&png, file->data, &file->size, false, pixels, 0, NULL)) return NL_OK;
  return nl_fail(err, NL_INVALID, "%s", png.message);
}

const nl_codec nl_png = {"\x89PNG\r\n\x1A\n", read_header, decode, encode};
