/* lending.h: counts threads that compute outside the pool, such as loader workers, against its budget. */
#ifndef NL_LENDING_H
#define NL_LENDING_H
#include <stdbool.h>

/* Says whether the calling thread is at work. While it is, one of the pool's threads joins no loop. Afterwards that one
 * joins even a loop that has begun. A loop's caller always runs it, so lending cannot stall anything. */
void nl_pool_lend(bool is_at_work);

#endif
