"""Writes the folder weights: small files in PyTorch's and MindSpore's formats, for tests/lua/torch.

PyTorch writes all that it still can. The others are put together here, and read back by PyTorch or by Google's protobuf
to show that they are what those programs take.
"""

import argparse
import collections
import io
import pathlib
import pickle
import struct
import tarfile
import zipfile
import zlib
from unittest import mock

import numpy as np
import torch
from google.protobuf import descriptor_pb2, message_factory
from torch import nn

FOLDER = pathlib.Path(__file__).with_suffix("")


class Settings:
    """A class that the reader cannot know, which refers to its parent as configuration libraries do."""

    def __init__(self, parent=None):
        self.parent, self.depth = parent, 2 if parent else 1
        self.child = None if parent else Settings(self)


class Command:
    def __reduce__(self):
        return open, ("ran.txt", "w")


def network():
    """Tensor number i of its state dict is filled with i."""
    layers = collections.OrderedDict(conv=nn.Conv2d(1, 2, 1, bias=False), bn=nn.BatchNorm2d(2))
    model = nn.Sequential(nn.Sequential(layers), nn.Flatten(), nn.Linear(2, 1))
    for i, tensor in enumerate(model.state_dict().values(), 1):
        tensor.fill_(i)
    return model


def tensors():
    grid = torch.arange(12.0).view(3, 4)
    tagged = torch.tensor([5.0])
    tagged.note = "an attribute"
    return {
        "grid": grid,
        "transposed": grid.t(),
        "corner": grid[1:, 1::2],
        "expanded": grid[0, 2].expand(2, 2),
        "half": torch.tensor([1.0, -2.5, 65504.0]).half(),
        "bfloat16": torch.tensor([-0.15625, 2.0**100]).bfloat16(),
        "double": torch.tensor([0.1], dtype=torch.float64),
        "long": torch.tensor(-(2**40)),
        "short": torch.tensor([-300], dtype=torch.int16),
        "bool": torch.tensor([True, False]),
        "empty": torch.zeros(0, 3),
        "parameter": nn.Parameter(torch.tensor([3.0])),
        "tagged": tagged,
    }


def python_values():
    grid = np.arange(6, dtype=np.float32).reshape(2, 3)
    return {
        "numbers": [0, 300, -70000, 2**40, 2**70, 0.1, True, False],
        "text": ("é", b"\x00\xff", b"", bytearray(b"ab")),
        "holes": [None, 2],
        "none": None,
        "by_number": {7: "seven", 0: "zero"},
        "set": {3},
        "default": collections.defaultdict(list, a=[1]),
        "arguments": argparse.Namespace(lr=0.5, arch="resnet18"),
        "unknown": Settings(),
        "command": Command(),
        "torch": [torch.Size([2, 3]), torch.float16, torch.device("cuda", 1)],
        "scalars": [np.float64(76.5), np.float32(0.5), np.int64(-3), np.bool_(True), np.str_("né")],
        "arrays": [grid, np.asfortranarray(grid), grid.astype(">i2"), grid.astype(np.float16)],
        "permuted": np.arange(8.0).reshape(2, 2, 2).transpose(1, 0, 2),
        "objects": np.array(["a", 1], dtype=object),
    }


def checkpoint():
    model = nn.DataParallel(network())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.0, momentum=0.9)
    for i, parameter in enumerate(model.parameters(), 1):
        parameter.grad = torch.full_like(parameter, 10 * i)
    optimizer.step()
    return {"epoch": 3, "state_dict": model.state_dict(), "best_prec1": torch.tensor(61.5),
            "optimizer": optimizer.state_dict()}


