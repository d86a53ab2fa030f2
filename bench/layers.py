"""Times the three passes of each distinct convolution of a workload or classifier, in nnlua and oneDNN in turn.

nnlua's times include the normalisation, activation and sums that a step fuses into the pass, and oneDNN's do not.
"""
import argparse
import json
import sys

from measure import FAST_MALLOC, HERE, NNLUA, Side, add_machine_options, at_least, output_of, prepare

PASSES = ("forward", "data gradient", "weight gradient")

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("words", nargs="+", metavar="WORD",
                    help="a workload or classifier, and any NAME=VALUE of it; or layers, as bench_layers takes them")
parser.add_argument("--batch", type=at_least(1))
parser.add_argument("--kernel", action="append", metavar="SIZE", help="only layers with this kernel, such as 3 or 1x7")
parser.add_argument("--layer", action="append", type=at_least(1), metavar="N", help="only the layer with this number")
parser.add_argument("--runs", type=at_least(1), default=2, help="take the best of so many, after one to warm up")
parser.add_argument("--plain", action="store_true", help="fuse nothing into nnlua's passes")
add_machine_options(parser)
options = parser.parse_args()
prepare(options)
output_of("cmake", "--build", NNLUA.parent, "--target", "bench_layers")


def ours(*words):
    flags = ["--json", "--threads", options.threads, "--runs", options.runs]
    flags += ["--plain"] * options.plain + (["--batch", options.batch] if options.batch else [])
    return json.loads(output_of(NNLUA.parent / "bench_layers", *flags, *words))


def is_chosen(number, word):
    fields = dict(field.partition("=")[::2] for field in word.split(","))
    return (not options.layer or number in options.layer) and (
        not options.kernel or fields.get("kernel", "1") in options.kernel)


def cell(costs, peak):
    """Of one pass, over the given layers."""
    calls, seconds, peer_seconds, operations = (
        sum(cost[key] for cost in costs) for key in ("calls", "seconds", "peer_seconds", "operations"))
    if calls == 0:
        return " " * 34
    return (f"{calls:3} {seconds * 1e3:8.2f} {peer_seconds * 1e3:8.2f} {peer_seconds / seconds:5.2f}x "
            f"{operations / seconds / peak:5.0%}")


def print_row(label, layers, peak):
    print(f"{label:38}", *(cell(costs, peak) for costs in zip(*(layer["passes"] for layer in layers))), sep=" | ",
          flush=True)


words = options.words
if not words[0][:1].isdigit():
    words = output_of(NNLUA, "--threads", options.threads, HERE / "convolutions.lua", *words).split()
chosen = [(number, word) for number, word in enumerate(words, 1) if is_chosen(number, word)]
if not chosen:
    sys.exit(f"none of the {len(words)} layers is chosen")

machine = ours()
peak = machine["peak"]
print(f"{machine['kernels']} kernels, {options.threads} threads, peak {peak / 1e9:.0f} GFLOP/s. For each pass: its "
      "calls, their ms in nnlua and in oneDNN, nnlua's speed against oneDNN, and its share of the peak")
print(" " * 38, *(f"{name:34}" for name in PASSES), sep=" | ")
peer, layers = Side([sys.executable, HERE / "layers_peer.py", options.runs], FAST_MALLOC), []
peer.turn()  # its start-up must not overlap a timing
for number, word in chosen:
    layer = ours(word)
    for cost, seconds in zip(layer["passes"], peer.turn(json.dumps(layer))):
        cost["peer_seconds"] = cost["calls"] * seconds
    layers.append(layer)
    print_row(f"{number:2} {layer['label']}", [layer], peak)
peer.finish()
print_row("all layers", layers, peak)
print(f"{'all passes':38} |", cell([cost for layer in layers for cost in layer["passes"]], peak))
print(f"The peak is now {ours()['peak'] / 1e9:.0f} GFLOP/s.")
