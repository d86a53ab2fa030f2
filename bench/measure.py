"""What the benchmarks share: the two sides' commands, and running them a step at a time."""
import argparse
import atexit
import os
import pathlib
import signal
import subprocess
import sys

HERE = pathlib.Path(__file__).resolve().parent
NNLUA, OUR_STEPS, PEER_STEPS = HERE.parent / "build" / "nnlua", HERE / "steps.lua", HERE / "steps.py"
WARM_UP_STEPS = 3  # PyTorch's heap grows for this long
FAST_MALLOC = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=68719476736"
}
AVX2 = {"NNLUA_ISA": "avx2", "OPENBLAS_CORETYPE": "Haswell",
        "ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}

signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # through atexit, to leave no side suspended


def failure(command):
    return SystemExit(f"{' '.join(map(str, command))} failed")


def output_of(*command):
    result = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        raise failure(command)
    return result.stdout


def build():
    """Builds nnlua if it is stale, and gives what --info says."""
    return dict(line.split(None, 1) for line in output_of(HERE.parent / "run", "--info").splitlines())


def at_least(least):
    def integer(text):
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"{text} is less than {least}")
        return int(text)

    return integer


def add_machine_options(parser):
    parser.add_argument("--threads", type=at_least(1), help="for each side; by default all that nnlua would use")
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")


def prepare(options):
    """Builds, and gives every process started later the machine options. Gives what --info says."""
    os.environ.update(AVX2 if options.avx2 else {})
    info = build()
    options.threads = options.threads or int(info["threads"])
    os.environ.update(OMP_NUM_THREADS=str(options.threads), MKL_NUM_THREADS=str(options.threads))
    return info


class Side:
    """A process that takes a step whenever it is asked to."""

    def __init__(self, command, environment=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(list(map(str, command)), env=os.environ | (environment or {}), **pipes)
        atexit.register(self.abandon)

    def abandon(self):
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)

    def ask(self, request=""):
        try:
            os.write(self.process.stdin.fileno(), f"{request}\n".encode())
        except BrokenPipeError:
            raise failure(self.process.args) from None

    def step(self, request=""):
        """The numbers that it answers with, such as the seconds on each rank."""
        self.ask(request)
        for line in self.process.stdout:
            if line[:1].isdigit():
                return list(map(float, line.split()))
        raise failure(self.process.args)

    def turn(self, request=""):
        """A step, after which the process is suspended, so that no thread of it spins in the other side's turn."""
        self.process.send_signal(signal.SIGCONT)
        numbers = self.step(request)
        self.process.send_signal(signal.SIGSTOP)
        return numbers

    def warm_up(self, steps):
        for _ in range(steps):
            self.turn()
        return self

    def finish(self):
        """The peak resident megabytes."""
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.close()
        _, self.process.returncode, usage = os.wait4(self.process.pid, 0)
        if self.process.returncode != 0:
            raise failure(self.process.args)
        return usage.ru_maxrss * 1024 / 1e6
