/* Trains a small network on points that this program makes, and reads its answers in place.
 *   cc train.c $(pkg-config --cflags --libs nnlua) -o train */
#include <nnlua.h>
#include <stdio.h>
#include <stdlib.h>

enum { BATCH = 64, STEPS = 300 };

static const char script[] = "torch.manualSeed(1)\n"
                             "model = nn.Sequential():add(nn.Linear(2, 32)):add(nn.ReLU()):add(nn.Linear(32, 2))\n"
                             "local criterion, adam = nn.CrossEntropyCriterion(), optim.Adam(model, {lr = 0.02})\n"
                             "function step()\n"
                             "  local output = model:forward(points)\n"
                             "  local loss = criterion:forward(output, labels)\n"
                             "  model:zeroGradParameters()\n"
                             "  model:backward(points, criterion:backward(output, labels))\n"
                             "  adam:step()\n"
                             "  return loss\n"
                             "end";

static float points[BATCH][2];
static int64_t labels[BATCH];
static nnlua_error err;

static void check(bool succeeded) {
  if (succeeded) return;
  fprintf(stderr, "%s\n", err.text);
  exit(EXIT_FAILURE);
}

/* Class 1 is inside a circle, and class 2 outside. */
static void draw_batch(const nnlua_tensor *x, const nnlua_tensor *y) {
  for (int i = 0; i < BATCH; i++) {
    float a = points[i][0] = (float)(2 * drand48() - 1), b = points[i][1] = (float)(2 * drand48() - 1);
    labels[i] = a * a + b * b < 0.6 ? 1 : 2;
  }
  nnlua_tensor_changed(x);
  nnlua_tensor_changed(y);
}

int main(void) {
  nnlua_state *lua = nnlua_new(&err);
  check(lua && nnlua_run(lua, script, &err));
  nnlua_tensor *x = nnlua_tensor_wrap(points, NNLUA_FLOAT, 2, (int64_t[]){BATCH, 2}, NULL, NULL, NULL, &err);
  nnlua_tensor *y = nnlua_tensor_wrap(labels, NNLUA_LONG, 1, (int64_t[]){BATCH}, NULL, NULL, NULL, &err);
  check(x && y && nnlua_set_tensor(lua, "points", x, &err) && nnlua_set_tensor(lua, "labels", y, &err));

  for (int step = 1; step <= STEPS; step++) {
    double loss;
    draw_batch(x, y);
    check(nnlua_get_number(lua, "step()", &loss, &err));
    if (step == 1 || step % 100 == 0) printf("step %d: loss %.3f\n", step, loss);
  }

  draw_batch(x, y);
  nnlua_tensor *output = nnlua_get_tensor(lua, "model:evaluate():forward(points)", &err);
  check(output != NULL);
  const float(*logits)[2] = output->data;
  int right = 0;
  for (int i = 0; i < BATCH; i++) right += labels[i] == (logits[i][0] > logits[i][1] ? 1 : 2);
  printf("%d of %d new points are right\n", right, BATCH);

  nnlua_tensor_free(output);
  nnlua_tensor_free(x);
  nnlua_tensor_free(y);
  nnlua_close(lua);
  return EXIT_SUCCESS;
}
