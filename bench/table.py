"""Measures nnlua against a peer, the two taking steps in turn, and prints the table of ratios.

Each row is saved as it completes, so a table can be measured in parts. Run it on an idle machine.
"""
import argparse
import importlib.metadata
import pathlib
import sys

import chart
import comparisons
import results
from measure import NNLUA, add_machine_options, at_least, prepare

# The title, how a row is measured, the usual rows and pairs, and the package whose version matters.
PEERS = {
    "pytorch": ("Training: nnlua against PyTorch", comparisons.against_pytorch, results.WORKLOADS, 3, "torch"),
    "onnxruntime": ("Inference: nnlua against ONNX Runtime", comparisons.against_onnxruntime,
                    ["resnet50", "mobilenet_v1"], 5, "onnxruntime"),
    "float32": ("Training: nnlua against itself in float32", comparisons.against_float32, results.WORKLOADS, 5, None),
    "one-thread": ("Training: several threads against one", comparisons.against_one_thread, results.WORKLOADS, 3, None),
    "random-weights": ("Training: trained weights against random ones", comparisons.against_random_weights,
                       ["resnet50 weights=hf:timm/resnet50.a1_in1k"], 5, None),
}
CLASSIFIERS = ["vgg16_bn", "mobilenet_v2", "densenet121", "resnext50_32x4d"]
INFERENCE_BATCHES = [1, 32]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("rows", nargs="*", metavar="ROW",
                    help="a workload or classifier, with any arguments in the same word: 'resnet18 side=128'")
parser.add_argument("--against", choices=PEERS, default="pytorch")
parser.add_argument("--classifiers", action="store_true", help=f"add the rows {', '.join(CLASSIFIERS)}")
parser.add_argument("--batch", type=at_least(1), help="in place of each workload's own, or of 1 and 32 in inference")
parser.add_argument("--amp", choices=["bf16", "fp16"], help="train in mixed precision; so does PyTorch, by autocast")
parser.add_argument("--recompute", action="store_true", help="recompute activations; only against float32")
parser.add_argument("--pairs", type=at_least(0), help="of steps to time; with 0, only memory is measured")
parser.add_argument("--no-memory", action="store_true", help="skip the second run of PyTorch, and keep its saved peak")
add_machine_options(parser)
parser.add_argument("--results", type=pathlib.Path, default=NNLUA.parent / "results.json", metavar="FILE")
parser.add_argument("--saved", action="store_true", help="measure nothing, and print the saved table")
parser.add_argument("--chart", type=pathlib.Path, metavar="FILE", help="draw the table in SVG")
options = parser.parse_args()
title, compare, usual_rows, usual_pairs, package = PEERS[options.against]
options.pairs = usual_pairs if options.pairs is None else options.pairs

rows = [row.split() for row in options.rows + CLASSIFIERS * options.classifiers or usual_rows]
batches = [options.batch] if options.batch else []
if options.against == "onnxruntime":
    batches = batches or INFERENCE_BATCHES
    if options.avx2 or any(len(words) > 1 for words in rows):
        parser.error("inference takes classifiers without arguments, and ONNX Runtime cannot be held to AVX2")
if options.against == "random-weights" and not all(any(w.startswith("weights=") for w in words) for words in rows):
    parser.error("give each row its trained weights, as in 'resnet18 weights=FILE'")
if options.pairs == 0 and (options.against not in ("pytorch", "float32") or options.no_memory):
    parser.error("with --pairs 0 there is nothing to measure but memory, against PyTorch or float32")
settings = [f"amp={options.amp}"] * bool(options.amp) + ["recompute=yes"] * options.recompute
if settings and options.against == "onnxruntime" or options.recompute and options.against != "float32":
    parser.error("--amp is for training, and --recompute goes with --against float32")
if options.against == "float32" and not settings:
    parser.error("--against float32 needs --amp or --recompute")
if batches:
    rows = [[*words, f"batch={batch}"] for words in rows for batch in batches]

info = prepare(options)
title += f", with {options.amp}" * bool(options.amp) + ", recomputing" * options.recompute
title += f", {info['kernels']} kernels, {options.threads} thread{'s' * (options.threads > 1)}"
tables = results.load(options.results)
if not options.saved:
    try:
        version = importlib.metadata.version(package) if package else None
    except importlib.metadata.PackageNotFoundError:
        sys.exit(f"{sys.executable} has no {package}")
    results.save(options.results, tables)  # if it cannot be written, say so before any waiting
    print(results.heading(title), flush=True)
    for words in rows:
        name, found = " ".join(words), compare(words + settings, options)
        tables = results.load(options.results)
        earlier = tables.setdefault(title, {}).get(name, {})
        row = tables[title][name] = (earlier if earlier.get("peer") == version else {}) | found | {"peer": version}
        results.save(options.results, tables)
        print(results.line(name, results.ratios(row), row), flush=True)

if title not in tables:
    sys.exit(f"{options.results} has no table '{title}'" + "".join(f"\n  it has '{other}'" for other in tables))
if options.saved or len(tables[title]) > len(rows) or set(results.WORKLOADS) <= set(tables[title]):
    print("\n" * (not options.saved) + results.table(title, tables[title]))
if options.chart:
    options.chart.write_text(chart.draw(title, results.all_ratios(tables[title])), encoding="utf-8")
