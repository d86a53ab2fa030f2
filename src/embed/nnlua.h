/* nnlua.h: runs Lua with nnlua's libraries, exchanges tensors without copying, and predicts with trained weights.
 *
 * A function that can fail returns false, NULL or -1 and explains in `err`, which may be NULL. Unless it is asked to,
 * the library never exits, prints, installs a signal handler or starts MPI. */
#ifndef NNLUA_H
#define NNLUA_H
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  char text[2048];
} nnlua_error;

const char *nnlua_version(void);
/* How many threads one computation may use; by default, one for each usable core. Only while nothing computes. */
void nnlua_set_threads(int count);
/* Joins the job if a launcher such as mpiexec started the process. Call it before any thread starts. From then on, exit
 * waits for the other ranks, and an error within MPI is printed and ends the job. */
bool nnlua_start_mpi(nnlua_error *err);

/* Tensors. Each handle is a view of elements that last while any handle or Lua value refers to them. */

enum { NNLUA_MAX_RANK = 8 };
typedef enum { NNLUA_BYTE, NNLUA_INT, NNLUA_LONG, NNLUA_FLOAT, NNLUA_DOUBLE, NNLUA_HALF, NNLUA_BFLOAT16 } nnlua_type;

/* Only the library makes these, and their fields are to be read. */
typedef struct {
  void *data; /* the first element */
  nnlua_type type;
  int rank;
  int64_t size[NNLUA_MAX_RANK];
  int64_t stride[NNLUA_MAX_RANK]; /* in elements */
  bool read_only;
} nnlua_tensor;

/* Contiguous zeros. */
nnlua_tensor *nnlua_tensor_new(nnlua_type type, int rank, const int64_t *size, nnlua_error *err);
/* A view of the caller's memory, which is contiguous if `stride` is NULL. When nothing refers to it any more,
 * `release(owner)` is called, on any thread; not if this fails. Without `release`, keep the memory until the handle is
 * freed and the states that were given it are closed. */
nnlua_tensor *nnlua_tensor_wrap(void *data, nnlua_type type, int rank, const int64_t *size, const int64_t *stride,
                                void (*release)(void *owner), void *owner, nnlua_error *err);
/* Call this after writing to elements that Lua holds, so that nothing computed from the old ones is used again. */
void nnlua_tensor_changed(const nnlua_tensor *tensor);
void nnlua_tensor_free(nnlua_tensor *tensor); /* accepts NULL */

/* Lua. A state is for one thread at a time, and different states run at once. It is a lua_State, so lua.h works on it.
 */

typedef struct lua_State nnlua_state;

/* With Lua's libraries, and with torch, nn and the rest as globals. Its os.exit ends only the running call. */
nnlua_state *nnlua_new(nnlua_error *err);
void nnlua_close(nnlua_state *L); /* accepts NULL */

bool nnlua_run(nnlua_state *L, const char *code, nnlua_error *err);
/* Runs a script or an installed recipe. `arguments` is NULL or ends with NULL. */
bool nnlua_run_file(nnlua_state *L, const char *name, const char *const *arguments, nnlua_error *err);

/* Each sets a global. */
bool nnlua_set_number(nnlua_state *L, const char *name, double value, nnlua_error *err);
bool nnlua_set_string(nnlua_state *L, const char *name, const char *value, nnlua_error *err);
bool nnlua_set_tensor(nnlua_state *L, const char *name, const nnlua_tensor *value, nnlua_error *err);

/* Each evaluates an expression, such as "loss" or "model:forward(x)". Free the string with free. */
bool nnlua_get_number(nnlua_state *L, const char *expression, double *value, nnlua_error *err);
char *nnlua_get_string(nnlua_state *L, const char *expression, nnlua_error *err);
nnlua_tensor *nnlua_get_tensor(nnlua_state *L, const char *expression, nnlua_error *err);

/* For C functions that Lua calls. Like lauxlib.h's, these raise Lua errors. The second pushes a value too, and gives
 * a view that lasts while that is on the stack; with `writing`, its elements may be changed. */
void nnlua_push_tensor(nnlua_state *L, const nnlua_tensor *tensor);
const nnlua_tensor *nnlua_check_tensor(nnlua_state *L, int index, bool writing);

/* Prediction. Any number of threads may use one model at once, and they share its weights. */

typedef struct nnlua_model nnlua_model;

/* Reads what --weights takes. `flags` is NULL, or the recipe's flags and settings, ending with NULL. */
nnlua_model *nnlua_model_load(const char *weights, const char *const *flags, nnlua_error *err);
void nnlua_model_free(nnlua_model *model); /* when no thread is using it; accepts NULL */

/* From the content of an image file, or from 3 x H x W bytes of RGB, to contiguous floats:
 *   classify     each class's probability      rcf_edges  H x W probabilities of an edge
 *   reid_center  the feature                   openpose   a row for each person: x, y and v of each keypoint; a score
 */
nnlua_tensor *nnlua_predict(nnlua_model *model, const void *file, size_t bytes, nnlua_error *err);
nnlua_tensor *nnlua_predict_pixels(nnlua_model *model, const nnlua_tensor *pixels, nnlua_error *err);

/* The name of a classifier's output, from 0, or NULL if it has no such output. It lasts as long as the model. */
const char *nnlua_model_class(const nnlua_model *model, int index);

typedef struct {
  const char *name;
  int index;
  float probability;
} nnlua_guess;

/* Writes up to `most` of the likeliest classes, in order, and returns how many. */
int nnlua_classify(nnlua_model *model, const void *file, size_t bytes, nnlua_guess *top, int most, nnlua_error *err);

#ifdef __cplusplus
}
#endif
#endif
