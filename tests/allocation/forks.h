/* forks.h: trials that share the work before their Nth allocation. There the process forks: the child meets the
 * failure, and the parent waits for it and goes on. It suits work on one thread that writes no file. */
#ifndef FORKS_H
#define FORKS_H
#include <lua.h>

/* forkNext(trials, requests, further) spreads the trials over the requests of the next `call`.
 * trial() -> in a child, its N.
 * endTrial(verdict, seeks_leaks) ends a child; only a sanitized one can seek leaks.
 * verdicts() -> the counts of "right", "refused" and "wrong". */
void add_forks(lua_State *L);

#endif
