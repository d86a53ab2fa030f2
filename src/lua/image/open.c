/* The module "image.core". An image is C×H×W or H×W, at any strides; results are contiguous. */
#include "image/codec.h"
#include "lua/binding.h"
#include <math.h>

/* An image argument: its pixels, and the rank that results take from it. */
typedef struct {
  nl_image pixels;
  int rank;
} argument;

/* Of a tensor whose rows are dense. */
static nl_image pixels_of(const nl_tensor *given) {
  const int64_t *size = given->shape.size;
  nl_tensor x = given->shape.rank == 3 ? *given : nl_tensor_expand(given, NL_SHAPE(1, size[0], size[1]));
  int64_t bytes = (int64_t)nl_dtype_bytes(x.dtype);
  size = x.shape.size;
  return (nl_image){nl_tensor_data(&x), x.dtype, size[0], size[1], size[2], x.stride[0] * bytes, x.stride[1] * bytes};
}

static nl_image push_like(lua_State *L, const argument *x, nl_dtype dtype, int64_t height, int64_t width) {
  nl_shape shape = x->rank == 3 ? NL_SHAPE(x->pixels.channels, height, width) : NL_SHAPE(height, width);
  return pixels_of(nlua_push_tensor(L, dtype, shape));
}

/* If its rows are not dense, a copy replaces the argument on the stack. */
static argument check_image(lua_State *L, int index) {
  const nl_tensor *x = nlua_check_tensor(L, index);
  int rank = x->shape.rank;
  if ((rank != 2 && rank != 3) || nl_tensor_count(x) == 0)
    luaL_argerror(L, index, lua_pushfstring(L, "expected CxHxW or HxW, got size %s", nl_shape_text(x->shape).text));
  return (argument){pixels_of(x->stride[rank - 1] == 1 ? x : nlua_check_dense(L, index, x->dtype)), rank};
}

static argument check_byte_image(lua_State *L, int index) {
  argument x = check_image(L, index);
  if (x.pixels.dtype != NL_U8 || x.pixels.channels > NL_MAX_CHANNELS)
    luaL_argerror(L, index,
                  lua_pushfstring(L, "expected 1 to 4 channels of bytes, got %I of %ss", (lua_Integer)x.pixels.channels,
                                  nl_dtype_name(x.pixels.dtype)));
  return x;
}

static int64_t check_between(lua_State *L, int index, lua_Integer low, lua_Integer high) {
  lua_Integer value = luaL_checkinteger(L, index);
  if (value < low || value > high)
    luaL_argerror(L, index, lua_pushfstring(L, "expected %I to %I, got %I", low, high, value));
  return value;
}

/* Pushes an image like x, of the width and height at `index` and after it. */
static nl_image push_resized(lua_State *L, const argument *x, int index) {
  lua_Integer width = luaL_checkinteger(L, index), height = luaL_checkinteger(L, index + 1);
  if (width < 1 || height < 1 || width > NL_MAX_PIXELS / height)
    luaL_error(L, "an image of %Ix%I pixels is empty or over the limit of %d", width, height, NL_MAX_PIXELS);
  return push_like(L, x, x->pixels.dtype, height, width);
}

static argument check_resamplable(lua_State *L, int index) {
  argument x = check_image(L, index);
  nl_dtype dtype = x.pixels.dtype;
  luaL_argcheck(L, dtype == NL_U8 || dtype == NL_F32 || dtype == NL_F64, index, "expected byte, float or double");
  luaL_argcheck(L, x.pixels.width <= INT32_MAX / 2 && x.pixels.height <= INT32_MAX / 2, index, "a side is too long");
  return x;
}

static nl_filter check_filter(lua_State *L, int index) {
  static const char *const names[] = {"antialiased", "bilinear", "nearest", "bicubic", NULL};
  return (nl_filter)luaL_checkoption(L, index, names[NL_ANTIALIASED], names);
}

