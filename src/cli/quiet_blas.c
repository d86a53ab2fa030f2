/* OpenBLAS starts a thread for each further core as it is loaded, and each maps a buffer of 128 MB. Under a memory
 * limit they spin for ever, or it ends the process. So while libraries are initialised, the program has one core.
 * OPENBLAS_NUM_THREADS would do, but the C library puts its environment in place only after this runs. */
#include <sched.h>
#include <stdbool.h>

static cpu_set_t all_cores;
static bool is_confined;

/* The sanitizers may not have started yet. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static void confine_to_one_core(void) {
  static cpu_set_t one_core;
  int core = sched_getcpu();
  if (core < 0 || core >= CPU_SETSIZE || sched_getaffinity(0, sizeof all_cores, &all_cores) != 0) return;
  CPU_SET(core, &one_core);
  is_confined = sched_setaffinity(0, sizeof one_core, &one_core) == 0;
}

__attribute__((section(".preinit_array"), used)) static void (*const before_libraries)(void) = confine_to_one_core;

__attribute__((constructor)) static void restore_cores(void) {
  if (is_confined) (void)sched_setaffinity(0, sizeof all_cores, &all_cores);
}
