"""Measures one workload's step as table.py does, and saves nothing."""
import argparse

import results
from comparisons import against_pytorch
from measure import add_machine_options, at_least, prepare

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("words", nargs="+", metavar="WORD", help="a workload or classifier, and its arguments")
parser.add_argument("--pairs", type=at_least(1), default=7, help="of steps to time")
parser.add_argument("--no-memory", action="store_true", help="skip the second run of PyTorch, for its memory")
add_machine_options(parser)
options = parser.parse_args()
prepare(options)
print(results.table("nnlua against PyTorch", {" ".join(options.words): against_pytorch(options.words, options)}))
