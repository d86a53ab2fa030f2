#!/bin/sh
# fixed_addresses.sh EMPTY_PROGRAM COMMAND...: runs a command that was built with ThreadSanitizer, which in gcc 12
# cannot start where the kernel makes addresses very random.
empty_program=$1
shift
setarch -R true 2>/dev/null && exec setarch -R "$@"

# A container may forbid that. If the sanitizer then cannot start at all, the test is skipped.
for _ in 1 2 3 4 5; do
  "$empty_program" && continue
  echo "ThreadSanitizer cannot start here: allow setarch -R, or set the sysctl vm.mmap_rnd_bits to 28" >&2
  exit 77
done
exec "$@"
