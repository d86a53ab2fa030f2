"""Measures what loading Market-1501 adds to a training step: the recipe with --data and with --synthetic, in turn.

Further arguments, such as MODEL.NAME resnet18, go to the recipe. It needs only Python's own library.
"""
import argparse
import json
import subprocess
import tempfile
from statistics import mean, median

from measure import NNLUA, WARM_UP_STEPS, build

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--steps", type=int, default=5, help="timed in each round")
parser.add_argument("--rounds", type=int, default=3)
options, settings = parser.parse_known_args()
build()


def seconds_per_step(*source):
    with tempfile.TemporaryDirectory() as out:
        command = [NNLUA, "reid_center", *source, "--out", out, "--pretrained", "none", *settings]
        subprocess.run([*command, "--max-steps", str(WARM_UP_STEPS + options.steps)], check=True, capture_output=True)
        with open(f"{out}/metrics.jsonl") as lines:
            return mean([json.loads(line)["seconds"] for line in lines][WARM_UP_STEPS:])


rounds = [(seconds_per_step("--data", options.data), seconds_per_step("--synthetic")) for _ in range(options.rounds)]
costs = [real / synthetic - 1 for real, synthetic in rounds]
real, synthetic = map(median, zip(*rounds))
print(f"step: real {real:.3f} s, synthetic {synthetic:.3f} s; "
      f"the loader adds {median(costs):.1%} (rounds {min(costs):.1%} to {max(costs):.1%})")
