"""Measures a training step on nnlua and on PyTorch, which take steps in turn, and prints the ratios.

Run it on an idle machine, with a Python that has torch and torchvision.
"""
import argparse
import sys
from statistics import median

from measure import FAST_MALLOC, HERE, NNLUA, OUR_STEPS, PEER_STEPS, Side, build

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("workload", choices=sorted(path.stem for path in (HERE / "workloads").glob("*.lua")))
parser.add_argument("arguments", nargs="*", help="the workload's own, such as another network")
parser.add_argument("--pairs", type=int, default=7, help="of steps to time")
parser.add_argument("--no-memory", action="store_true", help="skip the second run of PyTorch, for its memory")
options = parser.parse_args()
workload = [options.workload, *options.arguments]
build()

ours = Side([NNLUA, OUR_STEPS, *workload]).warm_up(3)
peer = Side([sys.executable, PEER_STEPS, *workload], FAST_MALLOC).warm_up(3)
our_seconds, peer_seconds = zip(*(ours.step() + peer.step() for _ in range(options.pairs)))
our_peak, _ = ours.finish(), peer.finish()
ratios = [theirs / mine for mine, theirs in zip(our_seconds, peer_seconds)]
print(f"step: nnlua {median(our_seconds):.3f} s, PyTorch {median(peer_seconds):.3f} s; "
      f"speed ratio {median(ratios):.2f} (pairs {min(ratios):.2f} to {max(ratios):.2f})", flush=True)

if not options.no_memory:
    peer_peak = Side([sys.executable, PEER_STEPS, *workload]).warm_up(3).finish()  # the default allocator uses less
    print(f"peak: nnlua {our_peak:.0f} MB, PyTorch {peer_peak:.0f} MB; memory ratio {our_peak / peer_peak:.2f}")
