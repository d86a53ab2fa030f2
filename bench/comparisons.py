"""Measures one row of a table. Each comparison gives "seconds", a list of pairs with our side first; those against
PyTorch and float32 also give the peak megabytes, "peak" and "peer_peak"."""
import os
import sys
import tempfile

from measure import FAST_MALLOC, HERE, NNLUA, OUR_STEPS, PEER_STEPS, WARM_UP_STEPS, Side, output_of

STEPS_TO_PEAK = 2  # the second is the first to hold the optimizer's state throughout
INFERENCE_TURN_SECONDS = 0.5


def our_steps(threads, words):
    return Side([NNLUA, "--threads", threads, OUR_STEPS, *words]).warm_up(STEPS_TO_PEAK)


def in_turn(ours, peer, pairs, request=""):
    return [ours.turn(request) + peer.turn(request) for _ in range(pairs)]


def timed(ours, peer, pairs, request=""):
    seconds = in_turn(ours, peer, pairs, request)
    ours.finish()
    peer.finish()
    return {"seconds": seconds}


def against_pytorch(words, options):
    if "amp=bf16" in words:
        os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_BF16")  # the instructions that nnlua has kernels for
    ours, peer_command = our_steps(options.threads, words), [sys.executable, PEER_STEPS, *words]
    if options.pairs > 0:
        peer = Side(peer_command, FAST_MALLOC).warm_up(WARM_UP_STEPS)
        found = {"seconds": in_turn(ours, peer, options.pairs), "peak": ours.finish()}
        peer.finish()
    else:
        found = {"peak": ours.finish()}
    if not options.no_memory:
        found["peer_peak"] = Side(peer_command).warm_up(STEPS_TO_PEAK).finish()  # the default allocator uses less
    return found


def against_float32(words, options):
    plain = [word for word in words if not word.startswith(("amp=", "recompute="))]
    ours, peer = (our_steps(options.threads, side) for side in (words, plain))
    found = {"seconds": in_turn(ours, peer, options.pairs)} if options.pairs > 0 else {}
    return found | {"peak": ours.finish(), "peer_peak": peer.finish()}


def against_onnxruntime(words, options):
    arch, batch = words[0], words[-1].removeprefix("batch=")
    command = [NNLUA, "--threads", options.threads, HERE / "infer.lua", arch, batch]
    ours = Side(command).warm_up(1)
    with tempfile.TemporaryDirectory() as folder:
        output_of(*command, f"{folder}/model.onnx")
        peer = Side([sys.executable, HERE / "infer.py", f"{folder}/model.onnx", batch, options.threads], FAST_MALLOC)
        peer.warm_up(2)  # the second run allocates the memory that the first has planned
    return timed(ours, peer, options.pairs, INFERENCE_TURN_SECONDS)


def against_one_thread(words, options):
    return timed(our_steps(options.threads, words), our_steps(1, words), options.pairs)


def against_random_weights(words, options):
    untrained = [word for word in words if not word.startswith("weights=")]
    return timed(our_steps(options.threads, words), our_steps(options.threads, untrained), options.pairs)
