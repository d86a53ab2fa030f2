/* PNG through libpng. Gamma and colour profiles are ignored, as in Pillow. */
#include "image/format.h"
#include <png.h>
#include <string.h>

static void fail(png_structp png, const char *text) {
  nl_error_set(png_get_error_ptr(png), "%s", text);
  png_longjmp(png, 1);
}

/* libpng only warns of a wrong checksum in a chunk that is not critical. It does the same for any fault that it meets
 * after the last row, although the pixels' checksum is then wrong or never reached. */
static void fail_on_damage(png_structp png, const char *text) {
  bool is_surplus = strcmp(text, "IDAT: Too much image data") == 0 || strcmp(text, "IDAT: Extra compressed data") == 0;
  if (strcmp(text, "tRNS: CRC error") == 0 || strcmp(text, "eXIf: CRC error") == 0 ||
      (strncmp(text, "IDAT", 4) == 0 && !is_surplus))
    fail(png, text);
}

/* libpng and zlib have several words for it. */
static nl_status status_of(nl_error *err, nl_status usual) {
  return strcasestr(err->text, "memory") ? nl_fail(err, NL_NO_MEMORY, "out of memory") : usual;
}

static void take_bytes(png_structp png, png_bytep to, size_t count) {
  nl_bytes *rest = png_get_io_ptr(png);
  if (count > rest->size) png_error(png, NL_TRUNCATED);
  memcpy(to, rest->data, count);
  rest->data += count;
  rest->size -= count;
}

/* The chunk may follow the pixels, where libpng finds it only by decoding them. */
static nl_orientation find_orientation(nl_bytes file) {
  enum { SIGNATURE = 8, BEFORE_DATA = 8, AROUND_DATA = 12 };
  for (size_t at = SIGNATURE, length = 0; at + AROUND_DATA <= file.size; at += AROUND_DATA + length) {
    const uint8_t *chunk = file.data + at;
    length = nl_read_number(chunk, 4, true);
    if (length > file.size - at - AROUND_DATA || memcmp(chunk + 4, "IEND", 4) == 0) break;
    if (memcmp(chunk + 4, "eXIf", 4) == 0) return nl_exif_orientation(chunk + BEFORE_DATA, length);
  }
  return NL_UPRIGHT;
}

static void describe(png_structp png, png_infop info, nl_image_header *header) {
  header->height = png_get_image_height(png, info);
  header->width = png_get_image_width(png, info);
  header->channels = png_get_channels(png, info);
}

static void read_pixels(png_structp png, png_infop info, int passes, uint8_t *pixels) {
  for (int pass = 0; pass < passes; pass++)
    for (int64_t y = 0; y < png_get_image_height(png, info); y++)
      png_read_row(png, pixels + y * png_get_rowbytes(png, info), NULL);
  png_read_end(png, NULL);
}

static nl_status read_guarded(png_structp png, png_infop info, nl_image_header *header, const nl_canvas *canvas,
                              nl_bytes file) {
  nl_error *err = png_get_error_ptr(png);
  if (setjmp(png_jmpbuf(png))) return status_of(err, NL_BAD_FILE);
  /* Otherwise libpng allocates whatever length a chunk of text claims, and unpacks gigabytes of them. */
  png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
  png_set_chunk_malloc_max(png, 0); /* or a chunk of over 8 MB is a fault, though none is ever held whole */
  png_set_option(png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON); /* some writers name too small a window */
  png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);     /* so that ours speak, before a row is allocated */
  png_read_info(png, info);
  NL_TRY(nl_check_size(png_get_image_height(png, info), png_get_image_width(png, info), &nl_png, file, err));
  png_set_expand(png);
  png_set_strip_16(png);
  int passes = png_set_interlace_handling(png);
  png_read_update_info(png, info);
  if (header) describe(png, info, header);
  if (canvas) read_pixels(png, info, passes, canvas->pixels);
  return NL_OK;
}

static nl_status read_file(nl_image_header *header, const nl_canvas *canvas, nl_bytes file, nl_error *err) {
  if (header) header->orientation = find_orientation(file);
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, fail, fail_on_damage);
  png_infop info = png_create_info_struct(png);
  nl_bytes rest = file;
  png_set_read_fn(png, &rest, take_bytes);
  nl_status status = info ? read_guarded(png, info, header, canvas, file) : nl_fail(err, NL_NO_MEMORY, "out of memory");
  png_destroy_read_struct(&png, &info, NULL);
  return status;
}

static nl_status write_file(nl_bytes *file, const nl_image_header *header, uint8_t *pixels, int quality,
                            nl_error *err) {
  static const png_uint_32 formats[] = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB, PNG_FORMAT_RGBA};
  (void)quality;
  long long width = header->width, height = header->height;
  if (width > PNG_USER_WIDTH_MAX || height > PNG_USER_HEIGHT_MAX || width * height * header->channels > UINT32_MAX)
    return nl_fail(err, NL_INVALID, "%lldx%lld is over libpng's limit of %d pixels on a side, or of 4 GiB", width,
                   height, PNG_USER_WIDTH_MAX);
  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = header->width,
                   .height = header->height,
                   .format = formats[header->channels - 1]};
  if (png_image_write_to_memory(&png, file->data, &file->size, false, pixels, 0, NULL)) return NL_OK;
  nl_error_set(err, "%s", png.message);
  return status_of(err, NL_INVALID);
}

const nl_codec nl_png = {read_file, write_file, .pixels_per_byte = 8 * NL_DEFLATE_RATIO};
