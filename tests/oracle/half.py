"""Writes half.safetensors: PyTorch's rounding to half and bfloat16, and its maths on them."""

import pathlib

import torch
from safetensors.torch import save_file

OPS = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "div": lambda a, b: a / b,
    "times_number": lambda a, b: a * 0.1,
    "over_large_number": lambda a, b: a / 100000,
    "with_float": lambda a, b: a + b.float(),
    "with_the_other": lambda a, b: a.half() + b.bfloat16(),
    "with_long": lambda a, b: a * b.long(),
    "maximum": torch.maximum,
    "equal_to_number": lambda a, b: (a * 0 + 0.1 == 0.1).byte(),
    "exp": lambda a, b: a.exp(),
    "sigmoid": lambda a, b: a.sigmoid(),
    "clamp": lambda a, b: a.clamp(-0.3, 0.7),
    "sum": lambda a, b: a.sum(1, keepdim=True),
    "mean": lambda a, b: a.mean(1, keepdim=True),
    "std": lambda a, b: a.std(1, keepdim=True),
    "cumsum": lambda a, b: a.cumsum(1),
    "softmax": lambda a, b: a.softmax(1),
    "mm": lambda a, b: a @ b.t(),
}

torch.manual_seed(1)
edges = [0, 1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 1 + 3 * 2**-11, 65519, 65520, 2**-24, 2**-25, 3 * 2**-25, 3.39e38,
         3.4e38, float("inf")]
floats = torch.cat([torch.tensor(edges), -torch.tensor(edges), torch.randn(60) * 10 ** torch.linspace(-9, 6, 60)])
answers = {"floats": floats, "a": torch.randn(2, 21) * 2, "b": torch.randn(2, 21) * 2}
for name, dtype in {"half": torch.float16, "bfloat16": torch.bfloat16}.items():
    answers[f"{name}.rounded"] = floats.to(dtype)
    for op, compute in OPS.items():
        answers[f"{name}.{op}"] = compute(answers["a"].to(dtype), answers["b"].to(dtype))
save_file(answers, pathlib.Path(__file__).with_suffix(".safetensors"))
