/* The EXIF tags that change the pixels. */
#include "base/arith.h"
#include "image/format.h"
#include <string.h>

static const char LABEL[6] = "Exif\0";

bool nl_has_exif_label(const uint8_t *data, size_t size) {
  return size >= sizeof LABEL && memcmp(data, LABEL, sizeof LABEL) == 0;
}

uint32_t nl_exif_number(const uint8_t *exif, size_t size, uint32_t tag) {
  enum { TIFF_HEADER = 8, ENTRY = 12, LONG_TYPE = 4 };
  if (size < TIFF_HEADER) return 0;
  bool big = memcmp(exif, "MM\0*", 4) == 0;
  size_t directory = nl_read_number(exif + 4, 4, big);
  if ((!big && memcmp(exif, "II*\0", 4) != 0) || directory > size - 2) return 0;
  size_t entries = nl_min(nl_read_number(exif + directory, 2, big), (int64_t)(size - directory - 2) / ENTRY);
  for (const uint8_t *entry = exif + directory + 2; entries > 0; entries--, entry += ENTRY)
    if (nl_read_number(entry, 2, big) == tag)
      return nl_read_number(entry + 8, nl_read_number(entry + 2, 2, big) == LONG_TYPE ? 4 : 2, big);
  return 0;
}

nl_orientation nl_exif_orientation(const uint8_t *exif, size_t size) {
  enum { ORIENTATION_TAG = 0x112 };
  size_t label = nl_has_exif_label(exif, size) ? sizeof LABEL : 0;
  uint32_t value = nl_exif_number(exif + label, size - label, ORIENTATION_TAG);
  return value >= NL_UPRIGHT && value <= NL_TURN_LEFT ? (nl_orientation)value : NL_UPRIGHT;
}
