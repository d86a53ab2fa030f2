"""The step of reid_step.lua in PyTorch at its best on a CPU: channels-last, fused optimizers, denormals flushed."""
import contextlib
import os
import pathlib
import sys
import time

import torch
import torch.distributed as dist

sys.path.insert(0, str(pathlib.Path(__file__).resolve().parent.parent / "tests" / "oracle"))
import reid_peer as peer  # noqa: E402

CLASSES, BATCH = 751, 64
backbone, (height, width, steps) = sys.argv[1], map(int, sys.argv[2:])

if "MEETING_PLACE" in os.environ:
    rank = int(os.environ["RANK"])
    dist.init_process_group("gloo", os.environ["MEETING_PLACE"], rank=rank, world_size=2)
torch.set_flush_denormal(True)
model = peer.Baseline(backbone, CLASSES).to(memory_format=torch.channels_last)
centers = torch.nn.Parameter(torch.randn(CLASSES, model.width))
whole = peer.objective(model, centers)
adam = torch.optim.Adam(model.parameters(), lr=3.5e-4, weight_decay=5e-4, fused=True)
sgd = torch.optim.SGD([centers], lr=peer.CENTER_LR, fused=True)
images = torch.randn(BATCH, 3, height, width).contiguous(memory_format=torch.channels_last)
labels = torch.arange(BATCH) // 4

for number in range(1, steps + 1):
    if dist.is_initialized():
        dist.barrier()
    start = time.perf_counter()
    with whole.no_sync() if dist.is_initialized() and number % 2 else contextlib.nullcontext():
        assert sum(peer.backward(whole, images, labels)[2]).isfinite()
    peer.update(adam, sgd, centers)
    seconds = torch.tensor([time.perf_counter() - start])
    print(*peer.gathered(seconds).tolist())
