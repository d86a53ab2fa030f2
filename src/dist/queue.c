#include "dist/queue.h"

#include "backend/kernels.h"
#include "base/arith.h"
#include "dist/text.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Pieces keep MPI's counts within an int, and its scratch small and in the cache. */
enum { PIECE_BYTES = 1 << 20 };

static nl_status failure_status;
static nl_error failure;
static bool advancing;

nl_status nl_break_off(nl_status status, const nl_error *err) {
  if (failure_status == NL_OK) failure_status = status, failure = *err;
  return status;
}

static bool is_in_place(nl_collective_kind kind) { return kind == NL_COMM_REDUCE || kind == NL_COMM_BROADCAST; }

static nl_status copy(const nl_tensor *to, const nl_tensor *from, nl_error *err) {
  return nl_kernels_for(to)->copy(to, from) == NL_OK ? NL_OK : nl_fail(err, NL_NO_MEMORY, "out of memory");
}

static nl_status new_bytes(nl_tensor *tensor, int64_t count, nl_error *err) {
  return nl_tensor_new(tensor, NL_U8, NL_SHAPE(count), NL_CONTIGUOUS, err);
}

static void free_request(nl_request *request) {
  nl_tensor_release(&request->target);
  nl_tensor_release(&request->buffer);
  nl_tensor_release(&request->gathered);
  free(request->sizes);
  free(request);
}

static void post(nl_request *request, nl_ticket ticket) { request->tickets[request->in_flight++] = ticket; }

/* Returns how many transfers are still in flight. */
static int retire(nl_request *request) {
  while (request->in_flight > 0 && nl_mpi->test(&request->tickets[0]))
    memmove(request->tickets, request->tickets + 1, --request->in_flight * sizeof(nl_ticket));
  return request->in_flight;
}

/* MPICH's own allgather can need gigabytes of scratch when it is large, so then the ranks broadcast in turn. */
static bool post_gathered_piece(nl_request *request) {
  const nl_comm *comm = request->comm;
  if (!request->gathered.storage || request->posted == nl_tensor_count(&request->gathered)) return false;
  const int64_t *bytes = request->sizes, *offsets = bytes + comm->size;
  int *rank = &request->speaker;
  while (request->posted == offsets[*rank] + bytes[*rank]) ++*rank;
  int count = (int)nl_min(offsets[*rank] + bytes[*rank] - request->posted, PIECE_BYTES);
  char *piece = (char *)nl_tensor_data(&request->gathered) + request->posted;
  if (*rank == comm->rank)
    memcpy(piece, (char *)nl_tensor_data(&request->buffer) + (request->posted - offsets[*rank]), count);
  request->posted += count;
  post(request, nl_mpi->broadcast(comm->data, piece, count, *rank));
  return true;
}

/* Returns whether there was a piece to post and room for it. */
static bool post_piece(nl_request *request) {
  const nl_tensor *buffer = &request->buffer;
  nl_collective collective = request->collective;
  if (collective.kind == NL_COMM_MEET || request->in_flight == NL_PIECES_IN_FLIGHT) return false;
  if (collective.kind == NL_COMM_GATHER) return post_gathered_piece(request);
  int width = (int)nl_dtype_bytes(buffer->dtype);
  int count = (int)nl_min(nl_tensor_count(buffer) - request->posted, PIECE_BYTES / width);
  if (count == 0) return false;
  char *piece = (char *)nl_tensor_data(buffer) + request->posted * width;
  request->posted += count;
  nl_group group = request->comm->data;
  post(request, collective.kind == NL_COMM_REDUCE
                    ? nl_mpi->reduce(group, piece, count, buffer->dtype, collective.reduction)
                    : nl_mpi->broadcast(group, piece, count * width, collective.root));
  return true;
}

