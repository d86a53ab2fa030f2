/* JPEG through libjpeg-turbo, with its default transform and upsampling, as Pillow has them. */
#include "image/codec.h"
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include <jpeglib.h> /* after stdio.h, and before jerror.h */

#include <jerror.h>

typedef struct {
  struct jpeg_error_mgr manager;
  jmp_buf escape;
  nl_error *err;
} guard;

static void fail(j_common_ptr jpeg) {
  guard *g = (guard *)jpeg->err;
  char text[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, text);
  nl_error_set(g->err, "%s", jpeg->err->msg_code == JWRN_JPEG_EOF ? "the file is truncated" : text);
  longjmp(g->escape, 1);
}

/* Oddities of the header that leave every pixel intact. */
static bool is_harmless(j_common_ptr jpeg) {
  int code = jpeg->err->msg_code;
  if (code == JWRN_EXTRANEOUS_DATA) return ((j_decompress_ptr)jpeg)->input_scan_number == 0;
  return code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
}

/* libjpeg only warns of damage, and invents the pixels that it lacks. */
static void fail_on_damage(j_common_ptr jpeg, int level) {
  if (level < 0 && !is_harmless(jpeg)) fail(jpeg);
}

static struct jpeg_error_mgr *start_guard(guard *g, nl_error *err) {
  jpeg_std_error(&g->manager);
  g->manager.error_exit = fail;
  g->manager.emit_message = fail_on_damage;
  g->err = err;
  return &g->manager;
}

static void describe(j_decompress_ptr jpeg, nl_image_header *header) {
  static const char exif[6] = "Exif\0";
  int components = jpeg->num_components;
  if (components != 1 && components != 3 && components != 4) ERREXIT(jpeg, JERR_CONVERSION_NOTIMPL);
  header->height = jpeg->image_height;
  header->width = jpeg->image_width;
  header->channels = components == 1 ? 1 : 3;
  for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
    if (marker->data_length < sizeof exif || memcmp(marker->data, exif, sizeof exif) != 0) continue;
    header->orientation = nl_exif_orientation(marker->data + sizeof exif, marker->data_length - sizeof exif);
    return;
  }
}

/* The inks are stored inverted, as Adobe's programs write them. */
static void cmyk_to_rgb(uint8_t *rgb, const uint8_t *inks, int64_t width) {
  for (int64_t i = 0; i < width; i++, rgb += 3, inks += 4)
    for (int c = 0; c < 3; c++) rgb[c] = inks[3] - ((255 - inks[c]) * inks[3] + 127) / 255;
}

static void read_pixels(j_decompress_ptr jpeg, uint8_t *pixels) {
  jpeg_start_decompress(jpeg);
  JSAMPARRAY inks = NULL;
  if (jpeg->out_color_space == JCS_CMYK)
    inks = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1);
  size_t row_bytes = (size_t)jpeg->output_width * (inks ? 3 : jpeg->output_components);
  for (JSAMPROW row = pixels; jpeg->output_scanline < jpeg->output_height; row += row_bytes) {
    jpeg_read_scanlines(jpeg, inks ? inks : &row, 1);
    if (inks) cmyk_to_rgb(row, inks[0], jpeg->output_width);
  }
  jpeg_finish_decompress(jpeg);
}

/* Fills `header` or `pixels`, whichever is given. */
static nl_status read_file(nl_image_header *header, uint8_t *pixels, nl_bytes file, nl_error *err) {
  guard g;
  struct jpeg_decompress_struct jpeg = {.err = start_guard(&g, err)};
  if (setjmp(g.escape)) {
    jpeg_destroy_decompress(&jpeg);
    return NL_BAD_FILE;
  }
  jpeg_create_decompress(&jpeg);
  jpeg_mem_src(&jpeg, file.data, file.size);
  if (header) jpeg_save_markers(&jpeg, JPEG_APP0 + 1, 0xFFFF);
  jpeg_read_header(&jpeg, TRUE);
  if (header) describe(&jpeg, header);
  if (pixels) read_pixels(&jpeg, pixels);
  jpeg_destroy_decompress(&jpeg);
  return NL_OK;
}

static nl_status read_header(nl_image_header *header, nl_bytes file, nl_error *err) {
  return read_file(header, NULL, file, err);
}

static nl_status decode(uint8_t *pixels, nl_bytes file, nl_error *err) { return read_file(NULL, pixels, file, err); }

static void do_nothing(j_compress_ptr jpeg) { (void)jpeg; }

static boolean overflow(j_compress_ptr jpeg) {
  ERREXIT(jpeg, JERR_BUFFER_SIZE);
  return FALSE;
}

static void write_pixels(j_compress_ptr jpeg, const nl_image_header *header, uint8_t *pixels, int quality) {
  jpeg->image_height = header->height;
  jpeg->image_width = header->width;
  jpeg->input_components = header->channels;
  jpeg->in_color_space = header->channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(jpeg);
  jpeg_set_quality(jpeg, quality, TRUE);
  jpeg_start_compress(jpeg, TRUE);
  for (int64_t y = 0; y < header->height; y++, pixels += header->width * header->channels)
    jpeg_write_scanlines(jpeg, &pixels, 1);
  jpeg_finish_compress(jpeg);
}

static nl_status encode(nl_bytes *file, const nl_image_header *header, uint8_t *pixels, int quality, nl_error *err) {
  if (header->channels != 1 && header->channels != 3)
    return nl_fail(err, NL_INVALID, "JPEG holds 1 or 3 channels, not %d", header->channels);
  guard g;
  struct jpeg_compress_struct jpeg = {.err = start_guard(&g, err)};
  struct jpeg_destination_mgr destination = {file->data, file->size, do_nothing, overflow, do_nothing};
  if (setjmp(g.escape)) {
    jpeg_destroy_compress(&jpeg);
    return NL_INVALID;
  }
  jpeg_create_compress(&jpeg);
  jpeg.dest = &destination;
  write_pixels(&jpeg, header, pixels, quality);
  jpeg_destroy_compress(&jpeg);
  file->size -= destination.free_in_buffer;
  return NL_OK;
}

const nl_codec nl_jpeg = {"\xFF\xD8\xFF", read_header, decode, encode};
