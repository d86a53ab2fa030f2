"""Training steps of OpenPose in PyTorch; tests/support/openpose_trial.lua is the other side.

The updates are the original's, on gradients that keep its loss scale, so they also check the recipe's conversion.

  python tests/oracle/openpose.py             records sketches of narrow networks' float64 results
  python tests/oracle/openpose.py --compare   runs nnlua too, at full width, and compares whole tensors
"""
import math
import sys

import torch
from safetensors.torch import save_file

import openpose_peer as peer
import trials
from philox import uniform

EPOCH = 2  # steps
ONE = {"devices": 1, "optimizer": "Adam", "groups": True, "clip": None, "lr": 1e-4, "scale": 16384, "cuts": [],
       "freeze": 2000, "cosine": False, "stages": 2, "batch_norm": False}
EIGHT = ONE | {"devices": 8, "optimizer": "Momentum", "groups": False, "clip": ("norm", 10), "scale": 8192}
CASES = {
    "one": ONE | {"stages": 6, "freeze": 2, "cuts": [2]},
    "eight": EIGHT | {"cuts": [15, 16]},
    "epsilon": ONE | {"scale": 1e-5, "groups": False, "cosine": True, "clip": ("norm", 1e-7)},
    "value": EIGHT | {"clip": ("value", 10), "batch_norm": True, "groups": True, "freeze": 8},
    "unclipped": EIGHT | {"clip": None, "lr": 1e-6},
}


def rate(case, name, t):
    if case["cosine"]:  # over two epochs, of which half of one is the warm-up
        factor = 1 / 3 + 2 / 3 * t if t < 1 else (1 + math.cos(math.pi * (t - 1) / (2 * EPOCH - 1))) / 2
    else:
        factor = 0.1 ** sum(t >= cut // case["devices"] for cut in case["cuts"])
    if case["groups"] and name.startswith("base."):
        factor *= 0 if "vgg_base" in name and t < case["freeze"] // case["devices"] else 1 / 4
    return case["lr"] * case["devices"] * factor


@torch.no_grad()
def update(case, model, moments, t):
    for name, parameter in model.named_parameters():
        g = parameter.grad * case["scale"]
        if case["clip"]:
            kind, limit = case["clip"]
            g = g * limit / max(g.norm(), limit) if kind == "norm" else g.clamp(-limit, limit)
        m, v = moments.get(name, (0, 0))
        if case["optimizer"] == "Adam":
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            change = math.sqrt(1 - 0.999 ** (t + 1)) / (1 - 0.9 ** (t + 1)) * m / (v.sqrt() + 1e-8)
        else:
            change = m = 0.9 * m + g
        moments[name] = m, v
        parameter -= rate(case, name, t) * change


def trial(name, width, dtype, rows, columns, steps):
    case, dtype = CASES[name], getattr(torch, dtype)
    model = trials.start(peer.OpenPose(case["stages"], width, case["batch_norm"]), dtype)
    before = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    results, moments, cells = {}, {}, (math.ceil(rows / 8), math.ceil(columns / 8))
    for step in range(1, steps + 1):
        images = uniform(20000 + step, (2, 3, rows, columns), -2, 2).to(dtype)
        targets = [uniform(step + 10 * maps, (2, maps, *cells), 0, 1).to(dtype) for maps in (38, 19, 1)]
        outputs = model(images)
        results[f"losses/{step}"] = loss = peer.loss(outputs, *targets)
        model.zero_grad()
        loss.backward()
        if step == 1:
            results |= {f"outputs/{s}.{b}": x for s, maps in enumerate(outputs, 1) for b, x in enumerate(maps, 1)}
            results |= {f"gradients/{key}": parameter.grad.clone() for key, parameter in model.named_parameters()}
        update(case, model, moments, step - 1)
    results |= {f"steps/{key}": tensor - before[key] for key, tensor in model.state_dict().items()}
    results["evaluation/pafs"] = model.eval()(images)[-1][0]
    return trials.flattened(results)


def both_sides(*arguments):
    return trials.paired(trials.in_nnlua("require 'tests.support.openpose_trial'", *arguments), trial(*arguments))


def compare():
    exact, fast = both_sides("one", 1, "double", 9, 12, 3), both_sides("one", 1, "float", 100, 132, 1)
    sys.exit(0 if trials.report("OpenPose", exact, fast) else "a limit was passed")


def record():
    answers = {name: trials.sketch(trial(name, 1 / 16, "double", 19, 26, 3)) for name in CASES}
    save_file(answers, trials.HERE / "openpose.safetensors")


if __name__ == "__main__":
    compare() if "--compare" in sys.argv else record()
