/* The EXIF tags that change the pixels. */
#include "image/format.h"
#include <string.h>

static const char LABEL[6] = "Exif\0";

bool nl_has_exif_label(const uint8_t *data, size_t size) {
  return size >= sizeof LABEL && memcmp(data, LABEL, sizeof LABEL) == 0;
}

uint32_t nl_exif_number(const uint8_t *exif, size_t size, uint32_t tag) {
  enum { CLASSIC = 42, BIG_TIFF = 43, LONG_TYPE = 4, LONG8_TYPE = 16 };
  if (size < 4 || (memcmp(exif, "II", 2) != 0 && memcmp(exif, "MM", 2) != 0)) return 0;
  bool big = exif[0] == 'M';
  uint32_t version = nl_read_number(exif + 2, 2, big);
  int word = version == BIG_TIFF ? 8 : 4, count_bytes = version == BIG_TIFF ? 8 : 2, entry_bytes = 4 + 2 * word;
  if ((version != CLASSIC && version != BIG_TIFF) || size < 2 * (size_t)word) return 0;
  uint64_t directory = nl_read_number(exif + word, word, big);
  if (directory > size - count_bytes) return 0;
  uint64_t entries = nl_read_number(exif + directory, count_bytes, big);
  const uint8_t *entry = exif + directory + count_bytes;
  for (; entries > 0 && exif + size - entry >= entry_bytes; entries--, entry += entry_bytes) {
    if (nl_read_number(entry, 2, big) != tag) continue;
    uint32_t type = nl_read_number(entry + 2, 2, big);
    return nl_read_number(entry + 4 + word, type == LONG8_TYPE ? word : type == LONG_TYPE ? 4 : 2, big);
  }
  return 0;
}

nl_orientation nl_exif_orientation(const uint8_t *exif, size_t size) {
  enum { ORIENTATION_TAG = 0x112 };
  size_t label = nl_has_exif_label(exif, size) ? sizeof LABEL : 0;
  uint32_t value = nl_exif_number(exif + label, size - label, ORIENTATION_TAG);
  return value >= NL_UPRIGHT && value <= NL_TURN_LEFT ? (nl_orientation)value : NL_UPRIGHT;
}
