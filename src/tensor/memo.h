/* memo.h: a tensor that was computed from another, and stays with that one's storage until it changes. Any thread may
 * call these. */
#ifndef NL_MEMO_H
#define NL_MEMO_H
#include "tensor/tensor.h"

/* Says how the result was computed, if there are several ways. */
typedef struct {
  int64_t words[10];
} nl_memo_key;

typedef enum {
  NL_MEMO_NEW,      /* the source has changed since it was last asked about, or was forgotten */
  NL_MEMO_REPEATED, /* it has not, so a result is worth keeping */
  NL_MEMO_FOUND,
} nl_memo_state;

/* Shares the result with the caller if it is found. */
nl_memo_state nl_memo_find(nl_tensor *result, const nl_tensor *source, nl_memo_key key);
/* Does nothing unless the last question about the source had this key. */
void nl_memo_keep(const nl_tensor *result, const nl_tensor *source, nl_memo_key key);
void nl_memo_forget(const nl_tensor *source);
/* For a storage that no one holds any more. */
void nl_memo_free_all(nl_storage *storage);

#endif