static nl_status start_gathering(nl_request *request, nl_error *err) {
  const nl_comm *comm = request->comm;
  int64_t *bytes = request->sizes = calloc(comm->size, 2 * sizeof *bytes), total = 0;
  if (!bytes) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  int64_t *offsets = bytes + comm->size;
  for (int rank = 0; rank < comm->size; rank++) {
    offsets[rank] = total;
    total += bytes[rank] = request->headers[rank].bytes;
  }
  int root = request->collective.root;
  bool receives = root == NL_EVERY_RANK || root == comm->rank;
  if (receives) NL_TRY(new_bytes(&request->gathered, total, err));
  if (root == NL_EVERY_RANK && total > PIECE_BYTES) return NL_OK;
  request->posted = total;
  void *all = receives ? nl_tensor_data(&request->gathered) : NULL;
  post(request, nl_mpi->gather(comm->data, nl_tensor_data(&request->buffer), all, bytes, offsets, root));
  return NL_OK;
}

/* The first rank whose collective is not rank 0's, or 0. */
static int dissenter(const nl_request *request) {
  for (int rank = 1; rank < request->comm->size; rank++)
    if (request->headers[rank].signature != request->headers[0].signature) return rank;
  return 0;
}

static nl_status start_moving(nl_request *request, nl_error *err) {
  const nl_comm *comm = request->comm;
  nl_collective collective = request->collective;
  if (dissenter(request)) {
    request->stage = NL_DISAGREEING;
    NL_TRY(new_bytes(&request->gathered, comm->size * (int64_t)sizeof(nl_description), err));
    void *all = nl_tensor_data(&request->gathered);
    post(request, nl_mpi->exchange(comm->data, &request->description, all, sizeof(nl_description)));
    return NL_OK;
  }
  request->stage = NL_MOVING;
  if (collective.kind == NL_COMM_GATHER) return start_gathering(request, err);
  if (collective.kind != NL_COMM_SEND || collective.root == comm->rank) return NL_OK;
  nl_tensor_release(&request->buffer);
  return new_bytes(&request->buffer, request->headers[collective.root].bytes, err);
}

static nl_status tell_disagreement(const nl_request *request, nl_error *err) {
  const nl_description *all = nl_tensor_data(&request->gathered);
  int other = dissenter(request);
  return nl_fail(err, NL_INVALID, "the ranks are out of step: rank %d is at %s, but rank %d is at %s",
                 nl_rank_in_job(request->comm, 0), all[0].text, nl_rank_in_job(request->comm, other), all[other].text);
}

static nl_status advance_request(nl_request *request, nl_error *err) {
  if (request->stage == NL_MEETING) {
    if (retire(request) > 0) return NL_OK;
    NL_TRY(start_moving(request, err));
  }
  if (request->stage == NL_DISAGREEING) return retire(request) > 0 ? NL_OK : tell_disagreement(request, err);
  do retire(request);
  while (post_piece(request));
  if (request->in_flight > 0) return NL_OK;
  if (request->target.storage) NL_TRY(copy(&request->target, &request->buffer, err));
  if (is_in_place(request->collective.kind))
    nl_tensor_changed(request->target.storage ? &request->target : &request->buffer);
  request->stage = NL_DONE;
  return NL_OK;
}

static nl_status advance_comm(nl_comm *comm, nl_error *err) {
  for (nl_request *request; (request = comm->first);) {
    NL_TRY(advance_request(request, err));
    if (request->stage != NL_DONE) break;
    comm->first = request->next;
    if (request->released) free_request(request);
  }
  return NL_OK;
}

/* Moves every communicator's requests along, without waiting. Fails from the first failure on. */
static nl_status advance_all(nl_error *err) {
  NL_TRY(nl_comm_check_thread(err));
  if (!nl_mpi) return NL_OK;
  /* Allocating can run the collector, and the collector can run any code. */
  if (advancing) return nl_fail(err, NL_INVALID, "a finalizer cannot use dist");
  advancing = true;
  for (nl_comm *comm = nl_world(); comm && failure_status == NL_OK; comm = comm->next)
    nl_break_off(advance_comm(comm, err), err);
  advancing = false;
  if (failure_status != NL_OK) *err = failure;
  return failure_status;
}

