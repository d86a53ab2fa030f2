/* Moves tensors' bytes to and from files, keeping a running CRC-32. Lua parses the formats around them. */
#include "lua/binding.h"
#include "lua/sys/sys.h"

#include <string.h>
#include <zlib.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files hold little-endian elements");

static double from_bool(const void *element) { return *(const uint8_t *)element != 0; }
static double from_i8(const void *element) { return *(const int8_t *)element; }
static double from_i16(const void *element) { return *(const int16_t *)element; }
static double from_u16(const void *element) { return *(const uint16_t *)element; }
static double from_u32(const void *element) { return *(const uint32_t *)element; }
static double from_f16(const void *element) { return nl_widen(*(const uint16_t *)element, NL_F16); }
static double from_bf16(const void *element) { return nl_widen(*(const uint16_t *)element, NL_BF16); }

/* How a file may store elements, under safetensors' names, and the type that holds them. */
typedef struct {
  const char *name;
  size_t bytes;
  nl_dtype dtype;
  double (*widen)(const void *element); /* NULL if the bytes are the type's own */
} encoding;

static const encoding encodings[] = {
    {"U8", 1, NL_U8, NULL},       {"I32", 4, NL_I32, NULL},     {"I64", 8, NL_I64, NULL},
    {"F32", 4, NL_F32, NULL},     {"F64", 8, NL_F64, NULL},     {"BOOL", 1, NL_U8, from_bool},
    {"I8", 1, NL_I32, from_i8},   {"I16", 2, NL_I32, from_i16}, {"U16", 2, NL_I32, from_u16},
    {"U32", 4, NL_I64, from_u32}, {"F16", 2, NL_F32, from_f16}, {"BF16", 2, NL_F32, from_bf16},
};

static const encoding *find_encoding(const char *name) {
  for (size_t i = 0; i < sizeof encodings / sizeof *encodings; i++)
    if (strcmp(name, encodings[i].name) == 0) return &encodings[i];
  return NULL;
}

static nl_shape check_shape(lua_State *L, int index) {
  luaL_checktype(L, index, LUA_TTABLE);
  luaL_argcheck(L, lua_rawlen(L, index) <= NL_MAX_RANK, index, "too many dimensions");
  nl_shape shape = {.rank = (int)lua_rawlen(L, index)};
  for (int d = 0; d < shape.rank; d++) {
    int is_integer;
    lua_rawgeti(L, index, d + 1);
    shape.size[d] = lua_tointegerx(L, -1, &is_integer);
    luaL_argcheck(L, is_integer, index, "sizes must be integers");
    lua_pop(L, 1);
  }
  luaL_argcheck(L, nl_shape_is_valid(shape), index, "impossible sizes");
  return shape;
}

/* Where elements come from: a file, or else `left` bytes of text. */
typedef struct {
  FILE *file;
  const char *text;
  size_t left;
  bool big_endian;
  uLong crc;
} source;

static void reverse_each(uint8_t *elements, size_t count, size_t width) {
  for (uint8_t *element = elements; element < elements + count * width; element += width)
    for (size_t low = 0, high = width - 1; low < high; low++, high--) {
      uint8_t byte = element[low];
      element[low] = element[high];
      element[high] = byte;
    }
}

static bool read_elements(source *from, void *to, size_t count, size_t width) {
  size_t bytes = count * width;
  if (bytes == 0) return true;
  if (from->file) {
    if (fread(to, 1, bytes, from->file) != bytes) return false;
  } else {
    if (bytes > from->left) return false;
    memcpy(to, from->text, bytes);
    from->text += bytes;
    from->left -= bytes;
  }
  from->crc = crc32_z(from->crc, to, bytes);
  if (from->big_endian) reverse_each(to, count, width);
  return true;
}

static bool read_widened(source *from, const nl_tensor *tensor, const encoding *stored) {
  enum { CHUNK = 1024 };
  union {
    uint8_t u8[CHUNK * 4];
    uint16_t u16[CHUNK];
    uint32_t u32[CHUNK];
  } raw;
  double wide[CHUNK];
  char *to = nl_tensor_data(tensor);
  for (int64_t left = nl_tensor_count(tensor); left > 0; left -= CHUNK) {
    size_t count = left < CHUNK ? (size_t)left : CHUNK;
    if (!read_elements(from, &raw, count, stored->bytes)) return false;
    for (size_t i = 0; i < count; i++) wide[i] = stored->widen(raw.u8 + i * stored->bytes);
    nl_write_doubles(to, tensor->dtype, 1, wide, (int64_t)count);
    to += count * nl_dtype_bytes(tensor->dtype);
  }
  return true;
}

/* 16-bit floats are widened, unless they are read into a tensor of their own type. */
static bool is_own_type(const encoding *stored, nl_dtype dtype) {
  return !stored->widen
             ? dtype == stored->dtype
             : (dtype == NL_F16 && stored->widen == from_f16) || (dtype == NL_BF16 && stored->widen == from_bf16);
}

