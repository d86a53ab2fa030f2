/* Tells formats apart by their first bytes. */
#include "base/arith.h"
#include "image/codec.h"

#define READABLE "JPEG, PNG, BMP, Netpbm, TIFF or WebP"
#define BYTES(text) text, sizeof(text) - 1

static const struct {
  const char *start; /* '?' stands for any byte */
  size_t length;
  const nl_codec *codec;
  const char *refused; /* the name of a format that has no codec */
} SIGNATURES[] = {
    {BYTES("\xFF\xD8\xFF\xF7"), .refused = "JPEG-LS"},
    {BYTES("\xFF\xD8\xFF"), .codec = &nl_jpeg},
    {BYTES("\x89PNG\r\n\x1A\n"), .codec = &nl_png},
    {BYTES("BM"), .codec = &nl_bmp},
    {BYTES("P1"), .codec = &nl_netpbm},
    {BYTES("P2"), .codec = &nl_netpbm},
    {BYTES("P3"), .codec = &nl_netpbm},
    {BYTES("P4"), .codec = &nl_netpbm},
    {BYTES("P5"), .codec = &nl_netpbm},
    {BYTES("P6"), .codec = &nl_netpbm},
    {BYTES("II*\0"), .codec = &nl_tiff},
    {BYTES("MM\0*"), .codec = &nl_tiff},
    {BYTES("II+\0"), .codec = &nl_tiff},
    {BYTES("MM\0+"), .codec = &nl_tiff},
    {BYTES("RIFF????WEBP"), .codec = &nl_webp},
    {BYTES("GIF8?a"), .refused = "GIF"},
    {BYTES("????ftypavi"), .refused = "AVIF"},
    {BYTES("????ftyphe"), .refused = "HEIC"},
    {BYTES("????ftypm?f1"), .refused = "HEIF"},
    {BYTES("\0\0\0\x0CjP  "), .refused = "JPEG 2000"},
    {BYTES("\xFF\x4F\xFF\x51"), .refused = "JPEG 2000"},
    {BYTES("\0\0\0\x0CJXL "), .refused = "JPEG XL"},
    {BYTES("\xFF\x0A"), .refused = "JPEG XL"},
    {BYTES("II\xBC"), .refused = "JPEG XR"},
    {BYTES("P7\n"), .refused = "PAM"},
    {BYTES("PF\n"), .refused = "PFM"},
    {BYTES("Pf\n"), .refused = "PFM"},
    {BYTES("8BPS"), .refused = "Photoshop"},
    {BYTES("v/1\x01"), .refused = "OpenEXR"},
    {BYTES("qoif"), .refused = "QOI"},
    {BYTES("\0\0\1\0?\0"), .refused = "ICO"},
    {BYTES("%PDF"), .refused = "PDF"},
    {BYTES("<svg"), .refused = "SVG"},
};

static bool starts_with(nl_bytes file, const char *start, size_t length) {
  if (file.size < length) return false;
  for (size_t i = 0; i < length; i++)
    if (start[i] != '?' && (uint8_t)start[i] != file.data[i]) return false;
  return true;
}

nl_status nl_codec_of(const nl_codec **codec, nl_bytes file, nl_error *err) {
  if (file.size == 0) return nl_fail(err, NL_BAD_FILE, "the file is empty");
  for (int i = 0; i < NL_COUNT_OF(SIGNATURES); i++) {
    if (!starts_with(file, SIGNATURES[i].start, SIGNATURES[i].length)) continue;
    *codec = SIGNATURES[i].codec;
    if (*codec) return NL_OK;
    return nl_fail(err, NL_BAD_FILE, "%s files are not supported; convert it to " READABLE, SIGNATURES[i].refused);
  }
  return nl_fail(err, NL_BAD_FILE, "it is not a " READABLE " file");
}
