"""Compares nnlua with PyTorch on real files: weights_peer.py NNLUA [FILE or ARCHITECTURE]...

A file is read by both, or by nnlua and Google's protobuf if it ends in .ckpt, and every tensor must be equal. An
architecture is exported by nnlua, and must load strictly into torchvision with the same values. So must export.pth,
which the tests hold, into its own small network. PyTorch may run code from a file that is not a zip file.
"""

import collections
import pathlib
import subprocess
import sys
import tempfile
import zipfile

import numpy as np
import torch
import torchvision
from safetensors.torch import load_file
from torch import nn
from weights import mindspore_checkpoint_class

EXPORT = """
local model = require("models").classifier(ARCH, { classes = 3 })
for _, tensor in pairs(model:state()) do tensor:add(torch.fullLike(tensor, 0):random(1, 9)) end
for _, ending in ipairs { ".pth", ".safetensors" } do require("train.export").write(OUT .. ending, model, {}, {}) end
"""


def flatten(value, place=""):
    """Names tensors as torch.save does in nnlua."""
    if isinstance(value, torch.Tensor):
        return {place[1:] or "tensor": value.float() if value.dtype in (torch.float16, torch.bfloat16) else value}
    if isinstance(value, (list, tuple)):
        value = dict(enumerate(value, 1))
    items = value.items() if isinstance(value, dict) else []
    return {name: tensor for key, item in items for name, tensor in flatten(item, f"{place}.{key}").items()}


def read_pytorch(path):
    return flatten(torch.load(path, "cpu", weights_only=zipfile.is_zipfile(path)))


def read_mindspore(path):
    state = {}
    for value in mindspore_checkpoint_class().FromString(pathlib.Path(path).read_bytes()).value:
        elements = np.frombuffer(value.tensor.content, value.tensor.type.lower())
        state[value.tag] = torch.tensor(elements).view([size for size in value.tensor.dims if size])
    return state


def assert_same(ours, theirs):
    assert ours.keys() == theirs.keys(), ours.keys() ^ theirs.keys()
    for name, tensor in theirs.items():
        assert ours[name].dtype == tensor.dtype and torch.equal(ours[name], tensor), name


def check_export(path, model):
    state = torch.load(path, weights_only=True)
    model.load_state_dict(state, strict=True)
    assert_same(torch.load(path, weights_only=True, mmap=True), model.state_dict())
    return "in PyTorch's order" if list(state) == list(model.state_dict()) else "in another order"


def main(nnlua, *subjects):
    layers = collections.OrderedDict(z=nn.Conv2d(2, 2, 2), a=nn.BatchNorm2d(2))
    print("export.pth loads", check_export(pathlib.Path(__file__).with_name("export.pth"), nn.Sequential(layers)))
    with tempfile.TemporaryDirectory() as folder:
        def run(code):
            subprocess.run([nnlua, "--threads", "1", "-e", f"OUT = [[{folder}/out]] {code}"], check=True)
            return load_file(f"{folder}/out.safetensors")

        for subject in subjects:
            if pathlib.Path(subject).is_file():
                ours = run(f"torch.save(OUT .. '.safetensors', torch.load([[{subject}]]))")
                assert_same(ours, read_mindspore(subject) if subject.endswith(".ckpt") else read_pytorch(subject))
                print(subject, "has", len(ours), "equal tensors")
            else:
                ours = run(f"ARCH = '{subject}' {EXPORT}")
                options = {"init_weights": False} if subject in ("googlenet", "inception_v3") else {}
                model = torchvision.models.get_model(subject, num_classes=3, **options)
                order = check_export(f"{folder}/out.pth", model)
                assert_same(ours, model.state_dict())
                print(subject, "loads strictly with", len(ours), "equal tensors", order)


if __name__ == "__main__":
    main(*sys.argv[1:])
