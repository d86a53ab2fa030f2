/* shares.h: dealing out numbered tasks. Each taker has a run of them, and helps with the others' when its own is done.
 * So from one loop to the next a thread works on the same part of a map, which its own cache may still hold. */
#ifndef NL_SHARES_H
#define NL_SHARES_H
#include <stdatomic.h>
#include <stdint.h>

enum { NL_MOST_RUNS = 64 }; /* further takers share them */

typedef struct {
  int takers, count;
  struct {
    _Alignas(64) atomic_int_fast64_t next; /* on a cache line of its own */
    int64_t end;
  } runs[NL_MOST_RUNS];
} nl_shares;

static inline void nl_shares_deal(nl_shares *shares, int64_t tasks, int takers) {
  shares->takers = takers;
  shares->count = takers < NL_MOST_RUNS ? takers : NL_MOST_RUNS;
  int64_t each = tasks / shares->count, spare = tasks % shares->count, start = 0;
  for (int run = 0; run < shares->count; run++) {
    atomic_init(&shares->runs[run].next, start);
    shares->runs[run].end = start += each + (run < spare);
  }
}

/* A task, or -1 if none is left. `run` starts as the taker's number, and remembers where it has come to. */
static inline int64_t nl_shares_take(nl_shares *shares, int *run) {
  for (int tried = 0; tried < shares->count; tried++, ++*run) {
    *run %= shares->count;
    if (shares->runs[*run].next >= shares->runs[*run].end) continue;
    int64_t task = shares->runs[*run].next++;
    if (task < shares->runs[*run].end) return task;
  }
  return -1;
}

#endif
