#include "tensor/memo.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A storage has one for each offset that was asked about. */
typedef struct nl_memo {
  struct nl_memo *next;
  int64_t offset;
  uint64_t version;
  nl_memo_key key;
  nl_tensor result;
} nl_memo;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static nl_memo **place_of(const nl_tensor *source) {
  nl_memo **place = &source->storage->memos;
  while (*place && (*place)->offset != source->offset) place = &(*place)->next;
  return place;
}

static bool is_current(const nl_memo *memo, const nl_tensor *source, const nl_memo_key *key) {
  return memo && memo->version == source->storage->version && memcmp(&memo->key, key, sizeof *key) == 0;
}

static void remove_memo(nl_memo **place) {
  nl_memo *memo = *place;
  if (!memo) return;
  *place = memo->next;
  nl_tensor_release(&memo->result);
  free(memo);
}

/* Without memory for it, the question is just not remembered. */
static void note_question(nl_memo **place, const nl_tensor *source, nl_memo_key key) {
  remove_memo(place);
  nl_memo *memo = malloc(sizeof *memo);
  if (!memo) return;
  *memo = (nl_memo){.next = *place, .offset = source->offset, .version = source->storage->version, .key = key};
  *place = memo;
}

nl_memo_state nl_memo_find(nl_tensor *result, const nl_tensor *source, nl_memo_key key) {
  pthread_mutex_lock(&lock);
  nl_memo **place = place_of(source);
  nl_memo_state state = NL_MEMO_NEW;
  if (is_current(*place, source, &key)) {
    *result = nl_tensor_share(&(*place)->result);
    state = result->storage ? NL_MEMO_FOUND : NL_MEMO_REPEATED;
  } else {
    note_question(place, source, key);
  }
  pthread_mutex_unlock(&lock);
  return state;
}

void nl_memo_keep(const nl_tensor *result, const nl_tensor *source, nl_memo_key key) {
  pthread_mutex_lock(&lock);
  nl_memo *memo = *place_of(source);
  if (is_current(memo, source, &key) && !memo->result.storage) memo->result = nl_tensor_share(result);
  pthread_mutex_unlock(&lock);
}

void nl_memo_forget(const nl_tensor *source) {
  pthread_mutex_lock(&lock);
  remove_memo(place_of(source));
  pthread_mutex_unlock(&lock);
}

void nl_memo_free_all(nl_storage *storage) {
  while (storage->memos) remove_memo(&storage->memos);
}
