/* text.h: pieces of the messages that ranks compare and print. */
#ifndef NL_DIST_TEXT_H
#define NL_DIST_TEXT_H
#include "base/status.h"
#include <stdbool.h>
#include <stdint.h>

/* Mixes `text` into `hash`, which may start as anything. */
uint64_t nl_hash_text(uint64_t hash, const char *text);

/* Adds to the end of a message, as far as it has room. */
void nl_append(nl_error *message, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* Adds "rank 1" or "ranks 0, 2-5", those of the `size` that are `chosen`, and returns how many they are. */
int nl_append_ranks(nl_error *message, const bool *chosen, int size);

#endif
