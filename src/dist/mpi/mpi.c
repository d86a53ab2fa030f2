/* The transport on any MPI from version 3. Groups and tickets are its Fortran handles, which are ints in all. */
#include "dist/transport.h"

#include <limits.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#else
static void __lsan_disable(void) {} // NOLINT
static void __lsan_enable(void) {}  // NOLINT
#endif

static void (*report)(const char *text);
static MPI_Op maximum, minimum;

static void handle_error(MPI_Comm *group, int *code, ...) { // NOLINT(readability-non-const-parameter)
  (void)group;
  char text[MPI_MAX_ERROR_STRING];
  int length;
  MPI_Error_string(*code, text, &length);
  report(text);
}

static double element(const void *array, int i, MPI_Datatype type) {
  if (type == MPI_UINT8_T) return ((const uint8_t *)array)[i];
  return type == MPI_FLOAT ? ((const float *)array)[i] : ((const double *)array)[i];
}

/* MPICH 4.0's own maximum and minimum take bytes as signed, and whether they keep a NaN depends on the rank. */
static void keep_extreme(const char *from, char *to, int count, MPI_Datatype type, double sign) {
  size_t width = type == MPI_UINT8_T ? 1 : type == MPI_FLOAT ? sizeof(float) : sizeof(double);
  for (int i = 0; i < count; i++) {
    double offered = element(from, i, type);
    if (isnan(offered) || sign * offered > sign * element(to, i, type)) memcpy(to + i * width, from + i * width, width);
  }
}

// NOLINTBEGIN(readability-non-const-parameter): MPI sets these signatures
static void keep_max(void *from, void *to, int *count, MPI_Datatype *type) { keep_extreme(from, to, *count, *type, 1); }
static void keep_min(void *from, void *to, int *count, MPI_Datatype *type) {
  keep_extreme(from, to, *count, *type, -1);
}
// NOLINTEND(readability-non-const-parameter)

static nl_group start(void (*on_error)(const char *text)) {
  int provided;
  __lsan_disable(); /* MPI never frees some of what it starts with */
  MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
  __lsan_enable();
  report = on_error;
  MPI_Errhandler handler;
  MPI_Comm_create_errhandler(handle_error, &handler);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler); /* since version 4, for the calls that have no communicator */
  if (provided < MPI_THREAD_FUNNELED) report("this MPI does not allow a process to have threads");
  MPI_Op_create(keep_max, true, &maximum);
  MPI_Op_create(keep_min, true, &minimum);
  return MPI_Comm_c2f(MPI_COMM_WORLD);
}

#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION < 40200000
/* MPI_Finalize closes each of UCX's connections, which over TCP takes an answer from the other end, and then waits in
 * a barrier that answers nothing. So it usually hangs (pmodels/mpich pull request 6596). MPICH finds this function
 * before UCX's own. Nothing is in flight by then, and UCX closes the connections itself after the barrier. */
void *ucp_disconnect_nb(void *connection) {
  (void)connection;
  return NULL;
}
#endif

static void finish(void) { MPI_Finalize(); }

static void abort_job(int status) {
  (void)!freopen("/dev/null", "w", stderr); /* the cause has been told, and MPI's own report would bury it */
  MPI_Abort(MPI_COMM_WORLD, status);
}

static int rank_in(nl_group group) {
  int rank;
  MPI_Comm_rank(MPI_Comm_f2c(group), &rank);
  return rank;
}

static int size_of(nl_group group) {
  int size;
  MPI_Comm_size(MPI_Comm_f2c(group), &size);
  return size;
}

static int rank_in_job(nl_group group, int rank) {
  MPI_Group members, everyone;
  int translated;
  MPI_Comm_group(MPI_Comm_f2c(group), &members);
  MPI_Comm_group(MPI_COMM_WORLD, &everyone);
  MPI_Group_translate_ranks(members, 1, &rank, everyone, &translated);
  MPI_Group_free(&members);
  MPI_Group_free(&everyone);
  return translated;
}

static nl_group split(nl_group group, int color, int key) {
  MPI_Comm part;
  __lsan_disable(); /* groups last as long as the process */
  MPI_Comm_split(MPI_Comm_f2c(group), color < 0 ? MPI_UNDEFINED : color, key, &part);
  __lsan_enable();
  return MPI_Comm_c2f(part);
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the caller completes these requests
static nl_ticket reduce(nl_group group, void *data, int count, nl_dtype dtype, nl_reduction reduction) {
  const MPI_Datatype types[NL_DTYPE_COUNT] = {[NL_U8] = MPI_UINT8_T,
                                              [NL_I32] = MPI_INT32_T,
                                              [NL_I64] = MPI_INT64_T,
                                              [NL_F32] = MPI_FLOAT,
                                              [NL_F64] = MPI_DOUBLE};
  bool sound = dtype == NL_I32 || dtype == NL_I64;
  const MPI_Op ops[] = {
      [NL_COMM_SUM] = MPI_SUM, [NL_COMM_MAX] = sound ? MPI_MAX : maximum, [NL_COMM_MIN] = sound ? MPI_MIN : minimum};
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, data, count, types[dtype], ops[reduction], MPI_Comm_f2c(group), &request);
  return MPI_Request_c2f(request);
}

