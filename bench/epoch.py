"""Measures an epoch of MobileNetV1, decoding included, in the recipe and in PyTorch with its DataLoader.

The two take turns of a few steps, each suspended with its workers during the other's turn. The first two turns, in
which they start and their heaps grow, are not timed. Validation is not run.
"""
import argparse
import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from statistics import quantiles

from measure import FAST_MALLOC, HERE, NNLUA, build

BATCH, STEPS_IN_TURN = "64", "4"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="the folder that holds train and val")
parser.add_argument("--workers", default="2")
options = parser.parse_args()
build()


def turns(command, environment):
    """Lets a trainer run up to each line of progress, and yields the seconds that took."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment,
                               start_new_session=True)
    try:
        start = time.perf_counter()
        for line in process.stdout:
            if line.startswith(("Epoch: [", "FPS = ")):
                os.killpg(process.pid, signal.SIGSTOP)
                yield time.perf_counter() - start
                if line.startswith("FPS = "):
                    return
                start = time.perf_counter()
                os.killpg(process.pid, signal.SIGCONT)
        sys.exit(f"{' '.join(map(str, command))} failed")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


with tempfile.TemporaryDirectory() as folder:
    recipe = [NNLUA, HERE.parent / "recipes" / "classify.lua", "--data", options.data, "--batch-size", BATCH, "--lr",
              "0.02", "--workers", options.workers, "--print-freq", STEPS_IN_TURN, "--epochs", "1", "--out", folder]
    ours = turns(recipe, {})
    peer = turns([sys.executable, HERE / "epoch_peer.py", options.data, BATCH, options.workers, STEPS_IN_TURN],
                 FAST_MALLOC)
    pairs = []
    for pair in zip(ours, peer, strict=True):
        pairs.append(pair)
        print("turn {}: nnlua {:.1f} s, PyTorch {:.1f} s".format(len(pairs), *pair), flush=True)

our_seconds, peer_seconds = zip(*pairs[2:])
low, *_, high = quantiles([theirs / mine for mine, theirs in zip(our_seconds, peer_seconds)], n=10)
print(f"epoch: nnlua {sum(our_seconds):.0f} s, PyTorch {sum(peer_seconds):.0f} s; "
      f"speed ratio {sum(peer_seconds) / sum(our_seconds):.2f} (8 turns in 10 from {low:.2f} to {high:.2f})")
