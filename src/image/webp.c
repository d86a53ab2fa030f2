/* WebP through libwebp: a still, or an animation's first frame. */
#include "image/format.h"
#include <errno.h>
#include <string.h>
#include <webp/demux.h>

#define DAMAGED "the WebP data is damaged"

/* The demuxer does not say why it fails, and the decoder blames the data for some failures to allocate. */
static nl_status explain_failure(nl_error *err) {
  return errno == ENOMEM ? nl_fail(err, NL_NO_MEMORY, "out of memory") : nl_fail(err, NL_BAD_FILE, DAMAGED);
}

static nl_image_header describe(const WebPDemuxer *chunks, bool has_alpha) {
  nl_image_header header = {&nl_webp, WebPDemuxGetI(chunks, WEBP_FF_CANVAS_HEIGHT),
                            WebPDemuxGetI(chunks, WEBP_FF_CANVAS_WIDTH), has_alpha ? 4 : 3, NL_UPRIGHT};
  WebPChunkIterator exif;
  if (WebPDemuxGetChunk(chunks, "EXIF", 1, &exif)) {
    header.orientation = nl_exif_orientation(exif.chunk.bytes, exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return header;
}

/* An animation's frame may cover only a part of the canvas. The rest is transparent black. */
static void clear_around(uint8_t *pixels, const nl_image_header *header, const WebPIterator *frame) {
  int64_t channels = header->channels, right = frame->x_offset + frame->width;
  for (int64_t y = 0; y < header->height; y++, pixels += header->width * channels) {
    bool crosses = y >= frame->y_offset && y < frame->y_offset + frame->height;
    memset(pixels, 0, (crosses ? frame->x_offset : right) * channels);
    memset(pixels + right * channels, 0, (header->width - right) * channels);
  }
}

/* libwebp's animation decoder would clear two canvases of its own before it looked at the data. */
static nl_status decode_frame(uint8_t *pixels, const nl_image_header *header, const WebPIterator *frame,
                              nl_error *err) {
  WebPDecoderConfig config;
  if (!WebPInitDecoderConfig(&config)) return nl_fail(err, NL_INVALID, "libwebp is of another version");
  int64_t stride = header->width * header->channels;
  int64_t first = frame->y_offset * stride + (int64_t)frame->x_offset * header->channels;
  config.output.colorspace = header->channels == 4 ? MODE_RGBA : MODE_RGB;
  config.output.is_external_memory = true;
  config.output.u.RGBA = (WebPRGBABuffer){pixels + first, (int)stride, header->height * stride - first};
  errno = 0;
  if (WebPDecode(frame->fragment.bytes, frame->fragment.size, &config) != VP8_STATUS_OK) return explain_failure(err);
  clear_around(pixels, header, frame);
  return NL_OK;
}

static nl_status read_pixels(uint8_t *pixels, const nl_image_header *header, const WebPDemuxer *chunks, nl_error *err) {
  WebPIterator frame;
  if (!WebPDemuxGetFrame(chunks, 1, &frame)) return nl_fail(err, NL_BAD_FILE, DAMAGED);
  nl_status status = decode_frame(pixels, header, &frame, err);
  WebPDemuxReleaseIterator(&frame);
  return status;
}

static nl_status read_file(nl_image_header *header, const nl_canvas *canvas, nl_bytes file, nl_error *err) {
  enum { RIFF_HEADER = 8 };
  if (nl_read_number(file.data + 4, 4, false) > file.size - RIFF_HEADER) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(file.data, file.size, &features) != VP8_STATUS_OK) return nl_fail(err, NL_BAD_FILE, DAMAGED);
  errno = 0;
  WebPDemuxer *chunks = WebPDemux(&(WebPData){file.data, file.size});
  if (!chunks) return explain_failure(err);
  nl_image_header found = describe(chunks, features.has_alpha);
  nl_status status = canvas ? read_pixels(canvas->pixels, &found, chunks, err) : NL_OK;
  if (header) *header = found;
  WebPDemuxDelete(chunks);
  return status;
}

/* A flat lossless image takes no bytes at all, so this is PNG's figure. */
const nl_codec nl_webp = {.read = read_file, .pixels_per_byte = 8 * NL_DEFLATE_RATIO};
