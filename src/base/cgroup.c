#include "base/cgroup.h"

#include "base/arith.h"
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The first two numbers of a file; 0 for each one that is missing or is "max". */
static void read_numbers(const char *folder, const char *name, long numbers[2]) {
  char path[PATH_MAX], line[64], *rest;
  numbers[0] = numbers[1] = 0;
  FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
  if (!file) return;
  if (fgets(line, sizeof line, file)) {
    numbers[0] = strtol(line, &rest, 10);
    numbers[1] = strtol(rest, NULL, 10);
  }
  (void)fclose(file);
}

/* One group's own limit, or 0. */
typedef int64_t group_limit(const char *folder);

static int64_t group_cores(const char *folder) {
  long quota[2], period[2];
  read_numbers(folder, "cpu.max", quota);
  period[0] = quota[1];
  if (quota[0] <= 0) {
    read_numbers(folder, "cpu.cfs_quota_us", quota);
    read_numbers(folder, "cpu.cfs_period_us", period);
  }
  return quota[0] > 0 && period[0] > 0 ? nl_min(nl_ceil_div(quota[0], period[0]), INT_MAX) : 0;
}

static int64_t group_memory(const char *folder) {
  long bytes[2];
  read_numbers(folder, "memory.max", bytes);
  if (bytes[0] <= 0) read_numbers(folder, "memory.limit_in_bytes", bytes);
  return nl_max(bytes[0], 0);
}

static int64_t tighter(int64_t a, int64_t b) { return a == 0 || (b > 0 && b < a) ? b : a; }

static int64_t hierarchy_limit(group_limit *limit_of, const char *mount, const char *controllers, const char *group) {
  char folder[PATH_MAX];
  if (snprintf(folder, sizeof folder, "%s/%s%s/", mount, controllers, group) >= PATH_MAX) return 0;
  int64_t limit = 0;
  for (char *slash; (slash = strrchr(folder + strlen(mount), '/'));) {
    *slash = '\0';
    limit = tighter(limit, limit_of(folder));
  }
  return limit;
}

static int64_t tightest(group_limit *limit_of, const char *membership, const char *mount) {
  FILE *file = fopen(membership, "re");
  if (!file) return 0;
  int64_t limit = 0;
  for (char line[PATH_MAX]; fgets(line, sizeof line, file);) { /* id:controllers:group, with no controllers in v2 */
    line[strcspn(line, "\n")] = '\0';
    char *controllers = strchr(line, ':'), *group = controllers ? strchr(++controllers, ':') : NULL;
    if (!group) continue;
    *group++ = '\0';
    limit = tighter(limit, hierarchy_limit(limit_of, mount, controllers, group));
  }
  (void)fclose(file);
  return limit;
}

int nl_cgroup_cores(const char *membership, const char *mount) { return (int)tightest(group_cores, membership, mount); }
int64_t nl_cgroup_memory(const char *membership, const char *mount) {
  return tightest(group_memory, membership, mount);
}
