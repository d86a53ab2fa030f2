#include "dist/job.h"

#include "dist/cores.h"
#include "dist/launcher.h"
#include "dist/queue.h"
#include "dist/text.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const double GRACE_SECONDS = 1; /* how long a rank that has failed waits to hear whether the others have too */

static pid_t rank_process;
static nl_group relay;
static char output[BUFSIZ];

const char *nl_job_library(void) { return NNLUA_MPI; }

static void print(const char *who, const char *message) {
  fflush(NULL);
  fprintf(stderr, "nnlua: %s%s\n", who, message);
}

static void print_as_rank(const char *message) {
  char who[32];
  snprintf(who, sizeof who, "rank %d: ", nl_world()->rank);
  print(who, message);
}

/* The launcher drops what it has not read when the job is aborted. */
static void let_output_out(void) {
  fflush(NULL);
  double start = nl_seconds();
  for (int stream = STDOUT_FILENO, unread; stream <= STDERR_FILENO; stream++)
    while (ioctl(stream, FIONREAD, &unread) == 0 && unread > 0 && nl_seconds() - start < GRACE_SECONDS) usleep(1000);
  usleep(20000);
}

static _Noreturn void abort_job(int status) {
  nl_error err;
  let_output_out();
  if (nl_comm_check_thread(&err) == NL_OK) nl_mpi->abort(status);
  _exit(status); /* launchers end a job that loses a rank */
}

void nl_job_end(int status) {
  if (rank_process) abort_job(status);
  exit(status);
}

int nl_job_relay(int reason) {
  static int sent;
  int received = 0;
  if (reason && !sent && nl_world()->rank > 0) {
    sent = reason;
    nl_mpi->send(relay, 0, &sent, sizeof sent);
  }
  nl_mpi->receive(relay, &received, sizeof received); /* on the others, this moves what they have sent along */
  return received;
}

static void fail_in_mpi(const char *text) {
  nl_error message;
  nl_error_set(&message, "MPI failed: %s", text);
  print_as_rank(message.text);
  abort_job(EXIT_FAILURE);
}

/* Whether every rank fails in time to give its hash. */
static bool meet_in_failure(const uint64_t *hash, uint64_t *hashes) {
  nl_ticket ticket = nl_mpi->exchange(nl_side_channel(), hash, hashes, sizeof *hash);
  for (double start = nl_seconds(); !nl_mpi->test(&ticket); nl_pause(nl_seconds() - start)) {
    if (nl_seconds() - start > GRACE_SECONDS) return false;
    nl_answer_roll_calls();
  }
  return true;
}

/* Of the ranks that have the same message, the first prints it. */
static void print_once(const char *message, const uint64_t *hashes, bool *alike) {
  const nl_comm *world = nl_world();
  for (int rank = 0; rank < world->size; rank++) {
    alike[rank] = hashes[rank] == hashes[world->rank];
    if (alike[rank] && rank < world->rank) return;
  }
  nl_error who = {""};
  bool all = nl_append_ranks(&who, alike, world->size) == world->size;
  nl_append(&who, ": ");
  print(all ? "" : who.text, message);
}

void nl_job_fail(const char *message, int status) {
  nl_error err;
  uint64_t hash = nl_hash_text(0, message), *hashes = calloc(nl_world()->size, sizeof *hashes);
  bool *alike = calloc(nl_world()->size, sizeof *alike);
  fflush(NULL);
  if (hashes && alike && nl_comm_check_thread(&err) == NL_OK && meet_in_failure(&hash, hashes)) {
    print_once(message, hashes, alike);
    let_output_out();
    meet_in_failure(&hash, hashes); /* so that none aborts before all have printed */
  } else {
    /* Hundreds may have failed. The first to print ends the job, so the others hold back, for 2 s at 1000 ranks. */
    usleep((useconds_t)(2e5 * log2(1 + nl_world()->rank)));
    print_as_rank(message);
  }
  abort_job(status);
}

/* Ending is a collective of every communicator, so a rank that waits in any of them learns that this one has gone. */
static nl_status meet_at_the_end(nl_error *err) {
  nl_collective ending = {.kind = NL_COMM_MEET, .label = "the end of its script"};
  nl_comm_set_timeout(INFINITY); /* one rank may have much left to do alone */
  for (nl_comm *comm = nl_world(); comm; comm = comm->next) NL_TRY(nl_request_start(&comm->ending, comm, ending, err));
  for (nl_comm *comm = nl_world(); comm; comm = comm->next) NL_TRY(nl_request_wait(comm->ending, err));
  return NL_OK;
}

static void leave(int status, void *unused) {
  (void)unused;
  if (getpid() != rank_process) return;
  nl_error err;
  fflush(NULL);
  if (status != 0) {
    nl_error_set(&err, "exited with status %d", status);
  } else if (meet_at_the_end(&err) == NL_OK) {
    nl_mpi->finish();
    return;
  }
  nl_job_fail(err.text, (status & 0xff) != 0 ? status : EXIT_FAILURE);
}

static nl_status read_timeout(nl_error *err) {
  const char *text = getenv("NNLUA_TIMEOUT");
  if (!text || !*text) return NL_OK;
  char *end;
  double seconds = strtod(text, &end);
  if (*end || !(seconds > 0))
    return nl_fail(err, NL_INVALID, "NNLUA_TIMEOUT must be a number of seconds above 0, or inf, not '%s'", text);
  nl_comm_set_timeout(seconds);
  return NL_OK;
}

nl_status nl_job_start(nl_error *err) {
  if (!nl_launcher_present()) return read_timeout(err);
  NL_TRY(nl_launcher_check_memory(err));
  NL_TRY(nl_transport_load(err));
  nl_group everyone = nl_mpi->start(fail_in_mpi);
  setvbuf(stdout, output, _IOLBF, sizeof output); /* MPICH turns buffering off, which mixes the ranks' lines */
  if (nl_launcher_check_size(nl_mpi->size(everyone), err) != NL_OK) {
    nl_mpi->finish();
    return NL_INVALID;
  }
  nl_launcher_forget();
  nl_world_start(everyone);
  relay = nl_mpi->split(everyone, 0, 0);
  rank_process = getpid();
  on_exit(leave, NULL);
  return read_timeout(err);
}

nl_status nl_job_join(nl_error *err) {
  if (rank_process) return NL_OK;
  NL_TRY(nl_job_start(err));
  return nl_share_cores(0, err);
}
