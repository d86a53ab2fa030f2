"""What the benchmarks share: the two sides' commands, and running them a step at a time."""
import os
import pathlib
import subprocess
import sys

HERE = pathlib.Path(__file__).resolve().parent
NNLUA, OUR_STEPS, PEER_STEPS = HERE.parent / "build" / "nnlua", HERE / "steps.lua", HERE / "steps.py"
WARM_UP_STEPS = 3  # PyTorch's heap grows for this long
FAST_MALLOC = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=68719476736"
}


def build():
    subprocess.run([HERE.parent / "run", "--info"], check=True)


class Side:
    """A process that takes a step whenever it is asked to."""

    def __init__(self, command, environment=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(command, env=os.environ | (environment or {}), cwd=HERE.parent, **pipes)

    def fail(self):
        sys.exit(f"{' '.join(map(str, self.process.args))} failed")

    def ask(self):
        print(file=self.process.stdin, flush=True)

    def step(self):
        """The seconds that it took on each rank."""
        self.ask()
        line = next((line for line in self.process.stdout if line[:1].isdigit()), None) or self.fail()
        return list(map(float, line.split()))

    def warm_up(self):
        for _ in range(WARM_UP_STEPS):
            self.step()
        return self

    def finish(self):
        """The peak resident megabytes."""
        self.process.stdin.close()
        _, status, usage = os.wait4(self.process.pid, 0)
        return usage.ru_maxrss * 1024 / 1e6 if status == 0 else self.fail()
