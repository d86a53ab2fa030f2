#include "layer.h"

#include "base/arith.h"
#include <stdlib.h>
#include <string.h>

const char layer_syntax[] =
    "A layer is its input's shape and then fields, as in 64x128x32x16,filters=256,kernel=3,stride=2\n"
    "  filters, groups                  by default the input's channels, and 1\n"
    "  kernel, stride, dilation, pad    N or HxW; by default 1, and the padding that keeps the map's size\n"
    "  forward, data, weight            COUNT+STAGE+...: a pass to time, which may be given again with other stages.\n"
    "                                   By default all three, as between batch norms and ReLUs\n"
    "The stages are normalize and activate on the input; bias, fold, add, clamp and moments on the output;\n"
    "terms on the output's gradient; and add, gate and sums on the input's. With both,\n"
    "the two gradients come from one pass, and each is given half its time.\n";

static const char *const pass_names[PASSES] = {"forward=", "data=", "weight="};
static const char *const stage_names[] = {"normalize", "activate", "bias", "fold", "add", "clamp",
                                          "moments",   "terms",    "gate", "sums", "both"}; /* by bit */

/* These consume what they read from the front of *text. */
static bool take(const char **text, const char *wanted) {
  bool found = strncmp(*text, wanted, strlen(wanted)) == 0;
  if (found) *text += strlen(wanted);
  return found;
}

static bool take_number(const char **text, int *number, int least) {
  enum { MOST = 1 << 15 }; /* so that no product of four overflows */
  char *end;
  long value = strtol(*text, &end, 10);
  if (end == *text || value < least || value > MOST) return false;
  *text = end;
  *number = (int)value;
  return true;
}

static bool take_pair(const char **text, int pair[2], int least) {
  if (!take_number(text, &pair[0], least)) return false;
  pair[1] = pair[0];
  return !take(text, "x") || take_number(text, &pair[1], least);
}

static bool take_use(const char **text, layer *l, int pass) {
  layer_use use = {.pass = pass};
  if (l->use_count == MOST_USES || !take_number(text, &use.count, 1)) return false;
  while (take(text, "+")) {
    int bit = 0;
    while (bit < NL_COUNT_OF(stage_names) && !take(text, stage_names[bit])) bit++;
    if (bit == NL_COUNT_OF(stage_names)) return false;
    use.stages |= 1 << bit;
  }
  l->uses[l->use_count++] = use;
  return true;
}

static bool take_field(const char **text, layer *l, int *filters) {
  if (take(text, "filters=")) return take_number(text, filters, 1);
  if (take(text, "groups=")) return take_number(text, &l->window.groups, 1);
  if (take(text, "kernel=")) return take_pair(text, l->window.kernel, 1);
  if (take(text, "stride=")) return take_pair(text, l->window.stride, 1);
  if (take(text, "dilation=")) return take_pair(text, l->window.dilation, 1);
  if (take(text, "pad=")) return take_pair(text, l->window.pad, 0);
  for (int pass = 0; pass < PASSES; pass++)
    if (take(text, pass_names[pass])) return take_use(text, l, pass);
  return false;
}

static void add_usual_uses(layer *l) {
  const nl_window *w = &l->window;
  bool is_stem = l->input.size[1] == 3; /* it reads the images as they are, and nothing wants their gradient */
  int load = is_stem ? 0 : NORMALIZE | ACTIVATE;
  int terms = w->groups == 1 && (w->kernel[0] == 1 || w->stride[0] > 1) ? TERMS : 0;
  l->uses[l->use_count++] = (layer_use){FORWARD, 1, load | MOMENTS};
  if (!is_stem) l->uses[l->use_count++] = (layer_use){DATA_GRADIENT, 1, terms | load | GATE | SUMS};
  l->uses[l->use_count++] = (layer_use){WEIGHT_GRADIENT, 1, terms | load};
}

nl_status layer_parse(layer *l, const char *word, nl_error *err) {
  *l = (layer){.window = {{1, 1}, {1, 1}, {-1, -1}, {1, 1}, 1, false}};
  nl_window *w = &l->window;
  const char *text = word;
  int size[4] = {0};
  bool is_sound = true;
  for (int d = 0; d < 4 && is_sound; d++) is_sound = (d == 0 || take(&text, "x")) && take_number(&text, &size[d], 1);
  int filters = size[1];
  while (is_sound && *text) is_sound = take(&text, ",") && take_field(&text, l, &filters);
  if (!is_sound) return nl_fail(err, NL_INVALID, "cannot read the layer '%s' at '%s'; see --help", word, text);
  if (size[1] % w->groups != 0 || filters % w->groups != 0)
    return nl_fail(err, NL_INVALID, "the groups of '%s' do not divide its channels and filters", word);

  l->input = NL_SHAPE(size[0], size[1], size[2], size[3]);
  l->weight = NL_SHAPE(filters, size[1] / w->groups, w->kernel[0], w->kernel[1]);
  l->output = NL_SHAPE(size[0], filters, 0, 0);
  for (int axis = 0; axis < 2; axis++) {
    int reach = (w->kernel[axis] - 1) * w->dilation[axis];
    if (w->pad[axis] < 0) w->pad[axis] = reach / 2;
    int room = size[2 + axis] + 2 * w->pad[axis] - reach - 1;
    if (room < 0) return nl_fail(err, NL_INVALID, "the kernel of '%s' is larger than its map", word);
    l->output.size[2 + axis] = room / w->stride[axis] + 1;
  }
  if (l->use_count == 0) add_usual_uses(l);
  return NL_OK;
}
