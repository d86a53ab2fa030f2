"""Records Pillow's and torchvision's answers for the image tests: python image.py > image.json"""

import io
import json

import numpy as np
import torch
from image_writers import bmp, tiff
from PIL import Image, ImageOps
from torchvision import transforms


def pattern(channels, height, width):
    """The same bytes as `pattern` in tests/support/pixels.lua, as CxHxW."""
    c, y, x = np.ogrid[1 : channels + 1, 1 : height + 1, 1 : width + 1]
    return ((c * 71 + y * y * 13 + x * 29 + x * y * 7) % 256).astype(np.uint8)


def picture(mode, height=7, width=9):
    return Image.frombytes(mode, (width, height), pattern(len(mode), height, width).transpose(1, 2, 0).tobytes())


def planes(image):
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def digest(array):
    """The shape and the FNV-1a hash of the elements' bytes."""
    value = 0x811C9DC5
    for byte in np.ascontiguousarray(array).tobytes():
        value = (value ^ byte) * 0x01000193 & 0xFFFFFFFF
    return "%s %08x" % ("x".join(map(str, array.shape)), value)


def encode(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def as_ycck(cmyk):
    """Pillow writes no YCCK, but one byte of the Adobe marker says how a file's four channels are read."""
    transform = cmyk.index(b"Adobe") + 11
    return cmyk[:transform] + b"\2" + cmyk[transform + 1 :]


def decoded(name, file):
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(file)))
    if image.mode.startswith("I;16"):  # Pillow would clip it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    depths = [digest(planes(image.convert("RGBA").convert(mode))) for mode in ("L", "LA", "RGB", "RGBA")]
    return {"name": name, "file": file.hex(), "depths": depths}


def jpeg_and_png_files():
    cmyk = encode(picture("CMYK"), "JPEG", optimize=True)
    yield "JPEG", encode(picture("RGB", 19, 21), "JPEG", optimize=True)
    yield "progressive JPEG", encode(picture("RGB"), "JPEG", progressive=True, subsampling=1)
    yield "wide JPEG", encode(picture("RGB", 37, 53), "JPEG", optimize=True, quality=10)
    yield "grey JPEG", encode(picture("L"), "JPEG", optimize=True)
    yield "CMYK JPEG", cmyk
    yield "YCCK JPEG", as_ycck(cmyk)
    for mode in ("L", "LA", "RGB", "RGBA"):
        yield mode + " PNG", encode(picture(mode), "PNG")
    yield "1-bit PNG", encode(picture("L").convert("1"), "PNG")
    yield "palette PNG", encode(picture("RGB").quantize(7), "PNG", transparency=2)
    yield "16-bit PNG", encode(Image.fromarray(pattern(1, 7, 9)[0].astype(np.uint16) * 251), "PNG")
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = orientation
        exif.endian = "<>"[orientation % 2]
        yield f"JPEG of orientation {orientation}", encode(picture("L", 3, 5), "JPEG", optimize=True, exif=exif)
    yield "PNG of orientation 8", encode(picture("RGB", 3, 5), "PNG", exif=exif)
    yield "PNG with late EXIF", with_exif_last(encode(picture("RGB", 3, 5), "PNG", exif=exif))


def with_exif_last(png):
    start, end = png.index(b"eXIf") - 4, png.index(b"IDAT") - 4
    return png[:start] + png[end:-12] + png[start:end] + png[-12:]


def noise(count):
    return np.random.RandomState(count).bytes(count)


def bmp_files():
    for mode in ("L", "RGB", "RGBA"):
        yield mode + " BMP", encode(picture(mode, 3, 5), "BMP")
    yield "1-bit BMP", encode(picture("L").convert("1"), "BMP")
    yield "OS/2 BMP", bmp(5, 3, 4, noise(12), palette=noise(48), header=12)
    yield "top-down 16-bit BMP", bmp(4, -3, 16, noise(24))
    yield "5-6-5 BMP", bmp(4, 3, 16, noise(24), 3, masks=(0xF800, 0x7E0, 0x1F))
    yield "masked alpha BMP", bmp(3, 2, 32, noise(24), 3, masks=(0xFF000000, 0xFF0000, 0xFF00, 0xFF), header=124)
    runs = "0201 0003 02030100 0000  0103 0002 0201 0202 0000  0901 0001"  # literals, a move, a run past the edge
    yield "RLE8 BMP", bmp(5, 4, 8, bytes.fromhex(runs), 1, noise(16))
    yield "RLE4 BMP", bmp(7, 2, 4, bytes.fromhex("0712 0000  0005 32101000 0231 0001"), 2, noise(16))


def netpbm_files():
    yield "PBM", encode(picture("L").convert("1"), "PPM")
    yield "PGM", encode(picture("L", 3, 5), "PPM")
    yield "PPM", encode(picture("RGB", 3, 5), "PPM")
    yield "16-bit PPM", b"P6 3 2 65535\n" + noise(36)
    yield "text PBM", b"P1\n3 2\n01 1\n# a comment\n100"
    yield "text PGM", b"P2 # a comment\r3\t2 6\n0 1 2\n3 5 6"
    yield "text PPM", b"P3 2 1 1000 0 1000 500 333 20 7"


