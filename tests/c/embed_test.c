/* libnnlua, through its public header alone. */
#include <nnlua.h>

#include <lauxlib.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

static nnlua_error err;
static lua_State *L;
static double cores;

#define assert_ok(call) ((call) ? (void)0 : (print_error("%s\n", err.text), fail()))
#define assert_fails(call, expected)                                                                                   \
  (!(call) && strstr(err.text, expected) ? (void)0 : (print_error("%s\n", err.text), fail()))

static int open_state(void **unused) {
  (void)unused;
  L = nnlua_new(&err);
  return !L || (cores == 0 && !nnlua_get_number(L, "torch.info().threads", &cores, &err));
}

static int close_state(void **unused) {
  (void)unused;
  nnlua_close(L);
  return 0;
}

static double number(const char *expression) {
  double value = 0;
  assert_ok(nnlua_get_number(L, expression, &value, &err));
  return value;
}

static void values_cross_both_ways(void **unused) {
  (void)unused;
  assert_ok(nnlua_set_number(L, "n", 1.5, &err) && nnlua_set_string(L, "s", "]] \"", &err));
  assert_true(number("n * #s") == 6);
  char *text = nnlua_get_string(L, "s .. require('nnlua').version", &err);
  assert_string_equal(text + 4, nnlua_version());
  free(text);
  assert_int_equal(lua_gettop(L), 0);
}

static void errors_come_back_and_leave_the_state_usable(void **unused) {
  (void)unused;
  assert_fails(nnlua_run(L, "x =", &err), "near <eof>");
  assert_fails(nnlua_run(L, "torch.ones(2):add(torch.ones(3))", &err), "stack traceback");
  assert_fails(nnlua_run(L, "error(setmetatable({}, {__tostring = error}))", &err), "");
  assert_fails(nnlua_run(L, "os.exit(3)", &err), "exited with status 3");
  assert_fails(nnlua_get_number(L, "os.exit()", NULL, &err), "called os.exit");
  assert_fails(nnlua_get_tensor(L, "absent", &err), "expected a tensor from 'absent', got nil");
  assert_fails(nnlua_run_file(L, "absent", NULL, &err), "the recipes are: classify");
  assert_fails(nnlua_run_file(L, "classify", (const char *[]){"--lr", NULL}, &err), "--lr needs a value");
  assert_null(strstr(err.text, "traceback"));
  assert_fails(nnlua_run(L, NULL, &err), "NULL");
  assert_fails(nnlua_run(NULL, "", &err), "NULL");
  assert_false(nnlua_run(L, "error()", NULL));
  assert_ok(nnlua_run(L, "x = 1 os.exit(true) x = 2", &err));
  assert_true(number("x") == 1);
}

static void count_release(void *count) { ++*(int *)count; }

static void wrapped_memory_is_shared_and_released_once(void **unused) {
  (void)unused;
  int releases = 0;
  uint8_t rows[2][4] = {{1, 2, 3, 99}, {4, 5, 6, 99}};
  nnlua_tensor *x =
      nnlua_tensor_wrap(rows, NNLUA_BYTE, 2, (int64_t[]){3, 2}, (int64_t[]){1, 4}, count_release, &releases, &err);
  assert_ok(nnlua_set_tensor(L, "x", x, &err) && nnlua_run(L, "x[3]:mul(10)", &err));
  nnlua_tensor_free(x);
  assert_true(rows[0][2] == 30 && rows[1][2] == 60 && number("x:sum()") == 102);

  nnlua_tensor *column = nnlua_get_tensor(L, "x:select(2, 2)", &err);
  assert_true(column->data == rows[1] && column->type == NNLUA_BYTE && column->rank == 1 && column->size[0] == 3);
  nnlua_close(L);
  L = NULL;
  assert_int_equal(releases, 0);
  nnlua_tensor_free(column);
  assert_int_equal(releases, 1);
}

static void each_type_keeps_its_name(void **unused) {
  (void)unused;
  static const char *const names[] = {"byte", "int", "long", "float", "double", "half", "bfloat16"};
  for (nnlua_type type = NNLUA_BYTE; type <= NNLUA_BFLOAT16; type++) {
    nnlua_tensor *x = nnlua_tensor_new(type, 1, (int64_t[]){3}, &err);
    assert_ok(nnlua_set_tensor(L, "x", x, &err) && nnlua_set_string(L, "name", names[type], &err));
    nnlua_tensor *back = nnlua_get_tensor(L, "x:dtype() == name and x:double():norm() == 0 and x", &err);
    assert_true(back && back->type == type && back->data == x->data);
    nnlua_tensor_free(back);
    nnlua_tensor_free(x);
  }
}

