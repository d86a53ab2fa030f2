"""Records small MAT-files that scipy writes, as tensors of bytes in matfile.safetensors, beside this script."""
import io
import pathlib

import numpy as np
from safetensors.numpy import save_file
from scipy import io as matlab, sparse


def cells(*entries):
    array = np.empty((1, len(entries)), object)
    array[0] = entries
    return array


def annotation(*rows):
    return {"Segmentation": np.ones_like(rows, np.uint16), "Boundaries": np.array(rows, bool), "By": "a"}


def saved(variables, compressed=True):
    file = io.BytesIO()
    matlab.savemat(file, variables, do_compression=compressed)
    return np.frombuffer(b"MATLAB 5.0 MAT-file".ljust(116) + file.getvalue()[116:], np.uint8)  # without the date


first, second = annotation([1, 0, 0], [0, 1, 1]), annotation([0, 0, 1], [0, 0, 0])
numbers = np.array([[1, 2, 3], [4, 5, 100]])
types = "uint8", "int8", "uint16", "int16", "int32", "uint32", "int64", "float32", "float64"
save_file({
    "truth": saved({"groundTruth": cells(first, second)}),
    "uncompressed": saved({"groundTruth": cells(first, second)}, False),
    "uneven": saved({"groundTruth": cells(first, annotation([1, 0], [0, 1]))}),
    "unmarked": saved({"groundTruth": cells(first, {"Segmentation": numbers})}),
    "bare": saved({"groundTruth": numbers}),
    "numbers": saved({"sparse": sparse.eye(3), **{name: numbers.astype(name) for name in types}, "text": "abc",
                      "complex": numbers * 1j, "cube": np.ones((2, 2, 2)), "empty": np.ones((0, 3))}),
    "result": saved({"result": numbers.astype(np.float32)}, False),
}, pathlib.Path(__file__).with_suffix(".safetensors"))
