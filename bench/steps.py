"""steps.lua in PyTorch at its best on a CPU: channels-last, fused optimizers, denormals flushed."""
import contextlib
import importlib.util
import os
import pathlib
import sys
import time

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_map_only

sys.path.append(str(pathlib.Path(__file__).resolve().parent.parent / "tests" / "oracle"))
from reid_peer import gathered  # noqa: E402

if "MEETING_PLACE" in os.environ:
    dist.init_process_group("gloo", os.environ["MEETING_PLACE"], rank=int(os.environ["RANK"]), world_size=2)
torch.set_flush_denormal(True)
words = sys.argv[1:] if importlib.util.find_spec(f"workloads.{sys.argv[1]}") else ["classify", *sys.argv[1:]]
in_order, by_name = [word for word in words[1:] if "=" not in word], [word for word in words if "=" in word]
named = dict(word.split("=", 1) for word in by_name)
narrow = {"off": None, "bf16": torch.bfloat16, "fp16": torch.float16}[named.pop("amp", "off")]
step, model = importlib.import_module(f"workloads.{words[0]}").make(*in_order, **named)
if narrow:  # as in nnlua, the loss is computed from float32 outputs
    model.forward = torch.autocast("cpu", narrow)(model.forward)
    model.register_forward_hook(lambda _, __, output: tree_map_only(torch.Tensor, torch.Tensor.float, output))

for number, _ in enumerate(sys.stdin):
    if dist.is_initialized():
        dist.barrier()
    start = time.perf_counter()
    with model.no_sync() if dist.is_initialized() and number % 2 == 0 else contextlib.nullcontext():
        step()
    print(*gathered(torch.tensor([time.perf_counter() - start])).tolist(), flush=True)