static void impossible_tensors_are_refused(void **unused) {
  (void)unused;
  float data[4];
  const int64_t two[] = {2, 2};
  assert_fails(nnlua_tensor_new((nnlua_type)7, 1, two, &err), "not a type");
  assert_fails(nnlua_tensor_new(NNLUA_FLOAT, 9, two, &err), "rank of 9");
  assert_fails(nnlua_tensor_new(NNLUA_FLOAT, 1, (int64_t[]){-1}, &err), "cannot have size -1");
  assert_fails(nnlua_tensor_new(NNLUA_FLOAT, 1, (int64_t[]){(int64_t)1 << 45}, &err), "out of memory");
  assert_fails(nnlua_tensor_wrap(NULL, NNLUA_FLOAT, 1, two, NULL, NULL, NULL, &err), "NULL");
  assert_fails(nnlua_tensor_wrap((char *)data + 1, NNLUA_FLOAT, 1, two, NULL, NULL, NULL, &err), "not aligned");
  assert_fails(nnlua_tensor_wrap(data, NNLUA_FLOAT, 2, two, (int64_t[]){2, -1}, NULL, NULL, &err), "stride[1]");
  assert_fails(nnlua_tensor_wrap(data, NNLUA_FLOAT, 1, two, (int64_t[]){INT64_MAX}, NULL, NULL, &err), "stride[0]");
}

static void changed_weights_are_packed_again(void **unused) {
  (void)unused;
  assert_ok(nnlua_run(L, "conv = nn.SpatialConvolution(16, 16, {kernel = 3, bias = false}):evaluate()", &err));
  nnlua_tensor *weight = nnlua_get_tensor(L, "conv.weight:fill(1)", &err);
  for (int i = 0; i < 3; i++) assert_float_equal(number("conv:forward(torch.ones(1, 16, 3, 3)):mean()"), 144, 1e-3);
  *(float *)weight->data = 17;
  nnlua_tensor_changed(weight);
  assert_float_equal(number("conv:forward(torch.ones(1, 16, 3, 3)):mean()"), 145, 1e-3);
  nnlua_tensor_free(weight);
}

static int negate_first(lua_State *state) {
  const nnlua_tensor *x = nnlua_check_tensor(state, 1, true);
  luaL_argcheck(state, x->type == NNLUA_FLOAT, 1, "floats expected");
  *(float *)x->data *= -1;
  nnlua_push_tensor(state, x);
  return 1;
}

static void c_functions_take_and_return_tensors(void **unused) {
  (void)unused;
  lua_register(L, "negate", negate_first);
  assert_true(number("negate(torch.ones(3)):sum()") == 1);
  assert_fails(nnlua_run(L, "negate(1)", &err), "Tensor expected");
  assert_fails(nnlua_run(L, "negate(torch.ones(1):expand(2))", &err), "expanded");
}

static void *use_dist(void *sum) {
  nnlua_get_number(L, "dist.world:allreduce(torch.ones(1 << 20)):sum()", sum, &err);
  return NULL;
}

/* The main thread then grows the arena, which must not run the collector of the state that is gone. */
static void *close_elsewhere(void *sum) {
  use_dist(sum);
  nnlua_close(L);
  return NULL;
}

static void a_state_moves_between_threads(void **unused) {
  (void)unused;
  double sum = number("torch.ones(3):sum()");
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, close_elsewhere, &sum), 0);
  pthread_join(thread, NULL);
  L = nnlua_new(&err);
  assert_ok(sum == 1 << 20);
  assert_true(number("torch.ones(1 << 23):sum()") == 1 << 23);
}

static void *profile_and_close(void *rows) {
  nnlua_get_number(L, "torch.ones(3):exp() and #require('profiler').stop():rows()", rows, &err);
  nnlua_run(L, "nn.Log():forward(torch.zeros(1))", &err);
  nnlua_close(L);
  return NULL;
}

