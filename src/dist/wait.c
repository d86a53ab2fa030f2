/* Waiting, by polling: MPI's own waits spin, which starves ranks that share the core, and cannot time out. */
#include "dist/queue.h"

#include "base/interrupt.h"
#include "dist/job.h"
#include "dist/text.h"
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* After something has happened, polls follow each other at once, then yield the core, and then sleep. */
static const double SPIN_SECONDS = 10e-6, EAGER_SECONDS = 500e-6, LONGEST_SLEEP = 2e-3;
static const double BUSY_POLL_SECONDS = 20e-6; /* a poll that takes this long has moved data */
static const double ROLL_CALL_SECONDS = 1;

static double timeout = 600;
static nl_description waiting_in; /* a roll call's answer; its question is an empty one */

double nl_comm_timeout(void) { return timeout; }
void nl_comm_set_timeout(double seconds) { timeout = seconds; }

double nl_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void nl_pause(double idle) {
  if (idle < SPIN_SECONDS) return;
  if (idle < EAGER_SECONDS)
    sched_yield();
  else /* a small part of the time waited so far, so waking late costs little */
    nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * fmin(idle / 64, LONGEST_SLEEP))}, NULL);
}

/* MPI may read a send's bytes at any later time, so they never change. The first roll call dooms the job anyway. */
static void answer_roll_call(int caller) {
  static nl_description first_answer;
  if (!first_answer.text[0]) first_answer = waiting_in;
  nl_mpi->send(nl_side_channel(), caller, &first_answer, sizeof first_answer);
}

/* Answers the questions that have come. Returns the sender of the next answer, or -1. */
static int next_answer(nl_description *answer) {
  for (;;) {
    *answer = (nl_description){""};
    int sender = nl_mpi->receive(nl_side_channel(), answer, sizeof *answer);
    if (sender < 0 || answer->text[0]) return sender;
    if (waiting_in.text[0]) answer_roll_call(sender);
  }
}

void nl_answer_roll_calls(void) {
  nl_description unasked;
  next_answer(&unasked);
}

/* Adds to `err` who is not in this rank's collective. Only ranks that are waiting answer. */
static void call_roll(const nl_comm *comm, nl_error *err) {
  int size = nl_world()->size, unheard = comm->size - 1;
  bool *silent = calloc(size, sizeof *silent), found_stray = false;
  if (!silent) return;
  for (int rank = 0; rank < comm->size; rank++) {
    if (rank == comm->rank) continue;
    silent[nl_rank_in_job(comm, rank)] = true;
    nl_mpi->send(nl_side_channel(), nl_rank_in_job(comm, rank), "", 1);
  }
  for (double start = nl_seconds(); unheard > 0 && nl_seconds() - start < ROLL_CALL_SECONDS;) {
    nl_description answer;
    int sender = next_answer(&answer);
    if (sender < 0) {
      nl_pause(nl_seconds() - start);
      continue;
    }
    silent[sender] = false;
    unheard--;
    if (found_stray || strcmp(answer.text, waiting_in.text) == 0) continue;
    nl_append(err, "; rank %d is at %s", sender, answer.text);
    found_stray = true;
  }
  if (unheard > 0) {
    nl_append(err, "; ");
    nl_append_ranks(err, silent, size);
    nl_append(err, " did not come");
  }
  free(silent);
}

static nl_status time_out(const nl_comm *comm, nl_error *err) {
  nl_error_set(err, "timed out after %g s at %s", timeout, waiting_in.text);
  call_roll(comm, err);
  nl_append(err, " (NNLUA_TIMEOUT sets the limit in seconds)");
  return nl_break_off(NL_INVALID, err);
}

nl_status nl_request_wait(nl_request *request, nl_error *err) {
  double start = nl_seconds(), active = start;
  for (bool done;;) {
    double before = nl_seconds();
    NL_TRY(nl_request_test(request, &done, err));
    if (done) break;
    double now = nl_seconds();
    if (now - before > BUSY_POLL_SECONDS && request->comm->first->stage == NL_MOVING) active = now;
    if (now - active >= EAGER_SECONDS) {
      waiting_in = request->comm->first->description;
      nl_answer_roll_calls();
      NL_TRY(nl_check_interrupt(err));
      if (now - start > timeout) return time_out(request->comm, err);
    }
    nl_pause(now - active);
  }
  waiting_in.text[0] = 0;
  return NL_OK;
}
