/* context.h: what the bindings keep for each Lua state, and how they raise. */
#ifndef NLUA_CONTEXT_H
#define NLUA_CONTEXT_H
#include "base/trace.h"
#include "graph/anomaly.h"
#include "lua/binding.h"
#include "nn/pass.h"

/* A pass as userdata. Its user value is a table of what must live as long as it does. */
typedef struct nlua_pass {
  nl_pass core;
  bool freed;
  struct nlua_pass *outer;    /* while it records: the pass that a hand-written module suspended, if any */
  lua_State *backward_caller; /* during backward: the state that has it as argument 1 */
} nlua_pass;

typedef struct {
  nl_rng rng;
  nlua_pass *recording; /* the pass of the `forward` that is running, unless that is suspended */
  nlua_pass *innermost; /* the same, suspended or not */
  int backwards;        /* how many are running */
  size_t uncharged;     /* bytes of new storage that the collector has not been told of */
  nl_trace *trace;      /* the profiler's, while it runs */
  nl_watch *watch;      /* while anomalies are looked for */
  lua_State *main;
} nlua_context;

/* Also gives this thread the state's trace and watch, and its collector to run before the arena grows. */
nlua_context *nlua_context_of(lua_State *L);
/* Takes those from this thread, because the state may next be used, or closed, on another. */
void nlua_detach_thread(void);
/* Tells the collector of memory that it cannot see. */
void nlua_charge(lua_State *L, size_t bytes);

/* A finalizer can run at any allocation, in the middle of a binding or a kernel. So it may not take away what they use.
 * The second raises "a finalizer cannot " and `what`. */
bool nlua_in_finalizer(lua_State *L);
void nlua_refuse_in_finalizer(lua_State *L, const char *what);

/* Pushes the metatable of this name, which scripts cannot get. If memory runs out, no half-made one stays behind. */
void nlua_push_metatable(lua_State *L, const char *name, const luaL_Reg *metamethods);

#define NLUA_PASS "nn.Pass"
nlua_pass *nlua_push_pass(lua_State *L); /* freed when closed or collected */

/* The registry key of the pass that is recording. */
#define NLUA_RECORDING "nnlua.recording"

/* Like luaL_error, but at the nearest line outside nnlua's own libraries. */
_Noreturn void nlua_raise(lua_State *L, const char *format, ...);

#endif
