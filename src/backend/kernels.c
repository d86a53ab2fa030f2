#include "backend/kernels.h"

#include <string.h>

static _Atomic(const nl_kernels *) chosen;

static const nl_kernels *widest(void) {
  for (int isa = NL_ISA_COUNT - 1; isa >= 0; isa--)
    if (nl_cpu_kernels(isa)) return nl_cpu_kernels(isa);
  return nl_reference_kernels();
}

nl_status nl_kernels_choose(const char *name, nl_error *err) {
  if (!name || !*name) name = widest()->name;
  const nl_kernels *table = strcmp(name, "reference") == 0 ? nl_reference_kernels() : NULL;
  for (int isa = 0; !table && isa < NL_ISA_COUNT; isa++) {
    if (strcmp(name, nl_isa_name(isa)) != 0) continue;
    table = nl_cpu_kernels(isa);
    if (!table) return nl_fail(err, NL_INVALID, "this processor cannot run the %s kernels", name);
  }
  if (!table)
    return nl_fail(err, NL_INVALID, "no kernels are named '%s': use avx512, avx2, baseline or reference", name);
  chosen = table;
  return NL_OK;
}

const nl_kernels *nl_kernels_for(const nl_tensor *out) {
  if (nl_dtype_wide(out->dtype) != NL_F32) return nl_reference_kernels();
  if (!chosen) chosen = widest();
  return chosen;
}

static _Atomic nl_conv_algorithm algorithm;

nl_status nl_conv_algorithm_choose(const char *name, nl_error *err) {
  static const char *const names[] = {
      [NL_CHEAPEST_ALGORITHM] = "", [NL_DIRECT] = "direct", [NL_WINOGRAD] = "winograd", [NL_FFT] = "fft"};
  for (nl_conv_algorithm each = NL_CHEAPEST_ALGORITHM; each < NL_CONV_ALGORITHM_END; each++) {
    if (strcmp(name ? name : "", names[each]) != 0) continue;
    algorithm = each;
    return NL_OK;
  }
  return nl_fail(err, NL_INVALID, "no algorithm is named '%s': use direct, winograd or fft", name);
}

nl_conv_algorithm nl_conv_algorithm_chosen(void) { return algorithm; }
