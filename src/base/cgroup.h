/* cgroup.h: the CPU quota of a container or batch job. */
#ifndef NL_CGROUP_H
#define NL_CGROUP_H

/* The tightest cgroup v1 or v2 quota over this process's group and its ancestors, in cores rounded up; 0 if there is
 * none. `membership` is /proc/self/cgroup and `mount` is /sys/fs/cgroup, except in tests. */
int nl_cgroup_cores(const char *membership, const char *mount);

#endif
