"""Measures two one-thread ranks against two independent one-thread processes, for nnlua and for PyTorch with gloo.

The same two processes take data-parallel steps and independent steps in turn, so that a machine whose speed drifts
treats both alike. Run it on an idle machine with two cores or more, with a Python that has torch and torchvision.
"""
import argparse
import sys
import tempfile
from statistics import mean

from measure import FAST_MALLOC, NNLUA, OUR_STEPS, PEER_STEPS, WARM_UP_STEPS, Side, build

BATCH = 64

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("arguments", nargs="*", help="the reid workload's backbone, height and width")
parser.add_argument("--pairs", type=int, default=5, help="of steps to time")
parser.add_argument("--mpiexec", default="mpiexec.mpich")
options = parser.parse_args()
reid = ["reid", *options.arguments]
build()


def report(name, first, *others):
    """Even steps are data-parallel, and last as long as their slower rank. In odd ones each goes at its own rate."""
    count, parity = WARM_UP_STEPS + 2 * options.pairs, WARM_UP_STEPS % 2
    for other in others * count:
        other.ask()
    steps = [first.step() for _ in range(count)][WARM_UP_STEPS:]
    for side in (first, *others):
        side.finish()
    together = [2 * BATCH / max(seconds) for seconds in steps[1 - parity::2]]
    apart = [sum(BATCH / own for own in seconds) for seconds in steps[parity::2]]
    ratios = [a / b for a, b in zip(together, apart)]
    print(f"{name}: independent {mean(apart):.2f} images/s, two ranks {mean(together):.2f}; "
          f"{mean(together) / mean(apart):.1%} (pairs {min(ratios):.0%} to {max(ratios):.0%})", flush=True)


report("nnlua", Side([options.mpiexec, "-n", "2", NNLUA, "--threads", "1", OUR_STEPS, *reid]))
with tempfile.TemporaryDirectory() as folder:
    gloo = FAST_MALLOC | {"OMP_NUM_THREADS": "1", "MEETING_PLACE": f"file://{folder}/ranks", "GLOO_SOCKET_IFNAME": "lo"}
    report("PyTorch", *(Side([sys.executable, PEER_STEPS, *reid], gloo | {"RANK": rank}) for rank in "01"))
