#include "base/cpu.h"

#include "base/cgroup.h"
#include <sched.h>
#include <unistd.h>

const char *nl_isa_name(nl_isa isa) {
  static const char *const names[NL_ISA_COUNT] = {"baseline", "avx2", "avx512"};
  return names[isa];
}

int nl_core_quota(void) { return nl_cgroup_cores(NL_OWN_CGROUP); }

int nl_usable_cores(void) {
  cpu_set_t mask;
  int cores = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : (int)sysconf(_SC_NPROCESSORS_ONLN);
  int quota = nl_core_quota();
  if (quota > 0 && quota < cores) cores = quota;
  return cores > 1 ? cores : 1;
}

#if defined(__x86_64__)
#include <xmmintrin.h>

bool nl_cpu_has(nl_isa isa) {
  bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
  return isa == NL_ISA_AVX512 ? avx512 : isa == NL_ISA_AVX2 ? avx2 : true;
}

enum { FLUSH_BITS = 0x8040 }; /* MXCSR: flush to zero, denormals are zero */
static nl_float_mode float_mode(void) { return _mm_getcsr(); }
void nl_restore_float_mode(nl_float_mode mode) { _mm_setcsr((unsigned)mode); }

#elif defined(__aarch64__)

bool nl_cpu_has(nl_isa isa) { return isa == NL_ISA_BASELINE; }

enum { FLUSH_BITS = 1 << 24 }; /* FPCR: flush to zero */
static nl_float_mode float_mode(void) {
  nl_float_mode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void nl_restore_float_mode(nl_float_mode mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }

#else
#error "nnlua runs on x86-64 and 64-bit Arm"
#endif

nl_float_mode nl_flush_denormals(void) {
  nl_float_mode mode = float_mode();
  nl_restore_float_mode(mode | FLUSH_BITS);
  return mode;
}
