"""Checks exported models with the ONNX checker, and against nnlua in ONNX Runtime at sizes that were not recorded.

  python tests/oracle/onnx_export.py           checks tests/support/onnx_cases.lua, and records the graphs if all pass
  python tests/oracle/onnx_export.py --models  checks one model of each family
  python tests/oracle/onnx_export.py NAME...   checks these: an architecture, reid:BACKBONE, rcf:BACKBONE or openpose
"""
import pathlib
import subprocess
import sys
import tempfile

import numpy as np
import onnx
import onnxruntime
from safetensors.numpy import load_file

HERE = pathlib.Path(__file__).resolve().parent
ROOT = HERE.parent.parent
TOLERANCE = 1e-4
MODELS = """reid:resnet50 reid:se_resnext50 reid:resnet50_ibn_a rcf:resnet101 mobilenet_v1 mobilenet_v2 resnet18
    resnext50_32x4d wide_resnet50_2 alexnet vgg11_bn squeezenet1_1 densenet121 inception_v3 googlenet
    shufflenet_v2_x1_0 mnasnet0_5 openpose""".split()


def text(value):
    if isinstance(value, bytes):
        return value.decode()
    return ",".join(map(text, value)) if isinstance(value, list) else f"{value:g}"


def listing(model):
    """The graph as lines of text, as tests/support/onnx_file.lua also gives them."""
    graph, shown = model.graph, {}
    for tensor in graph.initializer:
        array = onnx.numpy_helper.to_array(tensor)
        content = text(array.ravel().tolist()) if tensor.name.startswith("constant") else tensor.name
        shown[tensor.name] = f"{tensor.data_type}[{text(list(array.shape))}]{content}"

    def port(kind, value):
        tensor = value.type.tensor_type
        dims = ",".join(dim.dim_param or str(dim.dim_value) for dim in tensor.shape.dim)
        return f"{kind} {value.name} {tensor.elem_type}[{dims}]"

    def operator(node):
        attributes = "".join(f" {a.name}={text(onnx.helper.get_attribute_value(a))}" for a in node.attribute)
        return f"{' '.join(node.output)} = {node.op_type}({' '.join(shown.get(i, i) for i in node.input)}){attributes}"

    return [f"ir {model.ir_version} opset {model.opset_import[0].version}", *(port("in", v) for v in graph.input),
            *map(operator, graph.node), *(port("out", v) for v in graph.output)]


def compare(path):
    """The largest difference from nnlua's results, and the largest of those."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    tensors, names = load_file(path.with_suffix(".safetensors")), [value.name for value in session.get_inputs()]
    worst = largest = 0
    for trial in sorted({key.split(".")[0] for key in tensors}):
        results = session.run(None, {name: tensors[f"{trial}.{i}"] for i, name in enumerate(names)})
        for i, (output, got) in enumerate(zip(session.get_outputs(), results), len(names)):
            wanted = tensors[f"{trial}.{i}"]
            assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), (path.stem, output.name, got.shape)
            worst = np.maximum(worst, np.abs(got.astype(float) - wanted).max())
            largest = max(largest, np.abs(wanted).max())
    return worst, largest


def main():
    names = MODELS if sys.argv[1:] == ["--models"] else sys.argv[1:] or ["cases"]
    lines, passed = [], True
    print(f"{'model':24}{'operators':>10}{'difference':>12}{'largest':>10}")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([ROOT / "build/nnlua", "--threads", "1", HERE / "onnx_export.lua", folder, name], check=True,
                           cwd=ROOT)
            for path in sorted(pathlib.Path(folder).glob("*.onnx")):
                onnx.checker.check_model(path, full_check=True)
                model, (worst, largest) = onnx.load(path), compare(path)
                print(f"{path.stem:24}{len(model.graph.node):10}{worst:12.1e}{largest:10.3g}", flush=True)
                passed = passed and worst <= TOLERANCE
                lines += [f"# {path.stem}", *listing(model), ""]
    if not passed:
        sys.exit(f"a difference is over {TOLERANCE}")
    if names == ["cases"]:
        (HERE / "onnx_export.txt").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
