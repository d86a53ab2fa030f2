"""Writes safetensors_types.safetensors: every element type that torch.load widens, as Python's library stores it."""

import pathlib

import torch
from safetensors.torch import save_file

halves = [0.0, 1.0, -2.5, 65504.0, 2.0**-24, float("inf")]
save_file(
    {
        "f16": torch.tensor(halves, dtype=torch.float16).view(2, 3),
        "f16_long": torch.arange(1500, dtype=torch.float16),
        "bf16": torch.tensor([1.0, -0.15625, 2.0**100], dtype=torch.bfloat16),
        "bool": torch.tensor([True, False, True]),
        "i8": torch.tensor([-128, 127], dtype=torch.int8),
        "i16": torch.tensor([-32768, 32767], dtype=torch.int16),
        "u16": torch.tensor([0, 65535], dtype=torch.uint16),
        "u32": torch.tensor([0, 2**32 - 1], dtype=torch.uint32),
        "scalar": torch.tensor(7),
        "empty": torch.zeros(0, 3),
    },
    pathlib.Path(__file__).with_suffix(".safetensors"),
)
