#include "dist/launcher.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

enum { SHARED_MB_PER_RANK = 6 };

typedef struct {
  const char *name, *size, *local_size; /* the last two are variables */
  const char *remedy, *open_mpi_remedy; /* if nnlua is built on MPICH or its kin, and on Open MPI */
} launcher;

/* Innermost first: mpiexec starts its helpers with srun. A batch script has SLURM_NTASKS, but no step. */
static const launcher launchers[] = {
    {"the launcher", "PMI_SIZE", "MPI_LOCALNRANKS",
     "use the mpiexec that belongs to this MPICH or, if that fails too (as Ubuntu 24.04's does), build MPICH from "
     "source",
     "nnlua is built on " NNLUA_MPI "; start it with that one's mpiexec"},
    {"Open MPI's mpiexec", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE",
     "nnlua is built on " NNLUA_MPI "; start it with that one's mpiexec, which Debian calls mpiexec.mpich",
     "use the mpiexec that belongs to " NNLUA_MPI},
    {"srun", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_TASKS_PER_NODE",
     "use srun --mpi=pmi2, or mpiexec.mpich inside the allocation",
     "use srun --mpi=pmix, or mpiexec inside the allocation"},
};
enum { LAUNCHERS = sizeof launchers / sizeof *launchers };

/* The number that the variable starts with, or 0. */
static long number_in(const char *variable) {
  const char *text = getenv(variable);
  return text ? strtol(text, NULL, 10) : 0;
}

/* With PMI_PORT, MPICH's mpiexec gives the size only when MPI asks for it. */
static const launcher *find_launcher(void) {
  for (int i = 0; i < LAUNCHERS && !getenv("PMI_PORT"); i++)
    if (number_in(launchers[i].size) > 0) return &launchers[i];
  return NULL;
}

bool nl_launcher_present(void) {
  const launcher *found = find_launcher();
  return found ? number_in(found->size) > 1 : getenv("PMI_PORT") != NULL;
}

nl_status nl_launcher_check_memory(nl_error *err) {
  long ranks = 0;
  for (int i = 0; i < LAUNCHERS && ranks <= 0; i++) ranks = number_in(launchers[i].local_size);
  double needed = SHARED_MB_PER_RANK * (ranks > 0 ? (double)ranks : 1);
  struct statvfs shm;
  if (statvfs("/dev/shm", &shm) != 0 || shm.f_blocks == 0) return NL_OK; /* absent, or without a limit */
  double block = (double)shm.f_frsize / (1 << 20);
  double whole = (double)shm.f_blocks * block, available = (double)shm.f_bavail * block;
  /* The other ranks may have taken their part already, so only this one's need be free. */
  if (whole >= needed && available >= SHARED_MB_PER_RANK) return NL_OK;
  return nl_fail(err, NL_NO_MEMORY,
                 "MPI needs %.0f MB of shared memory on this host, but /dev/shm has %.0f MB free of %.0f; enlarge it, "
                 "as with docker run --shm-size=1g or mount -o remount,size=1g /dev/shm",
                 needed, available, whole);
}

nl_status nl_launcher_check_size(int size, nl_error *err) {
  const launcher *found = find_launcher();
  if (!found || number_in(found->size) == size) return NL_OK;
  return nl_fail(err, NL_INVALID, "%s started %ld processes (%s), but MPI sees %d: %s", found->name,
                 number_in(found->size), found->size, size,
                 strstr(NNLUA_MPI, "Open MPI") ? found->open_mpi_remedy : found->remedy);
}

void nl_launcher_forget(void) {
  if (getenv("PMI_FD")) fcntl((int)number_in("PMI_FD"), F_SETFD, FD_CLOEXEC);
  unsetenv("PMI_FD");
  unsetenv("PMI_PORT");
  for (int i = 0; i < LAUNCHERS; i++) unsetenv(launchers[i].size);
}
