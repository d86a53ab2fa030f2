"""Writes the kinds of BMP and TIFF that Pillow reads but does not write."""

import struct
import zlib

import numpy as np


def bmp(width, height, bits, data, compression=0, palette=b"", masks=(), header=40):
    """Masks follow a header of 40 bytes, and are part of a longer one."""
    if header == 12:
        info = struct.pack("<IHHHH", header, width, height, 1, bits)
    else:
        info = struct.pack("<IiiHHIIiiII", header, width, height, 1, bits, compression, 0, 0, 0, len(palette) // 4, 0)
    before = (info + struct.pack(f"<{len(masks)}I", *masks)).ljust(header, b"\0") + palette
    return b"BM" + struct.pack("<III", 14 + len(before) + len(data), 0, 14 + len(before)) + before + data


def pack_rows(samples, bits, order):
    rows = samples.reshape(len(samples), -1)
    if bits == 16:
        return rows.astype(order + "u2").tobytes()
    digits = rows[..., None] >> np.arange(bits)[::-1] & 1
    return np.packbits(digits.reshape(len(rows), -1).astype(np.uint8), axis=1).tobytes()


def tiff(samples, photometric, bits=8, order="<", planar=False, tile=None, strip=3, tags=None):
    """Deflates HxWxC samples. `tags` maps further tags to lists of 16-bit values."""
    height, width, count = samples.shape
    rows, columns = (tile, tile) if tile else (strip, width)
    if tile:
        samples = np.pad(samples, [(0, -height % tile), (0, -width % tile), (0, 0)])
    body, offsets, lengths = b"", [], []
    for plane in np.split(samples, count if planar else 1, axis=2):
        for top in range(0, height, rows):
            for left in range(0, width, columns):
                block = zlib.compress(pack_rows(plane[top : top + rows, left : left + columns], bits, order))
                offsets.append(8 + len(body))
                lengths.append(len(block))
                body += block
    entries = {256: [width], 257: [height], 258: [bits] * count, 259: [8], 262: [photometric], 277: [count]}
    entries |= {284: [1 + planar]} | (tags or {})
    if tile:
        entries |= {322: [tile], 323: [tile], 324: offsets, 325: lengths}
    else:
        entries |= {273: offsets, 278: [strip], 279: lengths}
    directory = struct.pack(order + "H", len(entries))
    for tag, values in sorted(entries.items()):
        value = struct.pack(f"{order}{len(values)}H", *values)
        if len(value) > 4:
            value, body = struct.pack(order + "I", 8 + len(body)), body + value
        directory += struct.pack(order + "HHI4s", tag, 3, len(values), value)
    start = b"II*\0" if order == "<" else b"MM\0*"
    return start + struct.pack(order + "I", 8 + len(body)) + body + directory + bytes(4)