static int image_scale(lua_State *L) {
  argument x = check_resamplable(L, 1);
  nl_filter filter = check_filter(L, 4);
  nl_image out = push_resized(L, &x, 2);
  nl_error err;
  nlua_check(L, nl_image_scale(&out, &x.pixels, filter, &err), &err);
  return 1;
}

static int image_reframe(lua_State *L) {
  argument x = check_image(L, 1);
  int64_t left = check_between(L, 2, -NL_MAX_PIXELS, NL_MAX_PIXELS);
  int64_t top = check_between(L, 3, -NL_MAX_PIXELS, NL_MAX_PIXELS);
  nl_image out = push_resized(L, &x, 4);
  nl_image_reframe(&out, &x.pixels, top, left);
  return 1;
}

static int flip(lua_State *L, nl_orientation orientation) {
  argument x = check_image(L, 1);
  luaL_argcheck(L, lua_isnoneornil(L, 2), 2, "the result is a new image; no destination is taken");
  nl_image out = push_like(L, &x, x.pixels.dtype, x.pixels.height, x.pixels.width);
  nl_image_orient(&out, &x.pixels, orientation);
  return 1;
}

static int image_hflip(lua_State *L) { return flip(L, NL_MIRROR); }
static int image_vflip(lua_State *L) { return flip(L, NL_FLIP); }

/* One finite number for each channel, from an array of them or from a single one. */
static void check_per_channel(lua_State *L, int index, float *values, int64_t channels, double absent) {
  bool array = lua_istable(L, index);
  if (array && (int64_t)lua_rawlen(L, index) != channels)
    luaL_argerror(L, index, lua_pushfstring(L, "expected %d numbers, one for each channel", (int)channels));
  for (int c = 0; c < channels; c++) {
    if (array) {
      values[c] = lua_rawgeti(L, index, c + 1) == LUA_TNUMBER ? (float)lua_tonumber(L, -1) : NAN;
      lua_pop(L, 1);
    } else {
      values[c] = (float)luaL_optnumber(L, index, absent);
    }
    luaL_argcheck(L, isfinite(values[c]), index, "expected finite numbers");
  }
}

static int image_normalize(lua_State *L) {
  argument x = check_byte_image(L, 1);
  float mean[NL_MAX_CHANNELS], deviation[NL_MAX_CHANNELS];
  check_per_channel(L, 2, mean, x.pixels.channels, 0);
  check_per_channel(L, 3, deviation, x.pixels.channels, 1);
  for (int c = 0; c < x.pixels.channels; c++) luaL_argcheck(L, deviation[c] != 0, 3, "a deviation is 0");
  nl_image out = push_like(L, &x, NL_F32, x.pixels.height, x.pixels.width);
  nl_image_normalize(&out, &x.pixels, mean, deviation);
  return 1;
}

/* The values live on the stack. */
static const float *check_fill(lua_State *L, int index, const nl_image *x) {
  float *fill = lua_newuserdatauv(L, x->channels * sizeof *fill, 0);
  check_per_channel(L, index, fill, x->channels, 0);
  for (int64_t c = 0; x->dtype == NL_U8 && c < x->channels; c++)
    luaL_argcheck(L, fill[c] >= 0 && fill[c] <= 255, index, "bytes are filled with 0 to 255");
  return fill;
}

static int image_warp(lua_State *L) {
  enum { IMAGE = 1, WIDTH, HEIGHT, FILTER, FILL, MATRIX };
  argument x = check_resamplable(L, IMAGE);
  nl_filter filter = check_filter(L, FILTER);
  nl_warp warp = {.nearest = filter == NL_NEAREST};
  luaL_argcheck(L, filter != NL_BICUBIC || x.pixels.dtype == NL_U8, IMAGE, "a bicubic warp takes bytes");
  for (int i = 0; i < 6; i++) warp.matrix[i] = luaL_checknumber(L, MATRIX + i);
  if (!lua_isnil(L, FILL)) warp.fill = check_fill(L, FILL, &x.pixels);
  nl_image out = push_resized(L, &x, WIDTH);
  nl_error err;
  if (filter == NL_BICUBIC)
    nlua_check(L, nl_image_warp_bicubic(&out, &x.pixels, &warp, &err), &err);
  else
    nl_image_warp(&out, &x.pixels, &warp);
  return 1;
}

