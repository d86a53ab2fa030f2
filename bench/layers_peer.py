"""The PyTorch side of layers.py: RUNS. Reads a layer on each line, and prints the best seconds of its three passes."""
import json
import sys
import time

import torch

torch.set_flush_denormal(True)
clock = time.thread_time if torch.get_num_threads() == 1 else time.perf_counter  # as bench_layers does


def sample(shape):
    """Repeats a few random numbers, since drawing them all takes longer than the layer."""
    n, c, h, w = shape
    draws = torch.rand(4099) * 2 - 1
    return draws.repeat(n * c * h * w // len(draws) + 1)[:n * c * h * w].view(n, h, w, c).permute(0, 3, 1, 2)


def best_seconds(call):
    times = []
    for _ in range(1 + int(sys.argv[1])):
        start = clock()
        call()
        times.append(clock() - start)
    return min(times[1:])


def time_passes(layer):
    x, weight = (sample(list(map(int, layer[name].split("x")))) for name in ("input", "weight"))
    window = layer["stride"], layer["pad"], layer["dilation"], False, [0, 0], layer["groups"]
    dy = torch.ops.aten.convolution(x, weight, None, *window)
    calls = (lambda: torch.ops.aten.convolution(x, weight, None, *window),
             lambda: torch.ops.aten.convolution_backward(dy, x, weight, None, *window, [True, False, False]),
             lambda: torch.ops.aten.convolution_backward(dy, x, weight, None, *window, [False, True, False]))
    return [best_seconds(call) if cost["calls"] else 0 for call, cost in zip(calls, layer["passes"])]


for line in sys.stdin:
    print(*(time_passes(json.loads(line)) if line.strip() else [0]), flush=True)
