/* launcher.h: what mpiexec or srun has told this process through its environment. */
#ifndef NL_LAUNCHER_H
#define NL_LAUNCHER_H
#include "base/status.h"
#include <stdbool.h>

/* Whether this process may be one of several. */
bool nl_launcher_present(void);
/* Fails, with the remedy, if MPI would run out of shared memory. */
nl_status nl_launcher_check_memory(nl_error *err);
/* Fails, with the remedy, unless the launcher started as many processes as MPI has found. */
nl_status nl_launcher_check_size(int size, nl_error *err);
/* Keeps the programs that this one runs from taking themselves for ranks. */
void nl_launcher_forget(void);

#endif
