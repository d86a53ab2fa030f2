#include "graph/pile.h"

#include "base/arith.h"
#include <stdint.h>
#include <stdlib.h>

/* Blocks double in size, so that an op outside `forward` pays for little and a model for few. */
enum { FIRST_BLOCK = 4 << 10, LARGEST_BLOCK = 32 << 10 };

typedef struct nl_pile_block {
  struct nl_pile_block *below;
  size_t used, room;
  _Alignas(max_align_t) char bytes[];
} block;

void *nl_pile_take(nl_pile *pile, size_t bytes) {
  block *top = pile->top;
  size_t start = top ? (top->used + _Alignof(max_align_t) - 1) & ~(_Alignof(max_align_t) - 1) : 0;
  if (!top || start + bytes > top->room) {
    size_t room = nl_max((int64_t)bytes, top ? nl_min(2 * (int64_t)top->room, LARGEST_BLOCK) : FIRST_BLOCK);
    top = malloc(sizeof *top + room);
    if (!top) return NULL;
    *top = (block){.below = pile->top, .room = room};
    pile->top = top;
    start = 0;
  }
  top->used = start + bytes;
  return top->bytes + start;
}

void nl_pile_free_from(nl_pile *pile, const void *start) {
  for (block *top; (top = pile->top); free(top)) {
    size_t offset = (uintptr_t)start - (uintptr_t)top->bytes;
    if (offset <= top->used) {
      top->used = offset;
      return;
    }
    pile->top = top->below;
  }
}
