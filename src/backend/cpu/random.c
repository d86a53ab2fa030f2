/* Random fills and dropout. They make the reference's draws, a block at a time. */
#include "backend/cpu/elements.h"
#include "backend/cpu/table.h"
#include "backend/cpu/work.h"
#include "backend/geometry.h"

enum { BLOCK = 1024, WORDS = LANES / 2 };

/* nl_philox on a block of counters, which the first halves of their draws replace. Each 32-bit word is the low half of
 * a lane, whose high half nothing reads. */
static void draw_block(uint64_t key, uint64_t first[BLOCK], uint64_t second[BLOCK], int64_t count) {
  enum { CHAINS = 2 }; /* at once, to hide the multiplier's latency */
  const vec_wide none = {0};
  for (int64_t i = 0; i < count; i += (int64_t)CHAINS * WORDS) {
    vec_wide c0[CHAINS], c1[CHAINS], c2[CHAINS] = {0}, c3[CHAINS] = {0};
    memcpy(c0, first + i, sizeof c0);
    NL_UNROLL for (int k = 0; k < CHAINS; k++) c1[k] = c0[k] >> 32;
    NL_UNROLL for (uint64_t round = 0; round < NL_PHILOX_ROUNDS; round++) {
      NL_UNROLL for (int k = 0; k < CHAINS; k++) {
        vec_wide p0 = vec_multiply_halves(c0[k], none + NL_PHILOX_FACTOR_0);
        vec_wide p1 = vec_multiply_halves(c2[k], none + NL_PHILOX_FACTOR_1);
        c0[k] = p1 >> 32 ^ c1[k] ^ (key + round * NL_PHILOX_STEP_0);
        c2[k] = p0 >> 32 ^ c3[k] ^ ((key >> 32) + round * NL_PHILOX_STEP_1);
        c1[k] = p1;
        c3[k] = p0;
      }
    }
    NL_UNROLL for (int k = 0; k < CHAINS; k++) {
      c0[k] = c1[k] << 32 | (c0[k] & UINT32_MAX);
      c2[k] = c3[k] << 32 | (c2[k] & UINT32_MAX);
    }
    memcpy(first + i, c0, sizeof c0);
    memcpy(second + i, c2, sizeof c2);
  }
}

typedef struct {
  void *out;
  int64_t count;
  nl_distribution distribution;
  const void *x; /* this and the rest in dropout only */
  nl_dtype type;
  nl_map_size size;
} sampling;

static void sample_block(void *context, int64_t block, int thread) {
  (void)thread;
  const sampling *s = context;
  const nl_distribution d = s->distribution;
  int64_t count = nl_min(BLOCK, s->count - block * BLOCK);
  float *out = (float *)s->out + block * BLOCK;
  uint64_t first[BLOCK], second[BLOCK];
  for (int64_t i = 0; i < BLOCK; i++) first[i] = d.rng.counter + block * BLOCK + i;
  draw_block(d.rng.key, first, second, count);
  for (int64_t i = 0; i < count; i++) {
    if (d.kind == NL_BERNOULLI)
      out[i] = (float)(nl_uniform_from(first[i]) < d.a);
    else if (d.kind == NL_NORMAL)
      out[i] = (float)(d.a + d.b * nl_normal_from(first[i], second[i]));
    else
      out[i] = (float)(d.a + (d.b - d.a) * ((double)(first[i] >> 40) * 0x1p-24));
  }
}

static nl_status sample(const nl_tensor *out, const nl_distribution *distribution) {
  if (out->dtype != NL_F32 || distribution->kind == NL_INTEGERS || !nl_tensor_has_layout(out, NL_CONTIGUOUS))
    return nl_reference_kernels()->random(out, distribution);
  sampling s = {.out = nl_floats(out), .count = nl_tensor_count(out), .distribution = *distribution};
  nl_parallel_for(nl_ceil_div(s.count, BLOCK), sample_block, &s);
  return NL_OK;
}

/* The draws that a map's elements take, from the `start`th in memory on. */
static void list_counters(uint64_t counters[BLOCK], uint64_t base, nl_map_size size, int64_t start) {
  int64_t area = size.height * size.width, channel = start % size.channels;
  int64_t pixel = start / size.channels % area, image = start / size.channels / area;
  for (int64_t i = 0; i < BLOCK; channel = 0) {
    for (; channel < size.channels && i < BLOCK; channel++)
      counters[i++] = base + (image * size.channels + channel) * area + pixel;
    if (++pixel == area) pixel = 0, image++;
  }
}

static void drop_block(void *context, int64_t block, int thread) {
  (void)thread;
  const sampling s = *(const sampling *)context;
  int64_t start = block * BLOCK, count = nl_min(BLOCK, s.count - start);
  uint64_t first[BLOCK], second[BLOCK];
  list_counters(first, s.distribution.rng.counter, s.size, start);
  draw_block(s.distribution.rng.key, first, second, count);
  int32_t kept[BLOCK] = {0};
  for (int64_t i = 0; i < count; i++) kept[i] = -(nl_uniform_from(first[i]) < s.distribution.a);
  float scale = s.distribution.a > 0 ? (float)(1 / s.distribution.a) : 0;
  for (int64_t i = 0; i < count; i += LANES) {
    vec_int mask;
    memcpy(&mask, kept + i, sizeof mask);
    vec scaled = vec_read(s.x, start + i, count - i, s.type) * scale;
    vec_write(s.out, start + i, vec_where(mask, scaled, vec_all(0)), count - i, s.type);
  }
}

static nl_status dropout(const nl_tensor *y, const nl_tensor *x, const nl_distribution *survival) {
  sampling s = {nl_elements(y), nl_tensor_count(y), *survival, nl_elements(x), x->dtype, nl_size_of_map(x)};
  nl_parallel_for(nl_ceil_div(s.count, BLOCK), drop_block, &s);
  return NL_OK;
}

void nl_cpu_add_random(nl_kernels *table) {
  table->random = sample;
  table->dropout = dropout;
}