static int image_shift_hsv(lua_State *L) {
  argument x = check_byte_image(L, 1);
  luaL_argcheck(L, x.pixels.channels == 3, 1, "expected red, green and blue");
  int shift[3];
  for (int i = 0; i < 3; i++) shift[i] = (int)check_between(L, 2 + i, -255, 255);
  nl_image out = push_like(L, &x, NL_U8, x.pixels.height, x.pixels.width);
  nl_image_shift_hsv(&out, &x.pixels, shift[0], shift[1], shift[2]);
  return 1;
}

static int image_dilate(lua_State *L) {
  argument x = check_byte_image(L, 1);
  int64_t size = check_between(L, 2, 1, NL_MAX_PIXELS);
  nl_image out = push_like(L, &x, NL_U8, x.pixels.height, x.pixels.width);
  nl_error err;
  nlua_check(L, nl_image_dilate(&out, &x.pixels, size, &err), &err);
  return 1;
}

static double check_pixels(lua_State *L, int index) {
  double value = luaL_checknumber(L, index);
  luaL_argcheck(L, fabs(value) <= NL_MAX_PIXELS, index, "not a finite number of pixels, or too far from any image");
  return value;
}

static int image_draw(lua_State *L) {
  enum { IMAGE = 1, X1, Y1, X2, Y2, RADIUS, COLOR };
  lua_settop(L, COLOR);
  const nl_tensor *canvas = nlua_check_writable(L, IMAGE);
  int rank = canvas->shape.rank;
  luaL_argcheck(L, rank > 0 && canvas->stride[rank - 1] == 1, IMAGE, "cannot draw on rows that are not contiguous");
  nl_image x = check_byte_image(L, IMAGE).pixels;
  nl_stroke stroke = {check_pixels(L, X1), check_pixels(L, Y1), check_pixels(L, X2), check_pixels(L, Y2),
                      check_pixels(L, RADIUS)};
  luaL_argcheck(L, stroke.radius >= 0, RADIUS, "a width or radius cannot be negative");
  nl_image_draw(&x, stroke, check_fill(L, COLOR, &x));
  lua_settop(L, IMAGE);
  return 1;
}

/* A tensor's bytes are copied: another thread could change them between the header and the pixels. */
static nl_bytes check_file(lua_State *L, int index) {
  if (lua_type(L, index) != LUA_TSTRING) {
    luaL_argexpected(L, nlua_is_tensor(L, index) && nlua_check_tensor(L, index)->dtype == NL_U8, index,
                     "string or byte tensor");
    const nl_tensor *bytes = nlua_check_dense(L, index, NL_U8);
    lua_pushlstring(L, nl_tensor_data(bytes), nl_tensor_count(bytes));
    lua_replace(L, index);
  }
  return (nl_bytes){(uint8_t *)lua_tostring(L, index), lua_rawlen(L, index)};
}

static int image_recognizes(lua_State *L) {
  const nl_codec *codec = NULL;
  nl_error err;
  lua_pushboolean(L, nl_codec_of(&codec, check_file(L, 1), &err) == NL_OK);
  return 1;
}

/* A file's header, and the size that it decodes to. */
typedef struct {
  nl_image_header header;
  int64_t height, width;
} description;

static nl_status describe(description *d, nl_bytes file, bool upright, nl_error *err) {
  NL_TRY(nl_image_read_header(&d->header, file, err));
  if (!upright) d->header.orientation = NL_UPRIGHT;
  bool turned = d->header.orientation >= NL_TRANSPOSE;
  d->height = turned ? d->header.width : d->header.height;
  d->width = turned ? d->header.height : d->header.width;
  return NL_OK;
}

static int image_size(lua_State *L) {
  description d;
  nl_error err;
  nl_status status = describe(&d, check_file(L, 1), lua_toboolean(L, 2), &err);
  if (status != NL_OK) return nlua_push_failure(L, status, &err);
  lua_pushinteger(L, d.width);
  lua_pushinteger(L, d.height);
  return 2;
}

