/* WebP through libwebp. Its animation decoder reads stills too, and places a first frame on the canvas. */
#include "image/format.h"
#include <string.h>
#include <webp/demux.h>

#define DAMAGED "the WebP data is damaged"

static nl_status describe(nl_image_header *header, const WebPData *data, nl_error *err) {
  enum { RIFF_HEADER = 8 };
  if (nl_read_number(data->bytes + 4, 4, false) > data->size - RIFF_HEADER)
    return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  WebPBitstreamFeatures features;
  WebPDemuxer *chunks = WebPGetFeatures(data->bytes, data->size, &features) == VP8_STATUS_OK ? WebPDemux(data) : NULL;
  if (!chunks) return nl_fail(err, NL_BAD_FILE, DAMAGED);
  *header = (nl_image_header){&nl_webp, WebPDemuxGetI(chunks, WEBP_FF_CANVAS_HEIGHT),
                              WebPDemuxGetI(chunks, WEBP_FF_CANVAS_WIDTH), features.has_alpha ? 4 : 3, NL_UPRIGHT};
  WebPChunkIterator exif;
  if (WebPDemuxGetChunk(chunks, "EXIF", 1, &exif)) {
    header->orientation = nl_exif_orientation(exif.chunk.bytes, exif.chunk.size);
    WebPDemuxReleaseChunkIterator(&exif);
  }
  WebPDemuxDelete(chunks);
  return NL_OK;
}

static nl_status read_pixels(uint8_t *pixels, const WebPData *data, nl_error *err) {
  nl_image_header header;
  NL_TRY(describe(&header, data, err));
  WebPAnimDecoder *decoder = WebPAnimDecoderNew(data, NULL);
  uint8_t *rgba = NULL;
  int timestamp = 0;
  bool ok = decoder && WebPAnimDecoderGetNext(decoder, &rgba, &timestamp);
  for (int64_t i = 0; ok && i < header.height * header.width; i++, pixels += header.channels) {
    memcpy(pixels, rgba + 4 * i, 3);
    if (header.channels == 4) pixels[3] = rgba[4 * i + 3];
  }
  WebPAnimDecoderDelete(decoder);
  return ok ? NL_OK : nl_fail(err, NL_BAD_FILE, DAMAGED);
}

static nl_status read_file(nl_image_header *header, const nl_canvas *canvas, nl_bytes file, nl_error *err) {
  WebPData data = {file.data, file.size};
  return canvas ? read_pixels(canvas->pixels, &data, err) : describe(header, &data, err);
}

const nl_codec nl_webp = {.read = read_file};
