/* The transport on MPICH, whose handles are ints. */
#include "dist/transport.h"

#include <math.h>
#include <mpi.h>
#include <stdio.h>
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
  MPI_Op_create(keep_max, true, &maximum);
  MPI_Op_create(keep_min, true, &minimum);
  return MPI_COMM_WORLD;
}

#if MPICH_NUMVERSION < 40200000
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
  MPI_Comm_rank(group, &rank);
  return rank;
}

static int size_of(nl_group group) {
  int size;
  MPI_Comm_size(group, &size);
  return size;
}

static int rank_in_job(nl_group group, int rank) {
  MPI_Group members, everyone;
  int translated;
  MPI_Comm_group(group, &members);
  MPI_Comm_group(MPI_COMM_WORLD, &everyone);
  MPI_Group_translate_ranks(members, 1, &rank, everyone, &translated);
  MPI_Group_free(&members);
  MPI_Group_free(&everyone);
  return translated;
}

static nl_group split(nl_group group, int color, int key) {
  MPI_Comm part;
  __lsan_disable(); /* groups last as long as the process */
  MPI_Comm_split(group, color < 0 ? MPI_UNDEFINED : color, key, &part);
  __lsan_enable();
  return part;
}

// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): the caller completes these requests
static nl_ticket reduce(nl_group group, void *data, int count, nl_dtype dtype, nl_reduction reduction) {
  static const MPI_Datatype types[NL_DTYPE_COUNT] = {[NL_U8] = MPI_UINT8_T,
                                                     [NL_I32] = MPI_INT32_T,
                                                     [NL_I64] = MPI_INT64_T,
                                                     [NL_F32] = MPI_FLOAT,
                                                     [NL_F64] = MPI_DOUBLE};
  bool sound = dtype == NL_I32 || dtype == NL_I64;
  const MPI_Op ops[] = {
      [NL_COMM_SUM] = MPI_SUM, [NL_COMM_MAX] = sound ? MPI_MAX : maximum, [NL_COMM_MIN] = sound ? MPI_MIN : minimum};
  MPI_Request request;
  MPI_Iallreduce(MPI_IN_PLACE, data, count, types[dtype], ops[reduction], group, &request);
  return request;
}

static nl_ticket broadcast(nl_group group, void *data, int bytes, int root) {
  MPI_Request request;
  MPI_Ibcast(data, bytes, MPI_BYTE, root, group, &request);
  return request;
}

static nl_ticket exchange(nl_group group, const void *mine, void *all, int bytes) {
  MPI_Request request;
  MPI_Iallgather(mine, bytes, MPI_BYTE, all, bytes, MPI_BYTE, group, &request);
  return request;
}

static nl_ticket gather(nl_group group, const void *mine, void *all, const int64_t *bytes, const int64_t *offsets,
                        int root) {
  MPI_Request request;
  if (root == NL_EVERY_RANK)
    MPI_Iallgatherv_c(mine, bytes[rank_in(group)], MPI_BYTE, all, bytes, offsets, MPI_BYTE, group, &request);
  else
    MPI_Igatherv_c(mine, bytes[rank_in(group)], MPI_BYTE, all, bytes, offsets, MPI_BYTE, root, group, &request);
  return request;
}

static void send_note(nl_group group, int to, const void *data, int bytes) {
  MPI_Request request;
  MPI_Isend(data, bytes, MPI_BYTE, to, 0, group, &request);
  MPI_Request_free(&request);
}
// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

static bool test(nl_ticket *ticket) {
  int over;
  MPI_Test(ticket, &over, MPI_STATUS_IGNORE);
  return over;
}

static int receive_note(nl_group group, void *data, int most_bytes) {
  int found;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, 0, group, &found, &status);
  if (!found) return -1;
  MPI_Recv(data, most_bytes, MPI_BYTE, status.MPI_SOURCE, 0, group, MPI_STATUS_IGNORE);
  return status.MPI_SOURCE;
}

const nl_transport nl_mpich = {.start = start,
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
