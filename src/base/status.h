/* status.h: how the core reports failure. It returns a status and never aborts on a caller's mistake. */
#ifndef NL_STATUS_H
#define NL_STATUS_H

typedef enum {
  NL_OK = 0,
  NL_INVALID,   /* the caller's mistake: a shape, type, value or state */
  NL_NO_MEMORY, /* an allocation failed */
  NL_BAD_FILE,  /* a file cannot be read or written, or is damaged */
} nl_status;

/* A fixed buffer, so that reporting an error cannot fail and leaves nothing to free. */
typedef struct {
  char text[1024];
} nl_error;

void nl_error_set(nl_error *err, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Writes the message and evaluates to `status`. */
#define nl_fail(err, status, ...) (nl_error_set(err, __VA_ARGS__), (status))

/* Returns from the calling function unless `call` succeeds. */
#define NL_TRY(call)                                                                                                   \
  do {                                                                                                                 \
    nl_status tried = (call);                                                                                          \
    if (tried != NL_OK) return tried;                                                                                  \
  } while (0)

#endif