typedef struct {
  lua_Integer x1, y1, x2, y2;
} rectangle;

/* The whole image, or what the function at `index` chooses from its width and height. */
static rectangle choose_crop(lua_State *L, int index, lua_Integer width, lua_Integer height) {
  if (lua_isnil(L, index)) return (rectangle){0, 0, width, height};
  lua_pushvalue(L, index);
  lua_pushinteger(L, width);
  lua_pushinteger(L, height);
  lua_call(L, 2, 4);
  for (int i = -4, whole = 0; i < 0; i++) {
    lua_tointegerx(L, i, &whole);
    if (!whole) luaL_error(L, "crop must return four whole numbers: x1, y1, x2, y2");
  }
  rectangle r = {lua_tointeger(L, -4), lua_tointeger(L, -3), lua_tointeger(L, -2), lua_tointeger(L, -1)};
  if (r.x1 < 0 || r.x1 >= r.x2 || r.x2 > width || r.y1 < 0 || r.y1 >= r.y2 || r.y2 > height)
    luaL_error(L, "cannot crop (%I, %I) to (%I, %I) from an image %I wide and %I high", r.x1, r.y1, r.x2, r.y2, width,
               height);
  return r;
}

static int image_decode(lua_State *L) {
  enum { CONTENT = 1, DEPTH, UPRIGHT, CROP };
  lua_settop(L, CROP);
  nl_bytes file = check_file(L, CONTENT);
  description d;
  nl_error err;
  nl_status status = describe(&d, file, lua_toboolean(L, UPRIGHT), &err);
  if (status != NL_OK) return nlua_push_failure(L, status, &err);
  int64_t depth = lua_isnil(L, DEPTH) ? d.header.channels : check_between(L, DEPTH, 1, NL_MAX_CHANNELS);
  rectangle r = choose_crop(L, CROP, d.width, d.height);
  nl_image out = pixels_of(nlua_push_tensor(L, NL_U8, NL_SHAPE(depth, r.y2 - r.y1, r.x2 - r.x1)));
  status = nl_image_decode(&out, r.y1, r.x1, &d.header, file, &err);
  return status == NL_OK ? 1 : nlua_push_failure(L, status, &err);
}

static int image_encode(lua_State *L) {
  static const char *const formats[] = {"jpeg", "png", NULL};
  const nl_codec *codec = luaL_checkoption(L, 2, NULL, formats) == 0 ? &nl_jpeg : &nl_png;
  int quality = (int)check_between(L, 3, 1, 100);
  nl_image x = check_byte_image(L, 1).pixels;
  nl_bytes file = {.size = nl_encoded_bound(&x)};
  file.data = lua_newuserdatauv(L, file.size, 0);
  nl_error err;
  nl_status status = nl_image_encode(&file, codec, &x, quality, &err);
  if (status != NL_OK) return nlua_push_failure(L, status, &err);
  lua_pushlstring(L, (const char *)file.data, file.size);
  return 1;
}

int luaopen_image_core(lua_State *L) {
  static const luaL_Reg functions[] = {{"recognizes", image_recognizes},
                                       {"decode", image_decode},
                                       {"encode", image_encode},
                                       {"scale", image_scale},
                                       {"reframe", image_reframe},
                                       {"hflip", image_hflip},
                                       {"vflip", image_vflip},
                                       {"normalize", image_normalize},
                                       {"warp", image_warp},
                                       {"shiftHSV", image_shift_hsv},
                                       {"dilate", image_dilate},
                                       {"draw", image_draw},
                                       {"size", image_size},
                                       {NULL, NULL}};
  luaL_newlib(L, functions);
  lua_pushinteger(L, NL_MAX_PIXELS);
  lua_setfield(L, -2, "maxPixels");
  lua_pushinteger(L, NL_SIGNATURE_BYTES);
  lua_setfield(L, -2, "signatureBytes");
  return 1;
}
