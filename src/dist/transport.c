#include "dist/transport.h"

#include "base/folders.h"
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const nl_transport *nl_mpi;

nl_status nl_transport_load(nl_error *err) {
  if (strcmp(NNLUA_MPI, "none") == 0)
    return nl_fail(err, NL_INVALID, "a launcher started several processes, but this nnlua was built without MPI");
  setenv("UCX_DEBUG_SIGNO", "0", false); /* or UCX, beneath MPICH, swallows SIGHUP */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  setenv("UCX_MEM_EVENTS", "no", false); /* it would patch the functions that sanitizers replace */
#endif
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%s/nnlua/dist/mpi.so", nl_library_folder());
  void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
  nl_mpi = module ? dlsym(module, "nl_mpi_transport") : NULL;
  return nl_mpi ? NL_OK : nl_fail(err, NL_BAD_FILE, "cannot load MPI: %s", dlerror());
}
