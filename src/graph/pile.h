/* pile.h: memory for many small objects that are freed newest first, as nodes and steps are. */
#ifndef NL_PILE_H
#define NL_PILE_H
#include <stddef.h>

typedef struct {
  struct nl_pile_block *top;
} nl_pile; /* zeroed, it is empty */

void *nl_pile_take(nl_pile *pile, size_t bytes); /* uninitialised, or NULL */
/* Frees everything from `start` on, which is within or at the end of an object; or all, if it is NULL. */
void nl_pile_free_from(nl_pile *pile, const void *start);

#endif
