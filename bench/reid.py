"""Measures the re-identification step on nnlua and on PyTorch in turn, and prints the ratios.

Run it on an idle machine, with a Python that has torch and torchvision.
"""
import argparse
import os
import pathlib
import statistics
import subprocess
import sys

HERE = pathlib.Path(__file__).resolve().parent
WARM_UP_STEPS = 3  # PyTorch's heap grows for this long
TUNABLES = "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=68719476736"


def measure(command, environment):
    """The seconds of each warm step, and the process's peak resident megabytes."""
    process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment)
    seconds = [float(line.split()[0]) for line in process.stdout]
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[1]} failed")
    return seconds[WARM_UP_STEPS:], usage.ru_maxrss * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backbone", default="resnet50")
    parser.add_argument("--size", nargs=2, default=["256", "128"], metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--steps", type=int, default=4, help="timed in each round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    workload = [options.backbone, *options.size, str(WARM_UP_STEPS + options.steps)]
    ours = [HERE.parent / "run", HERE / "reid_step.lua", *workload]
    peer = [sys.executable, HERE / "reid_step.py", *workload]
    subprocess.run([ours[0], "--info"], check=True)  # builds, outside the measurement

    our_seconds, peer_seconds, our_peaks, ratios = [], [], [], []
    for number in range(1, options.rounds + 1):
        (mine, peak), (theirs, _) = measure(ours, {}), measure(peer, {"GLIBC_TUNABLES": TUNABLES})
        our_seconds, peer_seconds, our_peaks = our_seconds + mine, peer_seconds + theirs, our_peaks + [peak]
        ratios.append(statistics.median(theirs) / statistics.median(mine))
        print(f"round {number}: {ratios[-1]:.2f} times PyTorch's speed", flush=True)
    _, peer_peak = measure(peer, {})  # the default allocator is slower, but uses less

    our_step, peer_step = statistics.median(our_seconds), statistics.median(peer_seconds)
    our_peak = max(our_peaks)
    print(f"step: nnlua {our_step:.3f} s, PyTorch {peer_step:.3f} s; "
          f"speed ratio {peer_step / our_step:.2f} (rounds {min(ratios):.2f} to {max(ratios):.2f})")
    print(f"peak: nnlua {our_peak:.0f} MB, PyTorch {peer_peak:.0f} MB; memory ratio {our_peak / peer_peak:.2f}")


if __name__ == "__main__":
    main()
