#include "tensor/shape.h"

#include <inttypes.h>
#include <stdio.h>

bool nl_shape_is_valid(nl_shape shape) {
  int64_t room = (int64_t)1 << 48;
  for (int d = 0; d < shape.rank; d++) {
    if (shape.size[d] < 0 || shape.size[d] > room) return false;
    if (shape.size[d] > 0) room /= shape.size[d];
  }
  return true;
}

int64_t nl_shape_count(nl_shape shape) {
  int64_t count = 1;
  for (int d = 0; d < shape.rank; d++) count *= shape.size[d];
  return count;
}

bool nl_shape_equal(nl_shape a, nl_shape b) {
  if (a.rank != b.rank) return false;
  for (int d = 0; d < a.rank; d++)
    if (a.size[d] != b.size[d]) return false;
  return true;
}

bool nl_shape_broadcast(nl_shape *both, nl_shape a, nl_shape b) {
  nl_shape shorter = a.rank < b.rank ? a : b;
  *both = a.rank < b.rank ? b : a;
  for (int d = 0; d < shorter.rank; d++) {
    int64_t *size = &both->size[both->rank - shorter.rank + d];
    if (*size == 1) *size = shorter.size[d];
    if (shorter.size[d] != 1 && shorter.size[d] != *size) return false;
  }
  return true;
}

nl_shape_string nl_shape_text(nl_shape shape) {
  nl_shape_string string = {"scalar"};
  for (int d = 0, used = 0; d < shape.rank; d++)
    used += snprintf(string.text + used, sizeof string.text - used, "%s%" PRId64, d ? "x" : "", shape.size[d]);
  return string;
}
