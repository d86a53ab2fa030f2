/* JPEG through libjpeg-turbo, with its default transform and upsampling, as Pillow has them. */
#include "base/arith.h"
#include "image/format.h"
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
  int code = jpeg->err->msg_code;
  char text[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, text);
  nl_error_set(g->err, "%s",
               code == JWRN_JPEG_EOF        ? NL_TRUNCATED
               : code == JERR_OUT_OF_MEMORY ? "out of memory"
                                            : text);
  longjmp(g->escape, 1);
}

static nl_status status_after(const guard *g, nl_status usual) {
  return g->manager.msg_code == JERR_OUT_OF_MEMORY ? NL_NO_MEMORY : usual;
}

/* Cameras leave a few bytes, or a run of zeros, before a marker. More left over from a scan means it was misread. */
static bool is_padding(j_decompress_ptr jpeg, int count) {
  static const uint8_t zeros[NL_JPEG_PADDING];
  return jpeg->input_scan_number == 0 || count <= (int)sizeof zeros ||
         memcmp(jpeg->src->next_input_byte - sizeof zeros, zeros, sizeof zeros) == 0;
}

/* Oddities that leave every pixel intact. */
static bool is_harmless(j_common_ptr jpeg) {
  int code = jpeg->err->msg_code;
  if (code == JWRN_EXTRANEOUS_DATA) return is_padding((j_decompress_ptr)jpeg, jpeg->err->msg_parm.i[0]);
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

enum { SOS = 0xDA, APP1 = JPEG_APP0 + 1 };

/* Finds the next marker that has data, as libjpeg would, and moves `rest` past it. 0 at the end of the image. */
static int next_segment(nl_bytes *rest, nl_bytes *segment) {
  uint8_t *at = rest->data, *end = at + rest->size;
  while (end - at >= 4 && (at = memchr(at, 0xFF, end - at - 3)) && *++at != JPEG_EOI) {
    if (*at <= 1 || *at == 0xFF || (*at >= JPEG_RST0 && *at < JPEG_EOI)) continue;
    *segment = (nl_bytes){at + 3, nl_min(nl_max(nl_read_number(at + 1, 2, true), 2) - 2, end - at - 3)};
    *rest = (nl_bytes){segment->data + segment->size, end - segment->data - segment->size};
    return *at;
  }
  return 0;
}

/* libjpeg could keep the markers, but in time that grows with the square of their number. */
static nl_orientation find_orientation(nl_bytes file) {
  nl_bytes segment;
  for (int marker; (marker = next_segment(&file, &segment)) != 0 && marker != SOS;)
    if (marker == APP1 && nl_has_exif_label(segment.data, segment.size))
      return nl_exif_orientation(segment.data, segment.size);
  return NL_UPRIGHT;
}

/* A scan of a few bytes can take a pass over the whole image. */
static nl_status check_scans(nl_bytes file, nl_error *err) {
  nl_bytes segment;
  for (int marker, scans = 0; (marker = next_segment(&file, &segment)) != 0;)
    if (marker == SOS && ++scans > NL_MAX_JPEG_SCANS)
      return nl_fail(err, NL_BAD_FILE, "it has more scans than the limit of %d", NL_MAX_JPEG_SCANS);
  return NL_OK;
}

static void describe(j_decompress_ptr jpeg, nl_image_header *header, nl_bytes file) {
  int components = jpeg->num_components;
  if (components != 1 && components != 3 && components != 4) ERREXIT(jpeg, JERR_CONVERSION_NOTIMPL);
  *header = (nl_image_header){&nl_jpeg, jpeg->image_height, jpeg->image_width, components == 1 ? 1 : 3,
                              find_orientation(file)};
}

/* The inks are stored inverted, as Adobe's programs write them. */
static void cmyk_to_rgb(uint8_t *rgb, const uint8_t *inks, int64_t width) {
  for (int64_t i = 0; i < width; i++, rgb += 3, inks += 4)
    for (int c = 0; c < 3; c++) rgb[c] = nl_light_from_ink(255 - inks[c], 255 - inks[3]);
}

/* Leaves out the rows above `wanted` and most columns beside it. Returns the first column that remains. */
static int64_t narrow_to(j_decompress_ptr jpeg, nl_region wanted) {
  enum { MARGIN = 8 }; /* upsampling takes the cut for the image's edge, which changes the pixels next to it */
  JDIMENSION left = nl_max(0, wanted.left - MARGIN);
  JDIMENSION width = nl_min(jpeg->output_width, wanted.left + wanted.width + MARGIN) - left;
  jpeg_crop_scanline(jpeg, &left, &width);
  jpeg_skip_scanlines(jpeg, wanted.top);
  return left;
}

static nl_status read_pixels(j_decompress_ptr jpeg, const nl_canvas *canvas, nl_bytes file, nl_error *err) {
  /* Only decoding to the end tells a truncated file from one with something appended. */
  bool ends_well = memcmp(file.data + file.size - 2, "\xFF\xD9", 2) == 0;
  bool in_part = ends_well && !jpeg_has_multiple_scans(jpeg);
  if (jpeg_has_multiple_scans(jpeg)) NL_TRY(check_scans(file, err));
  jpeg_start_decompress(jpeg);
  for (int c = 0; c < jpeg->num_components; c++) /* libjpeg leaves a colour that no scan gave as grey */
    if (!jpeg->comp_info[c].quant_table) return nl_fail(err, NL_BAD_FILE, "no scan holds its component %d", c + 1);
  int64_t left = in_part ? narrow_to(jpeg, canvas->wanted) : 0;
  int64_t bottom = in_part ? canvas->wanted.top + canvas->wanted.height : jpeg->output_height;
  JSAMPARRAY inks = NULL;
  if (jpeg->out_color_space == JCS_CMYK)
    inks = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1);
  for (int64_t y = jpeg->output_scanline; y < bottom; y++) {
    JSAMPROW row = canvas->pixels + (y * jpeg->image_width + left) * (inks ? 3 : jpeg->output_components);
    jpeg_read_scanlines(jpeg, inks ? inks : &row, 1);
    if (inks) cmyk_to_rgb(row, inks[0], jpeg->output_width);
  }
  if (bottom == jpeg->output_height) jpeg_finish_decompress(jpeg);
  return NL_OK;
}

