"""Records Pillow's and torchvision's answers for the image tests: python image.py > image.json"""

import io
import json

import numpy as np
import torch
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
    if image.mode == "I;16":  # Pillow would clip it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    depths = [digest(planes(image.convert("RGBA").convert(mode))) for mode in ("L", "LA", "RGB", "RGBA")]
    return {"name": name, "file": file.hex(), "depths": depths}


def files():
    cmyk = encode(picture("CMYK"), "JPEG", optimize=True)
    yield "JPEG", encode(picture("RGB", 19, 21), "JPEG", optimize=True)
    yield "progressive JPEG", encode(picture("RGB"), "JPEG", progressive=True, subsampling=1)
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


def scaled(height, width, new_height, new_width):
    def resize(array):
        return np.stack([np.asarray(Image.fromarray(p).resize((new_width, new_height), Image.BILINEAR)) for p in array])

    x = pattern(3, height, width)
    return {
        "sizes": [height, width, new_height, new_width],
        "byte": digest(resize(x)),
        "float": digest(resize(x.astype(np.float32) / np.float32(255))),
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
         (50, 70, 1, 1), (5, 5, 5, 5), (30, 25, 20, 20), (30, 25, 19, 20), (150, 9, 150, 20)]  # fmt: skip
normalize = transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
evaluation = transforms.Compose([transforms.Resize((16, 8)), transforms.ToTensor(), normalize])
answers = {
    "files": [decoded(name, file) for name, file in files()],
    "scaled": [scaled(*sizes) for sizes in SIZES],
    "interpolated": [interpolated(*sizes) for sizes in [(17, 23, 4, 5), (3, 2, 7, 5), (9, 3, 2, 8)]],
    "warped": [warped(mode, fill) for mode in ("bilinear", "nearest") for fill in ([128, 7], "edge")],
    "rotated": digest(planes(picture("RGB").rotate(25))),
    "evaluation": digest(evaluation(picture("RGB", 23, 19)).numpy()),
}
print(json.dumps(answers, indent=1))