/* Pushes the tensor at `index`, or a new one if sizes are there. */
static const nl_tensor *push_destination(lua_State *L, int index, const encoding *stored) {
  if (!nlua_is_tensor(L, index)) return nlua_push_tensor(L, stored->dtype, check_shape(L, index));
  const nl_tensor *tensor = nlua_check_writable(L, index);
  bool fits = tensor->dtype == stored->dtype || is_own_type(stored, tensor->dtype);
  luaL_argcheck(L, fits && nl_tensor_has_layout(tensor, NL_CONTIGUOUS), index,
                "the tensor must be contiguous and of the encoding's type");
  lua_pushvalue(L, index);
  return tensor;
}

static int sys_read_tensor(lua_State *L) {
  const encoding *stored = find_encoding(luaL_checkstring(L, 2));
  luaL_argcheck(L, stored, 2, "unknown element encoding");
  source from = {.crc = (uint32_t)luaL_optinteger(L, 4, 0), .big_endian = lua_toboolean(L, 5)};
  const nl_tensor *tensor = push_destination(L, 3, stored);
  if (lua_type(L, 1) == LUA_TSTRING)
    from.text = lua_tolstring(L, 1, &from.left);
  else
    from.file = nlua_check_file(L, 1); /* last, because allocating can run a finalizer that closes it */

  bool complete = !is_own_type(stored, tensor->dtype)
                      ? read_widened(&from, tensor, stored)
                      : read_elements(&from, nl_tensor_data(tensor), (size_t)nl_tensor_count(tensor), stored->bytes);
  if (complete) {
    lua_pushinteger(L, (lua_Integer)from.crc);
    return 2;
  }
  if (from.file && ferror(from.file)) return luaL_fileresult(L, 0, NULL);
  luaL_pushfail(L);
  lua_pushliteral(L, "the file ends early");
  return 2;
}

/* Gives `view` the strides in the table at `index`. False if they reach more than `room` elements past its first. */
static bool set_strides(lua_State *L, int index, nl_tensor *view, int64_t room) {
  for (int d = 0; d < view->shape.rank; d++) {
    lua_rawgeti(L, index, d + 1);
    int64_t stride = lua_tointeger(L, -1), steps = view->shape.size[d] - 1;
    lua_pop(L, 1);
    if (steps > 0 && (stride < 0 || stride > room / steps)) return false;
    view->stride[d] = steps > 0 ? stride : 1;
    room -= steps * view->stride[d];
  }
  return true;
}

static int sys_strided(lua_State *L) {
  lua_Integer offset = luaL_checkinteger(L, 2);
  nl_shape shape = check_shape(L, 3);
  luaL_checktype(L, 4, LUA_TTABLE);
  nl_tensor view = *nlua_check_tensor(L, 1);
  luaL_argcheck(L, nl_tensor_has_layout(&view, NL_CONTIGUOUS), 1, "the tensor must be contiguous");
  if (nl_shape_count(shape) == 0) {
    nlua_push_tensor(L, view.dtype, shape);
    return 1;
  }
  int64_t count = nl_tensor_count(&view);
  view.shape = shape;
  if (offset >= 0 && offset < count && set_strides(L, 4, &view, count - 1 - offset)) {
    view.offset += offset;
    nlua_push_view(L, &view);
  } else {
    luaL_pushfail(L);
  }
  return 1;
}

static int sys_write_tensor(lua_State *L) {
  uLong crc = (uint32_t)luaL_optinteger(L, 3, 0);
  const nl_tensor *tensor = nlua_check_dense(L, 2, nlua_check_tensor(L, 2)->dtype);
  FILE *file = nlua_check_file(L, 1);
  size_t bytes = (size_t)nl_tensor_count(tensor) * nl_dtype_bytes(tensor->dtype);
  if (bytes > 0) {
    if (fwrite(nl_tensor_data(tensor), 1, bytes, file) != bytes) return luaL_fileresult(L, 0, NULL);
    crc = crc32_z(crc, nl_tensor_data(tensor), bytes);
  }
  lua_pushinteger(L, (lua_Integer)crc);
  return 1;
}

static int sys_element_bytes(lua_State *L) {
  const encoding *stored = find_encoding(luaL_checkstring(L, 1));
  if (stored)
    lua_pushinteger(L, (lua_Integer)stored->bytes);
  else
    luaL_pushfail(L);
  return 1;
}

static int sys_element_type(lua_State *L) {
  const encoding *stored = find_encoding(luaL_checkstring(L, 1));
  luaL_argcheck(L, stored, 1, "unknown element encoding");
  lua_pushstring(L, nl_dtype_name(stored->dtype));
  return 1;
}

static int sys_crc32(lua_State *L) {
  size_t length;
  const char *text = luaL_checklstring(L, 1, &length);
  lua_pushinteger(L, (lua_Integer)crc32_z((uint32_t)luaL_optinteger(L, 2, 0), (const Bytef *)text, length));
  return 1;
}

const luaL_Reg nlua_sys_bytes[] = {
    {"readTensor", sys_read_tensor},
    {"writeTensor", sys_write_tensor},
    {"elementBytes", sys_element_bytes},
    {"elementType", sys_element_type},
    {"strided", sys_strided},
    {"crc32", sys_crc32},
    {NULL, NULL},
};