def repack(source, name, change=lambda _, data: data):
    """Deflates each entry of a zip file, and gives it 64-bit sizes."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(FOLDER / name, "w") as new:
        for entry in old.namelist():
            info = zipfile.ZipInfo(entry)
            info.compress_type = zipfile.ZIP_DEFLATED
            with new.open(info, "w", force_zip64=True) as file:
                file.write(change(entry, old.read(entry)))


def write_big_endian():
    def swap(entry, data):
        if entry.endswith("/byteorder"):
            return b"big"
        element = {"0": "u4", "1": "u2"}.get(entry.rpartition("/")[2])
        return np.frombuffer(data, element).byteswap().tobytes() if element else data

    little, values = io.BytesIO(), [torch.tensor([1.5, -2.0]), torch.tensor([0.25, 3.0]).half()]
    torch.save(values, little)
    repack(little, "big_endian.pth", swap)
    assert all(map(torch.equal, values, torch.load(FOLDER / "big_endian.pth")))


def write_tar():
    """The layout is that of legacy_load in torch/serialization.py, and the pickles are as Python 2 wrote them."""
    def dump(*values):
        return b"".join(pickle.dumps(value, 2) for value in values)

    def tensor(key, storage, sizes, strides, offset):
        numbers = [len(sizes), *sizes, *strides, offset]
        return dump((key, storage, torch.FloatTensor)) + struct.pack(f"<{len(numbers)}q", *numbers)

    def parameter(key):
        return b"ctorch.nn.parameter\nParameter\n)\x81(U\x02" + key + b"QNN\x88\x89tb"

    pairs = b"](U\x06weight" + parameter(b"21") + b"e](U\x04biasU\x0222Qe](U\x02idI140000000000000\ne"
    storage = dump((11, "cpu", torch.FloatStorage)) + struct.pack("<q6f", 6, *range(6))
    members = {
        "sys_info": dump({"protocol_version": 1000, "little_endian": True}),
        "pickle": b"\x80\x02ccollections\nOrderedDict\n](" + pairs + b"e\x85R.",
        "tensors": dump(2) + tensor(21, 11, (2, 2), (1, 2), 0) + tensor(22, 12, (2,), (1,), 1),
        "storages": dump(1) + storage + dump([(12, 11, 3, 3)]),
    }
    with tarfile.open(FOLDER / "tar.pth", "w", format=tarfile.PAX_FORMAT) as tar:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(data), 0.5  # a fraction needs an extended header, as real files have
            tar.addfile(info, io.BytesIO(data))
    read = torch.load(FOLDER / "tar.pth", weights_only=False)
    assert read["weight"].tolist() == [[0, 2], [1, 3]] and read["bias"].tolist() == [4, 5]


def mindspore_checkpoint_class():
    field = descriptor_pb2.FieldDescriptorProto
    one, many = field.LABEL_REQUIRED, field.LABEL_REPEATED
    schema = descriptor_pb2.FileDescriptorProto(name="checkpoint.proto")
    for name, fields in {
        "Tensor": [("dims", many, field.TYPE_INT64), ("type", one, field.TYPE_STRING),
                   ("content", one, field.TYPE_BYTES)],
        "Value": [("tag", one, field.TYPE_STRING), ("tensor", one, ".Tensor")],
        "Checkpoint": [("value", many, ".Value")],
    }.items():
        message = schema.message_type.add(name=name)
        for number, (key, label, kind) in enumerate(fields, 1):
            typed = {"type": field.TYPE_MESSAGE, "type_name": kind} if isinstance(kind, str) else {"type": kind}
            message.field.add(name=key, number=number, label=label, **typed)
    return message_factory.GetMessages([schema])["Checkpoint"]


def write_mindspore():
    message = mindspore_checkpoint_class()()
    for tag, dims, kind, values in [
        ("network.conv.weight", [2, 3], "Float32", np.float32([0, 1, 2, 3])),
        ("network.conv.weight", [2, 3], "Float32", np.float32([4, 5])),
        ("network.bn.gamma", [1], "Float16", np.float16([1.5])),
        ("network.bn.beta", [1], "Float32", np.float32([2])),
        ("network.bn.moving_mean", [1], "Float32", np.float32([3])),
        ("network.bn.moving_variance", [1], "Float32", np.float32([4])),
        ("moments.network.bn.beta", [1], "Float32", np.float32([9])),
        ("learning_rate", [0], "Float32", np.float32([0.25])),
        ("epoch_num", [], "Int64", np.int64([7])),
        ("note", [1], "str", np.array(["né"])),
    ]:
        message.value.add(tag=tag, tensor={"dims": dims, "type": kind, "content": values.tobytes()})
    data = message.SerializeToString()
    (FOLDER / "mindspore.ckpt").write_bytes(data + b"crc_num" + zlib.crc32(data).to_bytes(10, "big"))


def main():
    FOLDER.mkdir(exist_ok=True)
    legacy = {"_use_new_zipfile_serialization": False}
    torch.save(tensors(), FOLDER / "tensors.pth")
    torch.save(tensors(), FOLDER / "tensors_legacy.pth", **legacy)
    repack(FOLDER / "tensors.pth", "tensors_deflated.pth")
    torch.save(torch.tensor([1, 65535], dtype=torch.uint16), FOLDER / "untyped.pth")
    for protocol in range(2, 6):
        torch.save(python_values(), FOLDER / f"protocol{protocol}.pth", pickle_protocol=protocol, **legacy)
    torch.save(checkpoint(), FOLDER / "checkpoint.pth.tar")

    model = network()
    model.register_buffer("transient", torch.ones(1), persistent=False)
    torch.save(model, FOLDER / "module.pth")
    with mock.patch("torch.serialization.get_source_lines_and_file", return_value=(["source"], 0, "file.py")):
        torch.save(model, FOLDER / "module_legacy.pth", **legacy)  # which would hold each class's source and path
    torch.save(torch.eye(2).to_sparse(), FOLDER / "sparse.pth")
    torch.save(torch.ones(1, dtype=torch.complex64), FOLDER / "complex.pth")
    repack(FOLDER / "untyped.pth", "inflating.pth", lambda entry, data: b"]" * 2**21 if ".pkl" in entry else data)
    write_big_endian()
    write_tar()
    write_mindspore()


if __name__ == "__main__":
    main()
