"""Measures two ranks of one thread against two independent one-thread processes, for nnlua and for PyTorch with gloo.

Run it on an idle machine with two cores or more, with a Python that has torch and torchvision.
"""
import argparse
import sys
import tempfile
from statistics import median

from measure import FAST_MALLOC, NNLUA, OUR_STEP, PEER_STEP, WARM_UP_STEPS, build, finish, start

BATCH = 64

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=4, help="timed in each measurement")
parser.add_argument("--mpiexec", default="mpiexec.mpich")
options = parser.parse_args()
workload = ["resnet50", "256", "128", str(WARM_UP_STEPS + options.steps)]
ours, peer = [NNLUA, "--threads", "1", OUR_STEP, *workload], [sys.executable, PEER_STEP, *workload]
alone = FAST_MALLOC | {"OMP_NUM_THREADS": "1"}
build()


def rate(*processes):
    """Images per second, over processes that run at the same time."""
    return sum(BATCH / median(finish(process)[0]) for process in processes)


def report(name, apart, together):
    print(f"{name}: two processes {apart:.2f} images/s, two ranks {together:.2f}; {together / apart:.1%}", flush=True)


report("nnlua", rate(start(ours), start(ours)), 2 * rate(start([options.mpiexec, "-n", "2", *ours])))
with tempfile.TemporaryDirectory() as folder:
    gloo = alone | {"MEETING_PLACE": f"file://{folder}/ranks", "GLOO_SOCKET_IFNAME": "lo"}
    report("PyTorch", rate(start(peer, alone), start(peer, alone)),
           rate(start(peer, gloo | {"RANK": "0"}), start(peer, gloo | {"RANK": "1"})))