static void the_profiler_and_anomaly_detection_move_with_their_state(void **unused) {
  (void)unused;
  assert_ok(nnlua_run(L, "require('profiler').start() nn.detectAnomaly { path = false }", &err));
  double rows = 0;
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, NULL, profile_and_close, &rows), 0);
  pthread_join(thread, NULL);
  assert_true(rows > 0);
  assert_non_null(strstr(err.text, "log gave infinity"));
  L = nnlua_new(&err);
  assert_true(number("nn.Log():forward(torch.zeros(1)):lt(0):sum()") == 1);
}

static void a_forked_child_computes(void **unused) {
  (void)unused;
  const char *expression = "torch.ones(1 << 20):add(1):sum()";
  nnlua_set_threads(3);
  assert_true(number(expression) == 1 << 21);
  pid_t child = fork();
  if (child == 0) {
    double sum = 0, threads = 0;
    nnlua_get_number(L, expression, &sum, NULL);
    nnlua_get_number(L, "#require('sys').list('/proc/self/task')", &threads, NULL);
    _exit(sum == 1 << 21 ? (int)threads : 0);
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_true(WIFEXITED(status));
  assert_int_equal(WEXITSTATUS(status), 3);
}

enum { SIDE = 40, THREADS = 4, ROUNDS = 5 };
static nnlua_model *model;

typedef struct {
  uint8_t pixels[SIDE][SIDE][3];
  float chances[3];
  int agreements;
} picture;

static nnlua_tensor *predict(picture *p) {
  nnlua_tensor *pixels = nnlua_tensor_wrap(p->pixels, NNLUA_BYTE, 3, (int64_t[]){3, SIDE, SIDE},
                                           (int64_t[]){1, (int64_t)3 * SIDE, 3}, NULL, NULL, NULL);
  nnlua_tensor *chances = nnlua_predict_pixels(model, pixels, NULL);
  nnlua_tensor_free(pixels);
  return chances;
}

static void *predict_again(void *context) {
  picture *p = context;
  for (int round = 0; round < ROUNDS; round++) {
    nnlua_tensor *chances = predict(p);
    p->agreements += chances && memcmp(chances->data, (void *)p->chances, sizeof p->chances) == 0;
    nnlua_tensor_free(chances);
  }
  return NULL;
}

/* From a file that is gone by the time that the model is used. */
static void load_model(void) {
  assert_ok(
      nnlua_run(L,
                "path = os.tmpname() local settings = {arch = 'tiny', input_size = 32}\n"
                "local about = require('train.checkpoint').describe('weights', 'classify', {'a', 'b', 'c'}, settings)\n"
                "local model = require('models').classifier('tiny', {classes = 3})\n"
                "require('torch.safetensors').write(path, model:state(), about)",
                &err));
  char *path = nnlua_get_string(L, "path", &err);
  assert_fails(nnlua_model_load(path, (const char *[]){"--help", NULL}, &err), "is for the command line");
  assert_ok(model = nnlua_model_load(path, NULL, &err));
  unlink(path);
  assert_fails(nnlua_model_load(path, NULL, &err), path);
  free(path);
}

static void threads_get_the_bits_that_one_does(void **unused) {
  (void)unused;
  load_model();
  static picture pictures[THREADS];
  for (int i = 0; i < THREADS; i++) {
    memset(pictures[i].pixels, 80 * i, sizeof pictures[i].pixels);
    nnlua_tensor *chances = predict(&pictures[i]);
    assert_true(chances && chances->rank == 1 && chances->size[0] == 3);
    memcpy(pictures[i].chances, chances->data, sizeof pictures[i].chances);
    nnlua_tensor_free(chances);
  }
  assert_memory_not_equal(pictures[0].chances, pictures[1].chances, sizeof pictures[0].chances);
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; i++) assert_int_equal(pthread_create(&threads[i], NULL, predict_again, &pictures[i]), 0);
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < THREADS; i++) assert_int_equal(pictures[i].agreements, ROUNDS);
  nnlua_model_free(model);
}

/* A camera has only a few buffers. */
static void a_frame_is_released_at_once_even_if_refused(void **unused) {
  (void)unused;
  load_model();
  static uint8_t frame[3][SIDE][SIDE];
  for (int channels = 2; channels <= 3; channels++) {
    int releases = 0;
    const int64_t size[] = {channels, SIDE, SIDE};
    nnlua_tensor *pixels = nnlua_tensor_wrap(frame, NNLUA_BYTE, 3, size, NULL, count_release, &releases, &err);
    nnlua_tensor *chances = nnlua_predict_pixels(model, pixels, &err);
    assert_int_equal(chances != NULL, channels == 3);
    nnlua_tensor_free(pixels);
    assert_int_equal(releases, 1);
    nnlua_tensor_free(chances);
  }
  nnlua_model_free(model);
}

