/* The one EXIF tag that changes the pixels. */
#include "base/arith.h"
#include "image/format.h"
#include <string.h>

static const char LABEL[6] = "Exif\0";

bool nl_has_exif_label(const uint8_t *data, size_t size) {
  return size >= sizeof LABEL && memcmp(data, LABEL, sizeof LABEL) == 0;
}

nl_orientation nl_exif_orientation(const uint8_t *exif, size_t size) {
  enum { TIFF_HEADER = 8, ENTRY = 12, ORIENTATION_TAG = 0x112, LONG_TYPE = 4 };
  if (nl_has_exif_label(exif, size)) {
    exif += sizeof LABEL;
    size -= sizeof LABEL;
  }
  if (size < TIFF_HEADER) return NL_UPRIGHT;
  bool big = memcmp(exif, "MM\0*", 4) == 0;
  size_t directory = nl_read_number(exif + 4, 4, big);
  if ((!big && memcmp(exif, "II*\0", 4) != 0) || directory > size - 2) return NL_UPRIGHT;
  size_t entries = nl_min(nl_read_number(exif + directory, 2, big), (int64_t)(size - directory - 2) / ENTRY);
  for (const uint8_t *entry = exif + directory + 2; entries > 0; entries--, entry += ENTRY) {
    if (nl_read_number(entry, 2, big) != ORIENTATION_TAG) continue;
    uint32_t value = nl_read_number(entry + 8, nl_read_number(entry + 2, 2, big) == LONG_TYPE ? 4 : 2, big);
    if (value >= NL_UPRIGHT && value <= NL_TURN_LEFT) return (nl_orientation)value;
  }
  return NL_UPRIGHT;
}