def tiff_files():
    def samples(count, height=4, width=5):
        return pattern(count, height, width).transpose(1, 2, 0).astype(int)

    for mode, compression in [("LA", "packbits"), ("RGB", "raw"), ("RGBA", "tiff_lzw"), ("CMYK", "tiff_adobe_deflate")]:
        yield mode + " TIFF", encode(picture(mode, 3, 5), "TIFF", compression=compression)
    yield "fax TIFF", encode(picture("L").convert("1"), "TIFF", compression="group4")
    yield "JPEG TIFF", encode(picture("RGB").convert("YCbCr"), "TIFF", compression="jpeg", tiffinfo={274: 7})
    yield "BigTIFF", encode(picture("L", 3, 5), "TIFF", big_tiff=True)
    yield "tiled TIFF", tiff(samples(3, 18, 19) & 0xC0, 2, tile=16)
    yield "planar TIFF", tiff(samples(4), 2, planar=True, tags={338: [2]})
    yield "premultiplied TIFF", tiff(samples(4), 2, tags={338: [1]})
    yield "TIFF with spare samples", tiff(samples(5), 2, tags={338: [0, 0]})
    yield "white-is-zero 2-bit TIFF", tiff(samples(1) % 4, 0, bits=2)
    yield "palette TIFF", tiff(samples(1) % 4, 3, bits=2, tags={320: [5003 * i for i in range(12)]})
    yield "big-endian 16-bit TIFF", tiff(samples(3) * 251, 2, bits=16, order=">")
    yield "16-bit grey TIFF", tiff(samples(1) * 251, 1, bits=16)
    yield "TIFF of orientation 6", tiff(samples(3), 2, tags={274: [6]})


def webp_files():
    exif = Image.Exif()
    exif[0x112] = 5
    yield "WebP", encode(picture("RGB"), "WEBP")
    yield "WebP with alpha", encode(picture("RGBA"), "WEBP")
    yield "lossless WebP", encode(picture("RGBA", 3, 5), "WEBP", lossless=True)
    yield "animated WebP", encode(picture("RGB", 3, 5), "WEBP", save_all=True, append_images=[picture("L", 3, 5)])
    yield "WebP of orientation 5", encode(picture("RGB", 3, 5), "WEBP", exif=exif)


def files():
    for kind in (jpeg_and_png_files, bmp_files, netpbm_files, tiff_files, webp_files):
        yield from kind()


def refused():
    """Files that Pillow reads, by the words that must be in the refusal."""
    small = picture("L", 1, 1)
    for words, kind in {"GIF": "GIF", "AVIF": "AVIF", "JPEG 2000": "JPEG2000"}.items():
        yield words + " files are not supported", encode(small, kind)[:32]
    yield "TIFF of 32-bit floating-point samples", encode(small.convert("F"), "TIFF")
    yield "TIFF of 32-bit signed samples", encode(small.convert("I"), "TIFF")


def scaled(height, width, new_height, new_width):
    def resize(array, kind):
        return np.stack([np.asarray(Image.fromarray(p).resize((new_width, new_height), kind)) for p in array])

    x = pattern(3, height, width)
    floats = x.astype(np.float32) / np.float32(255)
    return {
        "sizes": [height, width, new_height, new_width],
        "byte": digest(resize(x, Image.BILINEAR)),
        "float": digest(resize(floats, Image.BILINEAR)),
        "bicubic_byte": digest(resize(x, Image.BICUBIC)),
        "bicubic_float": digest(resize(floats, Image.BICUBIC)),
    }


def interpolated(height, width, new_height, new_width):
    x = torch.from_numpy(pattern(1, height, width)).double()[None]
    modes = {"bilinear": "bilinear", "nearest": "nearest-exact"}
    results = {k: torch.nn.functional.interpolate(x, (new_height, new_width), mode=v) for k, v in modes.items()}
    return {"sizes": [height, width, new_height, new_width]} | {k: listed(v) for k, v in results.items()}


def listed(tensor):
    return " ".join("%.4f" % value for value in tensor.flatten().tolist())


def warped(mode, fill):
    """A 2x5x6 pattern under MATRIX, to 4 rows of 7."""
    y, x = torch.meshgrid(torch.arange(4.0).double(), torch.arange(7.0).double(), indexing="ij")
    grid = torch.stack([(a * x + b * y + c) * 2 / (size - 1) - 1 for (a, b, c), size in zip(MATRIX, (6, 5))], -1)
    base = torch.tensor([0, 0] if fill == "edge" else fill).view(2, 1, 1)
    source = torch.from_numpy(pattern(2, 5, 6)).double() - base
    padding = "border" if fill == "edge" else "zeros"
    result = torch.nn.functional.grid_sample(source[None], grid[None], mode, padding, align_corners=True)
    return {"mode": mode, "fill": fill, "matrix": MATRIX, "values": listed(result + base)}


MATRIX = [[1.13, -0.41, -0.77], [0.37, 1.29, -1.21]]
SIZES = [(8, 6, 16, 12), (37, 53, 11, 17), (9, 40, 23, 7), (12, 12, 12, 5), (12, 12, 31, 12), (1, 1, 3, 4),
         (50, 70, 1, 1), (5, 5, 5, 5), (30, 25, 20, 20), (30, 25, 19, 20), (150, 9, 150, 20),
         (83, 37, 45, 51), (19, 21, 47, 35), (259, 17, 259, 19), (2, 40, 9, 40)]  # fmt: skip
normalize = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
evaluation = transforms.Compose([transforms.Resize((16, 8)), transforms.ToTensor(), normalize])
answers = {
    "files": [decoded(name, file) for name, file in files()],
    "refused": {words: file.hex() for words, file in refused()},
    "scaled": [scaled(*sizes) for sizes in SIZES],
    "interpolated": [interpolated(*sizes) for sizes in [(17, 23, 4, 5), (3, 2, 7, 5), (9, 3, 2, 8)]],
    "warped": [warped(mode, fill) for mode in ("bilinear", "nearest") for fill in ([128, 7], "edge")],
    "rotated": digest(planes(picture("RGB").rotate(25))),
    "evaluation": digest(evaluation(picture("RGB", 23, 19)).numpy()),
}
print(json.dumps(answers, indent=1))
