"""Training steps of RCF in PyTorch; tests/support/rcf_trial.lua is the other side.

  python tests/oracle/rcf.py             records sketches of the tiny network's float64 results
  python tests/oracle/rcf.py --compare   runs nnlua too, on ResNet-101, and compares whole tensors in both precisions
"""
import pathlib
import subprocess
import sys
import tempfile

import torch
from safetensors.torch import load_file, save_file

import rcf_peer as peer
from philox import uniform
from trials import sketch, starting_value

HERE = pathlib.Path(__file__).resolve().parent
CASES = {"plain": {}, "shared": {"share_dsn4": True}, "deep": {"align_corners": False, "c1_before_pool": True}}


def trial(backbone, case, dtype, height, width, steps):
    """The case "deep" also supervises all six maps."""
    model = peer.RCF(backbone, **CASES[case]).double()
    for seed, (name, tensor) in enumerate(sorted(model.state_dict().items()), 1):
        if tensor.is_floating_point():
            tensor.copy_(starting_value(name, tensor.shape, seed))
    model.to(dtype)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.008, momentum=0.9, weight_decay=5e-4)
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}

    results, size = {}, (height // 2, width // 3)
    for step in range(1, steps + 1):
        images, chance = uniform(20000 + step, (2, 3, height, width), -2, 2).to(dtype), uniform(step, (2, 1, *size))
        classes = (chance > 0.6).long() + (chance > 0.8).long()
        maps = model(images, size)
        loss = sum(peer.loss(logits, classes) for logits in (maps if case == "deep" else maps[-1:]))
        optimizer.zero_grad()
        loss.backward()
        results[f"losses/{step}"] = loss
        if step == 1:
            results |= {f"outputs/{number}": logits for number, logits in enumerate(maps, 1)}
            results |= {f"gradients/{n}": p.grad.clone() for n, p in model.named_parameters() if p.grad is not None}
        optimizer.step()
    results |= {f"steps/{name}": tensor - before[name] for name, tensor in model.state_dict().items()}
    results["evaluation/fused"] = model.eval()(images, (height, width))[-1]
    return {name: tensor.detach().double().flatten() for name, tensor in results.items()}


def record():
    answers = {case: sketch(trial("tiny", case, torch.float64, 40, 70, 3)) for case in CASES}
    save_file(answers, HERE / "rcf.safetensors")


def both_sides(case, dtype, *size_and_steps):
    """Each group of results, concatenated: nnlua's and PyTorch's."""
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
        arguments = f"'resnet101', '{case}', '{dtype}', {', '.join(map(str, size_and_steps))}"
        chunk = f"torch.save(os.getenv'OUT', require'tests.support.rcf_trial'({arguments}))"
        subprocess.run(["env", f"OUT={file.name}", HERE.parent.parent / "run", "-e", chunk], check=True)
        ours = load_file(file.name)
    theirs = trial("resnet101", case, getattr(torch, dtype), *size_and_steps)
    assert ours.keys() == theirs.keys(), ours.keys() ^ theirs.keys()
    groups = ["outputs", "losses", "gradients", "steps", "evaluation"]
    names = {group: [name for name in theirs if name.startswith(group) and "tracked" not in name] for group in groups}
    return {group: [torch.cat([side[name] for name in names[group]]) for side in (ours, theirs)] for group in groups}


def compare():
    def error(a, b):
        return ((a - b).norm() / b.norm()).item()

    passed = True
    for case in "plain", "shared":
        exact = {group: error(*pair) for group, pair in both_sides(case, "double", 33, 40, 3).items()}
        fast = both_sides(case, "float", 161, 241, 1)
        outputs, loss = error(*fast["outputs"]), error(*fast["losses"])
        cosine = torch.cosine_similarity(*fast["gradients"], dim=0).item()
        print(f"{case}. float64:", ", ".join(f"{group} {value:.0e}" for group, value in exact.items()),
              f"| float32: outputs {outputs:.0e}, loss {loss:.0e}, gradient cosine {cosine:.6f}", flush=True)
        passed &= max(exact.values()) < 1e-7 and max(outputs, loss) < 1e-3 and cosine > 0.999
    sys.exit(0 if passed else "a limit was passed")


if __name__ == "__main__":
    compare() if "--compare" in sys.argv else record()
