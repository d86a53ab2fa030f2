#include "failing.h"

#include <dlfcn.h>
#include <errno.h>
#include <lua.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

enum { COUNTED_FOR_A_FILE = 2 }; /* a request, and its repeat after a collection */

static atomic_int failing_kinds;
static atomic_int_fast64_t requests, first_refused, last_refused;
static void (*_Atomic observer)(int64_t request);
static _Thread_local bool may_fail; /* not while a sanitizer sets the thread up */
static _Thread_local void (*pending_pause)(void);
static _Thread_local FILE *compiled_file;
static _Thread_local int compilers_requests;

void failing_refuse(int64_t first, int64_t last) {
  first_refused = first;
  last_refused = last;
}

bool failing_refuses(int64_t request) { return request >= first_refused && request <= last_refused; }

void failing_start(int kinds, int64_t first, int64_t last) {
  may_fail = true;
  requests = 0;
  failing_refuse(first, last);
  failing_kinds = kinds;
}

int64_t failing_stop(void) {
  failing_kinds = 0;
  observer = NULL;
  return requests;
}

void failing_observe(void (*observe)(int64_t request)) { observer = observe; }

void failing_pause_thread(void (*pause)(void)) {
  may_fail = false;
  pending_pause = pause;
}

UNCHECKED static bool refuses(int kind) {
  if (!(failing_kinds & kind) || !may_fail) return false;
  if (kind == FAIL_LUA && compiled_file && ++compilers_requests > COUNTED_FOR_A_FILE) return false;
  int64_t request = ++requests;
  int kept = errno;
  void (*observe)(int64_t) = observer;
  if (observe) observe(request);
  errno = failing_refuses(request) ? ENOMEM : kept;
  return failing_refuses(request);
}

extern const char __executable_start[], etext[];

UNCHECKED static bool refuses_caller(const char *caller) {
  return refuses(caller >= __executable_start && caller < etext ? FAIL_OWN : FAIL_LIBRARY);
}

#define REFUSED() refuses_caller(__builtin_return_address(0))
UNCHECKED void *malloc(size_t size) { return REFUSED() ? NULL : REAL(malloc)(size); }
UNCHECKED void *calloc(size_t nmemb, size_t size) { return REFUSED() ? NULL : REAL(calloc)(nmemb, size); }
UNCHECKED void *realloc(void *ptr, size_t size) { return REFUSED() ? NULL : REAL(realloc)(ptr, size); }

/* Lua calls this only as it compiles a file, which it closes before running it. */
int feof(FILE *stream) {
  Dl_info caller;
  if (stream != compiled_file && dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "liblua"))
    compiled_file = stream, compilers_requests = 0;
  return feof_unlocked(stream);
}

int fclose(FILE *stream) {
  static int (*_Atomic next_fclose)(FILE *);
  if (!next_fclose) next_fclose = dlsym(RTLD_NEXT, "fclose");
  if (stream == compiled_file) compiled_file = NULL;
  return next_fclose(stream);
}

/* The linker sends nnlua's calls of these three here. */

void *__real_nl_alloc(size_t bytes);
void *__wrap_nl_alloc(size_t bytes) { return refuses(FAIL_OWN) ? NULL : __real_nl_alloc(bytes); }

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
  void (*pause)(void) = pending_pause;
  pending_pause = NULL;
  if (pause) pause();
  if (bytes > 0) return refuses(FAIL_LUA) ? NULL : REAL(realloc)(block, bytes);
  free(block);
  return NULL;
}

lua_State *__wrap_luaL_newstate(void) { return lua_newstate(allocate_for_lua, NULL); }
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
