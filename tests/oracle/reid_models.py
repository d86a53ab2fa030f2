"""Three training steps of each backbone family in PyTorch; tests/support/reid_trial.lua is the other side.

  python tests/oracle/reid_models.py             records sketches of the float64 results, also on two ranks
  python tests/oracle/reid_models.py --compare   runs nnlua too, and compares whole tensors in float64 and float32
"""
import os
import pathlib
import subprocess
import sys
import tempfile

import torch
import torch.distributed as dist
from safetensors.torch import load_file, save_file

import reid_peer as peer
from philox import uniform
from reid_peer import gathered

HERE = pathlib.Path(__file__).resolve().parent
CLASSES, SMALL = 5, (4, 3, 48, 16)
RECORDED = [("resnet50", "Adam"), ("resnet18", "SGD"), ("se_resnet50", "SGD"), ("se_resnext50", "Adam"),
            ("resnet50_ibn_a", "Adam")]


def starting_value(name, shape, seed):
    if len(shape) > 1:
        bound = (3 / shape[1:].numel()) ** 0.5
        return uniform(seed, shape, -bound, bound)
    if "bn3.weight" in name:
        return uniform(seed, shape, 0.1, 0.3)
    return uniform(seed, shape, 0.5, 1.5) if name.endswith(("weight", "var")) else uniform(seed, shape, -0.2, 0.2)


def own(rows):
    return rows.chunk(dist.get_world_size())[dist.get_rank()] if dist.is_initialized() else rows


def trial(backbone, optimizer_name, dtype, size, steps):
    model = peer.Baseline(backbone, CLASSES).double()
    for seed, (name, tensor) in enumerate(sorted(model.state_dict().items()), 1):
        if tensor.is_floating_point():
            tensor.copy_(starting_value(name, tensor.shape, seed))
    model.to(dtype)
    centers = torch.nn.Parameter(uniform(10000, (CLASSES, model.width)).to(dtype))
    whole = peer.objective(model, centers)
    settings = {"momentum": 0.9} if optimizer_name == "SGD" else {}
    optimizer = getattr(torch.optim, optimizer_name)(model.parameters(), lr=3.5e-4, weight_decay=5e-4, **settings)
    center_optimizer = torch.optim.SGD([centers], lr=peer.CENTER_LR)
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()} | {"centers": centers.clone()}

    results, labels = {}, own(torch.arange(size[0]) // 2 % CLASSES)
    for step in range(1, steps + 1):
        images = own(uniform(20000 + step, size, -2, 2).to(dtype))
        logits, features, losses = peer.backward(whole, images, labels)
        results[f"losses/{step}"] = gathered(torch.stack(losses)[None]).mean(0)
        if step == 1:
            results |= {"outputs/logits": gathered(logits), "outputs/features": gathered(features)}
            results |= {f"gradients/{name}": p.grad.clone() for name, p in model.named_parameters() if p.requires_grad}
            results["gradients/centers"] = centers.grad.clone()
        peer.update(optimizer, center_optimizer, centers)
    for buffer in model.buffers():
        buffer.copy_(gathered(buffer[None])[0])
    after = model.state_dict() | {"centers": centers}
    results |= {f"steps/{name}": after[name] - before[name] for name in before}
    results["evaluation/features"] = gathered(model.eval()(images))
    return {name: tensor.detach().double().flatten() for name, tensor in results.items()}


def sketch(results):
    """Each tensor's length and its products with two random vectors: enough to tell its relative error."""
    probe = uniform(30000, (2400001,))
    rows = [[x.norm(), x @ probe[:len(x)], x @ probe[1:len(x) + 1]] for _, x in sorted(results.items())]
    return torch.tensor(rows, dtype=torch.float64)


def record_rank(rank, meeting_place):
    dist.init_process_group("gloo", f"file://{meeting_place}/ranks", rank=rank, world_size=2)
    answer = sketch(trial("resnet18", "Adam", torch.float64, (8, 3, 32, 16), 3))
    if rank == 0:
        save_file({"resnet18 Adam": answer}, HERE / "reid_ranks.safetensors")


def record():
    answers = {" ".join(case): sketch(trial(*case, torch.float64, SMALL, 3)) for case in RECORDED}
    save_file(answers, HERE / "reid_models.safetensors")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(record_rank, (folder,), nprocs=2)


def both_sides(backbone, optimizer, dtype, size, steps):
    """Each group of results, concatenated: nnlua's and PyTorch's."""
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
        arguments = f"'{backbone}', '{optimizer}', '{dtype}', {{{', '.join(map(str, size))}}}, {steps}"
        chunk = f"torch.save(os.getenv'OUT', require'tests.support.reid_trial'({arguments}))"
        subprocess.run(["env", f"OUT={file.name}", HERE.parent.parent / "run", "-e", chunk], check=True)
        ours = load_file(file.name)
    theirs = trial(backbone, optimizer, getattr(torch, dtype), size, steps)
    assert ours.keys() == theirs.keys(), ours.keys() ^ theirs.keys()
    groups = ["outputs", "losses", "gradients", "steps", "evaluation"]
    names = {group: [name for name in theirs if name.startswith(group) and "tracked" not in name] for group in groups}
    return {group: [torch.cat([side[name] for name in names[group]]) for side in (ours, theirs)] for group in groups}


def compare():
    def error(a, b):
        return ((a - b).norm() / b.norm()).item()

    passed = True
    for backbone, optimizer in RECORDED + [("resnet50", "SGD"), ("senet154", "Adam")]:
        pairs = both_sides(backbone, optimizer, "double", SMALL, 3)
        exact = {group: error(*pair) for group, pair in pairs.items()}
        fast = both_sides(backbone, optimizer, "float", (8, 3, 256, 128), 1)
        outputs, cosine = error(*fast["outputs"]), torch.cosine_similarity(*fast["gradients"], dim=0).item()
        print(f"{backbone}, {optimizer}. float64:", ", ".join(f"{group} {value:.0e}" for group, value in exact.items()),
              f"| float32: outputs {outputs:.0e}, gradient cosine {cosine:.6f}", flush=True)
        passed &= max(exact.values()) < 1e-7 and outputs < 1e-3 and cosine > 0.999
    sys.exit(0 if passed else "a limit was passed")


if __name__ == "__main__":
    compare() if "--compare" in sys.argv else record()
