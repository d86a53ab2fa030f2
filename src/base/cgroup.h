/* cgroup.h: the limits of a container or batch job. Each is the tightest, in cgroup v1 or v2, over this process's group
 * and its ancestors, or 0 if there is none. */
#ifndef NL_CGROUP_H
#define NL_CGROUP_H
#include <stdint.h>

/* The two arguments, except in tests. */
#define NL_OWN_CGROUP "/proc/self/cgroup", "/sys/fs/cgroup"

int nl_cgroup_cores(const char *membership, const char *mount);      /* rounded up */
int64_t nl_cgroup_memory(const char *membership, const char *mount); /* bytes, without swap */

#endif
