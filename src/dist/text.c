#include "dist/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MOST_RANGES = 12 };

uint64_t nl_hash_text(uint64_t hash, const char *text) { /* FNV-1a */
  for (hash ^= 0xcbf29ce484222325; *text; text++) hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
  return hash;
}

void nl_append(nl_error *message, const char *format, ...) {
  size_t length = strlen(message->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message->text + length, sizeof message->text - length, format, arguments);
  va_end(arguments);
}

int nl_append_ranks(nl_error *message, const bool *chosen, int size) {
  int count = 0;
  for (int rank = 0; rank < size; rank++) count += chosen[rank];
  nl_append(message, count == 1 ? "rank" : "ranks");
  for (int rank = 0, ranges = 0; rank < size; rank++) {
    if (!chosen[rank]) continue;
    if (ranges == MOST_RANGES) {
      nl_append(message, " and others");
      break;
    }
    int first = rank;
    while (rank + 1 < size && chosen[rank + 1]) rank++;
    nl_append(message, "%s %d", ranges++ ? "," : "", first);
    if (rank > first) nl_append(message, "-%d", rank);
  }
  return count;
}
