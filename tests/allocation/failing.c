#include "failing.h"

#include <errno.h>
#include <lua.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's and the libraries' names
#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
#else
#define REAL(name) __libc_##name
#endif
void *REAL(malloc)(size_t bytes);
void *REAL(calloc)(size_t count, size_t bytes);
void *REAL(realloc)(void *block, size_t bytes);

/* The sanitizers allocate before they are ready to check anything. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

static atomic_int failing_kinds;
static atomic_int_fast64_t requests, first_refused, last_refused;
static _Thread_local bool may_fail; /* not while a sanitizer sets the thread up */

void failing_start(int kinds, int64_t first, int64_t last) {
  may_fail = true;
  requests = 0;
  first_refused = first;
  last_refused = last;
  failing_kinds = kinds;
}

int64_t failing_stop(void) {
  failing_kinds = 0;
  return requests;
}

UNCHECKED static bool refuses(int kind) {
  if (!(failing_kinds & kind) || !may_fail) return false;
  int64_t request = ++requests;
  if (request < first_refused || request > last_refused) return false;
  errno = ENOMEM;
  return true;
}

UNCHECKED void *malloc(size_t size) { return refuses(FAIL_C) ? NULL : REAL(malloc)(size); }
UNCHECKED void *calloc(size_t nmemb, size_t size) { return refuses(FAIL_C) ? NULL : REAL(calloc)(nmemb, size); }
UNCHECKED void *realloc(void *ptr, size_t size) { return refuses(FAIL_C) ? NULL : REAL(realloc)(ptr, size); }

/* The linker sends nnlua's calls of these three here. */

void *__real_nl_alloc(size_t bytes);
void *__wrap_nl_alloc(size_t bytes) { return refuses(FAIL_C) ? NULL : __real_nl_alloc(bytes); }

typedef struct {
  void *(*run)(void *);
  void *context;
} thread_start;

static void *begin_thread(void *given) {
  thread_start start = *(thread_start *)given;
  free(given);
  may_fail = true;
  return start.run(start.context);
}

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *context);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *context) {
  thread_start *start = refuses(FAIL_THREAD) ? NULL : REAL(malloc)(sizeof *start);
  if (!start) return EAGAIN;
  *start = (thread_start){run, context};
  int refusal = __real_pthread_create(thread, attributes, begin_thread, start);
  if (refusal) free(start);
  return refusal;
}

static void *allocate_for_lua(void *unused, void *block, size_t old_bytes, size_t bytes) {
  (void)unused, (void)old_bytes;
  if (bytes > 0) return refuses(FAIL_LUA) ? NULL : REAL(realloc)(block, bytes);
  free(block);
  return NULL;
}

lua_State *__wrap_luaL_newstate(void) { return lua_newstate(allocate_for_lua, NULL); }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
