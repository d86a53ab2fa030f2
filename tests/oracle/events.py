"""Has TensorBoard's own reader, which verifies every checksum, read event files. Needs the package tensorboard.

    events.py NNLUA     records the files that events.lua writes, and what was read from them, in events.json
    events.py FOLDER    prints what it reads from a run's folder
"""
import json
import pathlib
import subprocess
import sys
import tempfile

from tensorboard.backend.event_processing.event_accumulator import STORE_EVERYTHING_SIZE_GUIDANCE, EventAccumulator

HERE = pathlib.Path(__file__).parent


def read(folder):
    reader = EventAccumulator(str(folder), STORE_EVERYTHING_SIZE_GUIDANCE).Reload()
    tags = reader.Tags()
    return {
        "scalars": {tag: [[e.step, e.value] for e in reader.Scalars(tag)] for tag in tags["scalars"]},
        "images": {tag: [[e.step, e.width, e.height] for e in reader.Images(tag)] for tag in tags["images"]},
        "texts": {tag: [[e.step, e.tensor_proto.string_val[0].decode()] for e in reader.Tensors(tag)]
                  for tag in reader.PluginTagToContent("text")},
    }


if pathlib.Path(sys.argv[1]).is_dir():
    print(json.dumps(read(sys.argv[1])))
else:
    with tempfile.TemporaryDirectory() as written:
        subprocess.run([sys.argv[1], HERE / "events.lua", written], check=True)
        files = {path.name: path.read_bytes().hex() for path in sorted(pathlib.Path(written).iterdir())}
        (HERE / "events.json").write_text(json.dumps({"files": files, "read": read(written)}) + "\n")
