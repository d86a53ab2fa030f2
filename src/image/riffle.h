/* riffle.h: the byte shuffle that transposes and separates channels. With a constant count it becomes the
 * interleaving instructions that every vector unit has. */
#ifndef NL_RIFFLE_H
#define NL_RIFFLE_H
#include <stdint.h>

/* Interleaves the two halves of `count` bytes: byte i goes to 2i modulo count - 1. So k riffles transpose 2^k rows. */
static inline void nl_riffle(uint8_t *restrict to, const uint8_t *restrict from, int64_t count) {
  for (int64_t i = 0; i < count / 2; i++) {
    to[2 * i] = from[i];
    to[2 * i + 1] = from[count / 2 + i];
  }
}

#endif
