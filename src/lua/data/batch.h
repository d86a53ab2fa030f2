/* batch.h: one batch being assembled from the values that a Lua function returns for each of its samples. Any thread
 * may fill a slot, from its own Lua state. */
#ifndef NLUA_BATCH_H
#define NLUA_BATCH_H
#include "lua/binding.h"

enum { NLUA_MAX_FIELDS = 16 }; /* values per sample */

typedef struct {
  bool happened, is_mistake;
  int64_t slot; /* -1 if no sample is to blame */
  char text[4096];
} nlua_failure;

typedef struct nlua_batch {
  atomic_int references;
  atomic_bool abandoned; /* by the state that asked for it */
  bool started;
  uint64_t seed, epoch, first_place; /* what each sample's randomness comes from */
  int field_count;                   /* slot 0 decides this, and the fields' types and shapes */
  nl_tensor fields[NLUA_MAX_FIELDS];

  /* Progress under workers, guarded by their lock. */
  struct nlua_batch *next;
  int64_t claimed, finished; /* slots are claimed in order */
  bool shaped;               /* slot 0 is stored */
  nlua_failure failure;      /* of the lowest slot that failed, so that it does not depend on timing */

  int64_t size;
  int64_t samples[];
} nlua_batch;

/* Adds `Batch` to the table on top of the stack. */
void nlua_open_batch(lua_State *L);

/* Takes a batch that nothing has begun to fill, and marks it as started. */
nlua_batch *nlua_start_batch(lua_State *L, int index);
nlua_batch *nlua_check_batch(lua_State *L, int index);
/* Closes the userdata at `index`, and pushes an owner that no Lua code can reach and that closes on return. */
nlua_batch *nlua_consume_batch(lua_State *L, int index);
void nlua_batch_release(nlua_batch *batch);

/* Seeds this state's generators for the slot and calls the function at `produce` with the slot's sample number.
 * Returns how many values that pushed. */
int nlua_batch_produce(lua_State *L, int produce, const nlua_batch *batch, int64_t slot);
/* Pops those values into the slot. Slot 0 must be stored before any other. */
void nlua_batch_store(lua_State *L, int count, nlua_batch *batch, int64_t slot);
/* Pushes the tensors of a batch that is complete, and returns how many. */
int nlua_batch_push_fields(lua_State *L, nlua_batch *batch);

#endif