static void only_the_host_changes_the_thread_budget(void **unused) {
  (void)unused;
  nnlua_set_threads(2);
  assert_ok(nnlua_run(L, "torch.setnumthreads(5)", &err));
  assert_true(number("torch.getnumthreads()") == 2);
}

static void *classify_a_dot(void *count) {
  nnlua_guess best;
  *(int *)count = nnlua_classify(model, "P5 1 1 255 a", 12, &best, 1, NULL);
  return NULL;
}

/* The model gives no answer until two Lua states are inside it. */
static void two_callers_compute_at_once(void **unused) {
  (void)unused;
  if (cores < 2) skip();
  assert_ok(nnlua_run_file(L, "tests/support/meeting.lua", NULL, &err));
  char *weights = nnlua_get_string(L, "weights", &err), *arch = nnlua_get_string(L, "arch", &err);
  assert_ok(model = nnlua_model_load(weights, (const char *[]){"--arch", arch, NULL}, &err));
  int counts[2];
  pthread_t other;
  assert_int_equal(pthread_create(&other, NULL, classify_a_dot, &counts[1]), 0);
  classify_a_dot(&counts[0]);
  pthread_join(other, NULL);
  assert_true(counts[0] == 1 && counts[1] == 1);
  nnlua_model_free(model);
  free(weights);
  free(arch);
}

static void guesses_come_in_order(void **unused) {
  (void)unused;
  load_model();
  const char file[] = "P5 2 1 255 az";
  nnlua_guess top[5], best;
  assert_int_equal(nnlua_classify(model, file, strlen(file), top, 5, &err), 3);
  assert_true(top[0].probability > top[1].probability && top[1].probability > top[2].probability);
  assert_float_equal(top[0].probability + top[1].probability + top[2].probability, 1, 1e-6);
  for (int i = 0; i < 3; i++) assert_int_equal(top[i].name[0], 'a' + top[i].index);
  assert_fails(nnlua_classify(model, file, 12, &best, 1, &err) != -1, "cannot decode image");
  assert_fails(nnlua_classify(model, file, 0, &best, 1, &err) != -1, "cannot decode image");
  assert_int_equal(nnlua_classify(model, file, strlen(file), &best, 1, &err), 1);
  assert_ptr_equal(best.name, nnlua_model_class(model, top[0].index));
  assert_null(nnlua_model_class(model, 3));
  nnlua_model_free(model);
}

static void the_process_is_left_alone(void **unused) {
  (void)unused;
  struct sigaction before[NSIG] = {0}, after;
  for (int signal = 1; signal < NSIG; signal++) sigaction(signal, NULL, &before[signal]);
  setenv("PMI_SIZE", "2", true);
  setenv("RANK_SIZE", "2", true);
  load_model();
  nnlua_model_free(model);
  assert_true(number("dist.world:size()") == 1);
  assert_ok(nnlua_run(L, "for line in io.lines '/proc/self/maps' do assert(not line:find 'libmpi') end", &err));
  for (int signal = 1; signal < NSIG; signal++)
    assert_true(sigaction(signal, NULL, &after) != 0 || after.sa_handler == before[signal].sa_handler);
}

#define IN_A_STATE(test) cmocka_unit_test_setup_teardown(test, open_state, close_state)

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_A_STATE(the_process_is_left_alone),
      IN_A_STATE(values_cross_both_ways),
      IN_A_STATE(errors_come_back_and_leave_the_state_usable),
      IN_A_STATE(wrapped_memory_is_shared_and_released_once),
      IN_A_STATE(each_type_keeps_its_name),
      IN_A_STATE(impossible_tensors_are_refused),
      IN_A_STATE(changed_weights_are_packed_again),
      IN_A_STATE(c_functions_take_and_return_tensors),
      IN_A_STATE(a_state_moves_between_threads),
      IN_A_STATE(the_profiler_and_anomaly_detection_move_with_their_state),
      IN_A_STATE(a_forked_child_computes),
      IN_A_STATE(threads_get_the_bits_that_one_does),
      IN_A_STATE(a_frame_is_released_at_once_even_if_refused),
      IN_A_STATE(only_the_host_changes_the_thread_budget),
      IN_A_STATE(two_callers_compute_at_once),
      IN_A_STATE(guesses_come_in_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
