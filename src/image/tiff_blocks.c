#include "image/tiff_blocks.h"

#include "base/arith.h"
#include <zlib.h>

typedef struct {
  const char *kind;
  uint32_t number; /* from 1 */
  uint64_t offset, bytes;
  int64_t unpacked; /* the bytes of its pixels */
} block;

static block locate(const nl_tiff_source *source, uint32_t index, uint32_t per_plane) {
  TIFF *tiff = source->tiff;
  block b = {"tile", index + 1, TIFFGetStrileOffset(tiff, index), TIFFGetStrileByteCount(tiff, index), 0};
  if (TIFFIsTiled(tiff)) {
    b.unpacked = TIFFTileSize(tiff);
    return b;
  }
  int64_t rows = nl_tiff_long(source, TIFFTAG_ROWSPERSTRIP), top = index % per_plane * rows;
  b.kind = "strip";
  b.unpacked = TIFFVStripSize(tiff, nl_min(rows, nl_tiff_long(source, TIFFTAG_IMAGELENGTH) - top));
  return b;
}

static uint32_t blocks_per_plane(TIFF *tiff, int planes) {
  return (TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff)) / planes;
}

static bool lies_within(nl_bytes file, block b) { return b.offset <= file.size && b.bytes <= file.size - b.offset; }

static nl_status damaged(block b, const char *reason, nl_error *err) {
  return nl_fail(err, NL_BAD_FILE, "its %s %u is damaged: %s", b.kind, b.number, reason);
}

/* libtiff stops inflating once it has enough, so it misses the checksum whenever damage makes a block longer.
 * `surplus` gains what the block holds beyond its pixels. */
static nl_status check_deflated(const nl_tiff_source *source, block b, int64_t *surplus, nl_error *err) {
  nl_bytes file = source->file;
  if (!lies_within(file, b)) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
  z_stream stream = {.next_in = file.data + b.offset, .avail_in = nl_min(b.bytes, UINT32_MAX)};
  int64_t most = b.unpacked + source->most_bytes - *surplus;
  int result = inflateInit(&stream);
  while (result == Z_OK && (int64_t)stream.total_out <= most) {
    uint8_t discarded[1 << 15];
    stream.next_out = discarded;
    stream.avail_out = sizeof discarded;
    result = inflate(&stream, Z_NO_FLUSH);
  }
  *surplus += nl_max((int64_t)stream.total_out - b.unpacked, 0);
  const char *reason = stream.msg ? stream.msg : result == Z_OK ? "it is far too long" : "it ends early";
  inflateEnd(&stream);
  if (result == Z_STREAM_END) return NL_OK;
  if (result == Z_MEM_ERROR) return nl_fail(err, NL_NO_MEMORY, "out of memory");
  return damaged(b, reason, err);
}

nl_status nl_tiff_check_blocks(const nl_tiff_source *source, int planes, int stored, nl_error *err) {
  TIFF *tiff = source->tiff;
  int compression = nl_tiff_short(source, TIFFTAG_COMPRESSION);
  if (compression == COMPRESSION_OJPEG) return NL_OK; /* other tags may say where its data is */
  bool deflated = compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_DEFLATE;
  bool reversed = nl_tiff_short(source, TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB;
  uint32_t per_plane = blocks_per_plane(tiff, stored);
  int64_t surplus = 0;
  for (uint32_t i = 0; i < per_plane * planes; i++) {
    block b = locate(source, i, per_plane);
    /* libtiff would take the file's header, or whatever follows the block, for pixels. */
    if (b.offset == 0 || b.bytes == 0) return nl_fail(err, NL_BAD_FILE, "its %s %u is missing", b.kind, b.number);
    if (compression == COMPRESSION_NONE && b.bytes < (uint64_t)b.unpacked)
      return nl_fail(err, NL_BAD_FILE, "its %s %u has %lld of its %lld bytes", b.kind, b.number, (long long)b.bytes,
                     (long long)b.unpacked);
    if (deflated && !reversed) NL_TRY(check_deflated(source, b, &surplus, err));
  }
  /* libdeflate, which is faster, leaves the last pixels of a block unwritten if more follows them. */
  if (deflated && (surplus > 0 || reversed)) TIFFSetField(tiff, TIFFTAG_DEFLATE_SUBCODEC, DEFLATE_SUBCODEC_ZLIB);
  return NL_OK;
}

nl_status nl_tiff_recheck_jpegs(const nl_tiff_source *source, int planes, int stored, nl_error *err) {
  if (!source->odd_jpeg) return NL_OK;
  uint32_t table_bytes = 0, per_plane = blocks_per_plane(source->tiff, stored);
  void *tables = NULL;
  TIFFGetField(source->tiff, TIFFTAG_JPEGTABLES, &table_bytes, &tables);
  for (uint32_t i = 0; i < per_plane * planes; i++) {
    block b = locate(source, i, per_plane);
    if (!lies_within(source->file, b)) return nl_fail(err, NL_BAD_FILE, NL_TRUNCATED);
    nl_error problem;
    nl_bytes jpeg = {source->file.data + b.offset, b.bytes};
    nl_status status = nl_jpeg_check((nl_bytes){tables, table_bytes}, jpeg, &problem);
    if (status == NL_NO_MEMORY) return nl_fail(err, NL_NO_MEMORY, "out of memory");
    if (status != NL_OK) return damaged(b, problem.text, err);
  }
  return NL_OK;
}