static void describe(nl_request *request, nl_collective collective) {
  static const char *const reductions[] = {[NL_COMM_SUM] = "sum", [NL_COMM_MAX] = "max", [NL_COMM_MIN] = "min"};
  nl_collective_kind kind = collective.kind;
  nl_error details = {""};
  if (is_in_place(kind))
    nl_append(&details, " (%s%s%s %s)", kind == NL_COMM_REDUCE ? reductions[collective.reduction] : "",
              kind == NL_COMM_REDUCE ? " of " : "", nl_dtype_name(collective.tensor->dtype),
              nl_shape_text(collective.tensor->shape).text);
  if (kind != NL_COMM_MEET && kind != NL_COMM_REDUCE && collective.root != NL_EVERY_RANK)
    nl_append(&details, " with root %d", collective.root);
  if (request->comm != nl_world()) nl_append(&details, " on %s", request->comm->name);
  snprintf(request->description.text, sizeof request->description.text, "%.120s%.118s", collective.label, details.text);
  request->header.signature = nl_hash_text(nl_hash_text(kind, collective.label), details.text);
}

static nl_status hold_tensor(nl_request *request, const nl_tensor *tensor, nl_error *err) {
  request->header.bytes = nl_tensor_count(tensor) * (int64_t)nl_dtype_bytes(tensor->dtype);
  nl_dtype dtype = request->collective.kind == NL_COMM_REDUCE ? nl_dtype_wide(tensor->dtype) : tensor->dtype;
  if (request->comm->size == 1 || (dtype == tensor->dtype && nl_tensor_has_layout(tensor, NL_CONTIGUOUS))) {
    request->buffer = nl_tensor_share(tensor);
    return NL_OK;
  }
  request->target = nl_tensor_share(tensor);
  NL_TRY(nl_tensor_new(&request->buffer, dtype, tensor->shape, NL_CONTIGUOUS, err));
  return copy(&request->buffer, &request->target, err);
}

static void enqueue(nl_request *request) {
  nl_comm *comm = request->comm;
  post(request, nl_mpi->exchange(comm->headers, &request->header, request->headers, sizeof(nl_header)));
  *(comm->first ? &comm->last->next : &comm->first) = request;
  comm->last = request;
}

nl_status nl_request_start(nl_request **started, nl_comm *comm, nl_collective collective, nl_error *err) {
  *started = NULL;
  nl_request *request = calloc(1, sizeof *request + comm->size * sizeof(nl_header));
  if (!request) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  request->comm = comm;
  request->collective = (nl_collective){collective.kind, .reduction = collective.reduction, .root = collective.root};
  describe(request, collective);
  nl_status status = collective.kind == NL_COMM_MEET ? NL_OK : hold_tensor(request, collective.tensor, err);
  if (status == NL_OK) status = advance_all(err);
  if (status != NL_OK) {
    free_request(request);
    return status;
  }
  if (comm->size > 1)
    enqueue(request);
  else
    request->stage = NL_DONE;
  *started = request;
  return NL_OK;
}

nl_status nl_request_test(nl_request *request, bool *done, nl_error *err) {
  nl_status status = advance_all(err);
  *done = request->stage == NL_DONE;
  return status;
}

const nl_tensor *nl_request_received(const nl_request *request) {
  nl_collective_kind kind = request->collective.kind;
  if (kind == NL_COMM_SEND || (kind == NL_COMM_GATHER && request->comm->size == 1)) return &request->buffer;
  return request->gathered.storage ? &request->gathered : NULL;
}

void nl_request_release(nl_request *request) {
  if (request && request->stage == NL_DONE)
    free_request(request);
  else if (request)
    request->released = true;
}
