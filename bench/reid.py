"""Measures the re-identification step on nnlua and on PyTorch in turn, and prints the ratios.

Run it on an idle machine, with a Python that has torch and torchvision.
"""
import argparse
import sys
from statistics import median

from measure import FAST_MALLOC, NNLUA, OUR_STEP, PEER_STEP, WARM_UP_STEPS, build, finish, start

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--backbone", default="resnet50")
parser.add_argument("--size", nargs=2, default=["256", "128"], metavar=("HEIGHT", "WIDTH"))
parser.add_argument("--steps", type=int, default=4, help="timed in each round")
parser.add_argument("--rounds", type=int, default=3)
options = parser.parse_args()
workload = [options.backbone, *options.size, str(WARM_UP_STEPS + options.steps)]
ours, peer = [NNLUA, OUR_STEP, *workload], [sys.executable, PEER_STEP, *workload]
build()

our_seconds, peer_seconds, our_peak, ratios = [], [], 0, []
for number in range(1, options.rounds + 1):
    (mine, peak), (theirs, _) = finish(start(ours)), finish(start(peer, FAST_MALLOC))
    mine, theirs = sum(mine, []), sum(theirs, [])
    our_seconds, peer_seconds, our_peak = our_seconds + mine, peer_seconds + theirs, max(our_peak, peak)
    ratios.append(median(theirs) / median(mine))
    print(f"round {number}: {ratios[-1]:.2f} times PyTorch's speed", flush=True)
_, peer_peak = finish(start(peer))  # the default allocator is slower, but uses less

our_step, peer_step = median(our_seconds), median(peer_seconds)
print(f"step: nnlua {our_step:.3f} s, PyTorch {peer_step:.3f} s; "
      f"speed ratio {median(ratios):.2f} (rounds {min(ratios):.2f} to {max(ratios):.2f})")
print(f"peak: nnlua {our_peak:.0f} MB, PyTorch {peer_peak:.0f} MB; memory ratio {our_peak / peer_peak:.2f}")
