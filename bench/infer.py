"""infer.lua in ONNX Runtime at its best: FILE BATCH THREADS"""
import sys
import time
from statistics import median_low

import numpy as np
import onnxruntime

path, batch, threads = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
settings = onnxruntime.SessionOptions()
settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
settings.intra_op_num_threads = threads
settings.add_free_dimension_override_by_name("batch", batch)
settings.add_session_config_entry("session.set_denormal_as_zero", "1")
session = onnxruntime.InferenceSession(path, settings, providers=["CPUExecutionProvider"])
port, = session.get_inputs()
inputs = {port.name: np.random.default_rng(0).standard_normal(port.shape, np.float32)}

for line in sys.stdin:
    times, finish = [], time.perf_counter() + float(line.strip() or 0)
    while not times or time.perf_counter() < finish:
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(time.perf_counter() - start)
    print(median_low(times), flush=True)