static nl_ticket broadcast(nl_group group, void *data, int bytes, int root) {
  MPI_Request request;
  MPI_Ibcast(data, bytes, MPI_BYTE, root, MPI_Comm_f2c(group), &request);
  return MPI_Request_c2f(request);
}

static nl_ticket exchange(nl_group group, const void *mine, void *all, int bytes) {
  MPI_Request request;
  MPI_Iallgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, MPI_Comm_f2c(group), &request);
  return MPI_Request_c2f(request);
}

#if MPI_VERSION >= 4
static nl_ticket gather(nl_group group, const void *mine, void *all, const int64_t *bytes, const int64_t *offsets,
                        int root) {
  MPI_Request request;
  if (root == NL_EVERY_RANK)
    MPI_Iallgatherv_c(mine, bytes[rank_in(group)], MPI_BYTE, all, bytes, offsets, MPI_BYTE, MPI_Comm_f2c(group),
                      &request);
  else
    MPI_Igatherv_c(mine, bytes[rank_in(group)], MPI_BYTE, all, bytes, offsets, MPI_BYTE, root, MPI_Comm_f2c(group),
                   &request);
  return MPI_Request_c2f(request);
}

static void finish_gather(nl_ticket ticket) { (void)ticket; }
#else
/* Before version 4 the counts are ints, which must last as long as the transfer. */
typedef struct counts {
  struct counts *next;
  nl_ticket ticket;
  int values[]; /* each rank's bytes, and then each rank's offset */
} counts;
static counts *gathers;

static nl_ticket gather(nl_group group, const void *mine, void *all, const int64_t *bytes, const int64_t *offsets,
                        int root) {
  int size = size_of(group), own = (int)bytes[rank_in(group)];
  bool fits = offsets[size - 1] + bytes[size - 1] <= INT_MAX;
  counts *held = fits ? malloc(sizeof *held + sizeof(int) * 2 * size) : NULL;
  if (!held) {
    report(fits ? "out of memory" : "gathering over 2 GB needs an MPI of version 4");
    return MPI_Request_c2f(MPI_REQUEST_NULL);
  }
  int *lengths = held->values, *places = lengths + size;
  for (int rank = 0; rank < size; rank++) lengths[rank] = (int)bytes[rank], places[rank] = (int)offsets[rank];
  MPI_Request request;
  if (root == NL_EVERY_RANK)
    MPI_Iallgatherv(mine, own, MPI_BYTE, all, lengths, places, MPI_BYTE, MPI_Comm_f2c(group), &request);
  else
    MPI_Igatherv(mine, own, MPI_BYTE, all, lengths, places, MPI_BYTE, root, MPI_Comm_f2c(group), &request);
  held->ticket = MPI_Request_c2f(request);
  held->next = gathers;
  gathers = held;
  return held->ticket;
}

static void finish_gather(nl_ticket ticket) {
  counts **place = &gathers;
  while (*place && (*place)->ticket != ticket) place = &(*place)->next;
  counts *held = *place;
  if (held) *place = held->next;
  free(held);
}
#endif

static void send_note(nl_group group, int to, const void *data, int bytes) {
  MPI_Request request;
  MPI_Isend(data, bytes, MPI_BYTE, to, 0, MPI_Comm_f2c(group), &request);
  MPI_Request_free(&request);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static bool test(nl_ticket *ticket) {
  int over;
  MPI_Request request = MPI_Request_f2c(*ticket);
  MPI_Test(&request, &over, MPI_STATUS_IGNORE);
  if (over) finish_gather(*ticket);
  *ticket = MPI_Request_c2f(request);
  return over;
}

static int receive_note(nl_group group, void *data, int most_bytes) {
  int found;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_Comm_f2c(group), &found, &status);
  if (!found) return -1;
  MPI_Recv(data, most_bytes, MPI_BYTE, status.MPI_SOURCE, 0, MPI_Comm_f2c(group), MPI_STATUS_IGNORE);
  return status.MPI_SOURCE;
}

const nl_transport nl_mpi_transport = {.start = start,
                                       .finish = finish,
                                       .abort = abort_job,
                                       .rank = rank_in,
                                       .size = size_of,
                                       .rank_in_job = rank_in_job,
                                       .split = split,
                                       .reduce = reduce,
                                       .broadcast = broadcast,
                                       .exchange = exchange,
                                       .gather = gather,
                                       .test = test,
                                       .send = send_note,
                                       .receive = receive_note};