static void create_reader(j_decompress_ptr jpeg) {
  jpeg_create_decompress(jpeg);
  jpeg->mem->max_memory_to_use = 0; /* past the limit in JPEGMEM, a sound file would seem damaged */
}

/* What changes after setjmp belongs to the caller: longjmp leaves this function's own variables undefined. */
static nl_status read_guarded(j_decompress_ptr jpeg, nl_image_header *header, const nl_canvas *canvas, nl_bytes file) {
  guard *g = (guard *)jpeg->err;
  if (setjmp(g->escape)) return status_after(g, NL_BAD_FILE);
  create_reader(jpeg);
  jpeg_mem_src(jpeg, file.data, file.size);
  jpeg_read_header(jpeg, TRUE);
  if (header) describe(jpeg, header, file);
  return canvas ? read_pixels(jpeg, canvas, file, g->err) : NL_OK;
}

static nl_status read_file(nl_image_header *header, const nl_canvas *canvas, nl_bytes file, nl_error *err) {
  guard g;
  struct jpeg_decompress_struct jpeg = {.err = start_guard(&g, err)};
  nl_status status = read_guarded(&jpeg, header, canvas, file);
  jpeg_destroy_decompress(&jpeg);
  return status;
}

static void discard_pixels(j_decompress_ptr jpeg) {
  jpeg->out_color_space = jpeg->jpeg_color_space;
  jpeg_start_decompress(jpeg);
  JDIMENSION samples = jpeg->output_components * jpeg->output_width;
  JSAMPARRAY row = jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, samples, 1);
  while (jpeg->output_scanline < jpeg->output_height) jpeg_read_scanlines(jpeg, row, 1);
  jpeg_finish_decompress(jpeg);
}

static nl_status check_guarded(j_decompress_ptr jpeg, nl_bytes tables, nl_bytes file) {
  if (setjmp(((guard *)jpeg->err)->escape)) return status_after((guard *)jpeg->err, NL_BAD_FILE);
  create_reader(jpeg);
  if (tables.size > 0) {
    jpeg_mem_src(jpeg, tables.data, tables.size);
    jpeg_read_header(jpeg, FALSE);
  }
  jpeg_mem_src(jpeg, file.data, file.size);
  jpeg_read_header(jpeg, TRUE);
  discard_pixels(jpeg);
  return NL_OK;
}

nl_status nl_jpeg_check(nl_bytes tables, nl_bytes file, nl_error *err) {
  guard g;
  struct jpeg_decompress_struct jpeg = {.err = start_guard(&g, err)};
  nl_status status = check_guarded(&jpeg, tables, file);
  jpeg_destroy_decompress(&jpeg);
  return status;
}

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

static nl_status write_guarded(j_compress_ptr jpeg, struct jpeg_destination_mgr *destination,
                               const nl_image_header *header, uint8_t *pixels, int quality) {
  guard *g = (guard *)jpeg->err;
  if (setjmp(g->escape)) return status_after(g, NL_INVALID);
  jpeg_create_compress(jpeg);
  jpeg->dest = destination;
  write_pixels(jpeg, header, pixels, quality);
  return NL_OK;
}

static nl_status write_file(nl_bytes *file, const nl_image_header *header, uint8_t *pixels, int quality,
                            nl_error *err) {
  if (header->channels != 1 && header->channels != 3)
    return nl_fail(err, NL_INVALID, "JPEG holds 1 or 3 channels, not %d", header->channels);
  guard g;
  struct jpeg_compress_struct jpeg = {.err = start_guard(&g, err)};
  struct jpeg_destination_mgr destination = {file->data, file->size, do_nothing, overflow, do_nothing};
  nl_status status = write_guarded(&jpeg, &destination, header, pixels, quality);
  jpeg_destroy_compress(&jpeg);
  file->size -= destination.free_in_buffer;
  return status;
}

/* A block of 64 pixels takes at least a bit, unless it is coded arithmetically. */
const nl_codec nl_jpeg = {read_file, write_file, .pixels_per_byte = 1024};
