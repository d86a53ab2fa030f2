"""What the benchmarks share: the two sides' commands, and running them."""
import os
import pathlib
import subprocess
import sys

HERE = pathlib.Path(__file__).resolve().parent
NNLUA, OUR_STEP, PEER_STEP = HERE.parent / "build" / "nnlua", HERE / "reid_step.lua", HERE / "reid_step.py"
WARM_UP_STEPS = 3  # PyTorch's heap grows for this long
FAST_MALLOC = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=68719476736"
}


def build():
    subprocess.run([HERE.parent / "run", "--info"], check=True)


def start(command, environment=None):
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | (environment or {}))


def finish(process):
    """The seconds of each warm step on each rank, and the process's peak resident megabytes."""
    seconds = [list(map(float, line.split())) for line in process.stdout if line[:1].isdigit()]
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{' '.join(map(str, process.args))} failed")
    return seconds[WARM_UP_STEPS:], usage.ru_maxrss * 1024 / 1e6
