"""Writes classify_transforms.json: what torchvision's transforms make of generated images."""
import json
import os
import random
import zlib
from unittest import mock

import numpy
import torch
from PIL import Image
from torchvision import transforms

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def picture(width, height):
    """The same as `picture` in transforms_spec.lua."""
    c, y, x = numpy.ogrid[:3, :height, :width]
    return Image.fromarray(((x * x + 7 * y * y + 3 * x * y + 90 * c) % 256).astype("uint8").transpose(1, 2, 0))


def digest(image):
    x = transforms.Normalize(MEAN, STD)(transforms.ToTensor()(image))
    return zlib.crc32(x.contiguous().numpy().tobytes())


def evaluation(width, height, size, side):
    image = transforms.CenterCrop(size)(transforms.Resize(side)(picture(width, height)))
    return {"width": width, "height": height, "size": size, "crc": digest(image)}


def training(width, height):
    """Each random number is a recorded fraction of its range."""
    draws = []

    def draw():
        draws.append(round(random.random() * 0.999, 3))
        return draws[-1]

    def uniform(x, low, high):
        return torch.tensor([float(low) + draw() * (float(high) - float(low))], dtype=torch.float64)

    def randint(low, high, size):
        return torch.tensor([low + int(draw() * (high - low))])

    def rand(size):
        return torch.tensor([draw()])

    steps = transforms.Compose([transforms.RandomResizedCrop(24), transforms.RandomHorizontalFlip()])
    with mock.patch("torch.Tensor.uniform_", uniform), mock.patch("torch.randint", randint):
        with mock.patch("torch.rand", rand):
            image = steps(picture(width, height))
    return {"width": width, "height": height, "draws": draws, "crc": digest(image)}


random.seed(1)
cases = {
    "evaluation": [evaluation(*case) for case in [(500, 375, 224, 256), (343, 256, 224, 256), (40, 61, 299, 342),
                                                  (50, 37, 32, 37), (37, 90, 32, 37), (1, 1, 32, 37)]],
    "training": [training(*size) for size in [(50, 37), (37, 50), (64, 64), (20, 9), (90, 30), (301, 6), (6, 301),
                                              (1, 1)] * 2],
}
with open(os.path.splitext(__file__)[0] + ".json", "w") as file:
    groups = ('"%s": [\n%s\n]' % (name, ",\n".join(map(json.dumps, group))) for name, group in cases.items())
    file.write("{%s}\n" % ", ".join(groups))
