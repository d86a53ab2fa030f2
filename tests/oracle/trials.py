"""What the comparisons of whole models share; tests/support/trials.lua is the other side."""
import json
import os
import pathlib
import subprocess
import tempfile

import torch
from safetensors.torch import load_file

from philox import uniform

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parent.parent
GROUPS = ["outputs", "losses", "gradients", "steps", "evaluation"]


def starting_value(name, shape, seed):
    if len(shape) > 1:
        bound = (3 / shape[1:].numel()) ** 0.5
        return uniform(seed, shape, -bound, bound)
    if "bn3.weight" in name:
        return uniform(seed, shape, 0.1, 0.3)
    return uniform(seed, shape, 0.5, 1.5) if name.endswith(("weight", "var")) else uniform(seed, shape, -0.2, 0.2)


def start(model, dtype):
    for seed, (name, tensor) in enumerate(sorted(model.double().state_dict().items()), 1):
        if tensor.is_floating_point():
            tensor.copy_(starting_value(name, tensor.shape, seed))
    return model.to(dtype)


def flattened(results):
    return {name: tensor.detach().double().flatten() for name, tensor in results.items()}


def sketch(results):
    """Each tensor's length and its products with two random vectors: enough to tell its relative error."""
    probe = uniform(30000, (max(map(len, results.values())) + 1,))
    rows = [[x.norm(), x @ probe[:len(x)], x @ probe[1:len(x) + 1]] for _, x in sorted(results.items())]
    return torch.tensor(rows, dtype=torch.float64)


def in_nnlua(function, *arguments):
    """The tensors that a Lua function returns for these arguments. It needs build/nnlua."""
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
        listed = json.dumps(arguments)[1:-1].replace("[", "{").replace("]", "}")
        command = [ROOT / "build/nnlua", "--threads", str(torch.get_num_threads()), "-e",
                   f"torch.save(os.getenv'OUT', ({function})({listed}))"]
        subprocess.run(command, check=True, cwd=ROOT, env=os.environ | {"OUT": file.name})
        return load_file(file.name)


def error(ours, theirs):
    return ((ours - theirs).norm() / theirs.norm()).item()


def paired(ours, theirs):
    """Each group of results, concatenated: nnlua's and PyTorch's."""
    assert ours.keys() == theirs.keys(), ours.keys() ^ theirs.keys()
    names = {group: [name for name in theirs if name.startswith(group) and "tracked" not in name] for group in GROUPS}
    return {group: [torch.cat([side[name] for name in names[group]]) for side in (ours, theirs)] for group in GROUPS}


def report(title, in_float64, in_float32):
    """Prints the errors of two results of `paired`, and tells whether they are within the limits."""
    exact = {group: error(*pair) for group, pair in in_float64.items()}
    outputs, cosine = error(*in_float32["outputs"]), torch.cosine_similarity(*in_float32["gradients"], dim=0).item()
    print(f"{title}. float64:", ", ".join(f"{group} {value:.0e}" for group, value in exact.items()),
          f"| float32: outputs {outputs:.0e}, gradient cosine {cosine:.6f}", flush=True)
    return all(value < 1e-7 for value in exact.values()) and outputs < 1e-3 and cosine > 0.999
