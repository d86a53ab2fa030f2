"""Three training steps of each backbone family in PyTorch; tests/support/reid_trial.lua is the other side.

  python tests/oracle/reid_models.py             records sketches of narrow float64 trials, also on two ranks
  python tests/oracle/reid_models.py --compare   runs build/nnlua too, at full width, in float64 and float32
"""
import os
import sys
import tempfile

import torch
import torch.distributed as dist
from safetensors.torch import save_file

import reid_peer as peer
import trials
from narrow import CLASSES, split
from philox import uniform
from reid_peer import gathered
from trials import HERE, sketch

SMALL = (4, 3, 48, 16)
RECORDED = [("resnet50/8", "Adam"), ("resnet18/8", "SGD"), ("se_resnet50/8", "SGD"), ("se_resnext50/4", "Adam"),
            ("resnet50_ibn_a/8", "Adam")]


def own(rows):
    return rows.chunk(dist.get_world_size())[dist.get_rank()] if dist.is_initialized() else rows


def trial(backbone, optimizer_name, dtype, size, steps):
    model = trials.start(peer.Baseline(backbone, CLASSES), dtype)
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
    return trials.flattened(results)


def record_rank(rank, meeting_place):
    dist.init_process_group("gloo", f"file://{meeting_place}/ranks", rank=rank, world_size=2)
    answer = sketch(trial("resnet18/8", "Adam", torch.float64, (8, 3, 32, 16), 3))
    if rank == 0:
        save_file({"resnet18/8 Adam": answer}, HERE / "reid_ranks.safetensors")


def record():
    answers = {" ".join(case): sketch(trial(*case, torch.float64, SMALL, 3)) for case in RECORDED}
    save_file(answers, HERE / "reid_models.safetensors")
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(record_rank, (folder,), nprocs=2)


def both_sides(backbone, optimizer, dtype, size, steps):
    ours = trials.in_nnlua("require'tests.support.reid_trial'", backbone, optimizer, dtype, size, steps)
    return trials.paired(ours, trial(backbone, optimizer, getattr(torch, dtype), size, steps))


def compare():
    passed = True
    for variant, optimizer in RECORDED + [("resnet50", "SGD"), ("senet154", "Adam")]:
        backbone, _ = split(variant)
        passed &= trials.report(f"{backbone}, {optimizer}", both_sides(backbone, optimizer, "double", SMALL, 3),
                                both_sides(backbone, optimizer, "float", (8, 3, 256, 128), 1))
    sys.exit(0 if passed else "a limit was passed")


if __name__ == "__main__":
    compare() if "--compare" in sys.argv else record()
