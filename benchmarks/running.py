"""Full runs of the public models, and edits to them, against LiteRT and onnx.reference.

OPENBLAS_NUM_THREADS=1 python -m benchmarks.running [part of a model's name]

Every tensor is kept and everything runs on one thread. A time is the least of several, in CPU time.
"""

import statistics
import sys
import time

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx.reference import ReferenceEvaluator

import armviz as av
from tests.support.models import PUBLIC

OPTIMIZED, REFERENCE = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.BUILTIN_REF
OPEN_SIZE = 320
EDITS_A_MODEL = 15


def milliseconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return min(times) * 1e3


def random_inputs(graph):
    random, feeds = np.random.default_rng(0), {}
    for name, info in graph.inputs.items():
        shape = [size or (OPEN_SIZE if axis else 1) for axis, size in enumerate(info.shape)]
        top = 1 if info.dtype.numpy.kind == "f" else 100
        feeds[name] = random.uniform(0, top, shape).astype(info.dtype.numpy)
    return feeds


def load_litert(path, kernels):
    interpreter = Interpreter(
        str(path),
        num_threads=1,
        experimental_op_resolver_type=kernels,
        experimental_preserve_all_tensors=True,
    )
    interpreter.allocate_tensors()
    return interpreter


def invoke(interpreter, feeds):
    for details in interpreter.get_input_details():
        interpreter.set_tensor(details["index"], feeds[details["name"]])
    interpreter.invoke()


def run_time(graph, feeds):
    return milliseconds(lambda: dict(graph.run(feeds).outputs), 9)


def edit_time(graph):
    """The median time to change a layer's fused activation and read that layer's output."""
    for name in graph.inputs:
        graph.edit(name, sample="Random")
    dict(graph.run().outputs)
    nodes = [node for node in graph.snapshot() if "fused_activation" in node.layer.fields()]

    def edit(node):
        twin = graph.clone()
        other = None if node.layer.fused_activation else "ReLu"
        twin.edit(node.name, fused_activation=other)
        return twin.run()[node.name]

    chosen = nodes[:: max(len(nodes) // EDITS_A_MODEL, 1)]
    return statistics.median(milliseconds(lambda n=node: edit(n), 3) for node in chosen)


def tflite_row(path, graph, feeds):
    optimized, reference = (load_litert(path, kernels) for kernels in (OPTIMIZED, REFERENCE))
    ours = run_time(graph, feeds)
    reloading = milliseconds(lambda: invoke(load_litert(path, OPTIMIZED), feeds), 3)
    return ours, {
        "time / LiteRT optimized": ours / milliseconds(lambda: invoke(optimized, feeds), 9),
        "speed / BUILTIN_REF": milliseconds(lambda: invoke(reference, feeds), 2) / ours,
        "edit speed / LiteRT reload": reloading / edit_time(graph),
    }


def onnx_row(path, graph, feeds):
    ours, evaluator = run_time(graph, feeds), ReferenceEvaluator(onnx.load(path))
    with np.errstate(all="ignore"):
        theirs = milliseconds(lambda: evaluator.run(None, feeds), 1)
    return ours, {"speed / onnx.reference": theirs / ours}


def table(suffix, measure, pattern):
    rows = []
    for path in sorted((PUBLIC / suffix).glob(f"*{pattern}*" if pattern else "*")):
        graph = av.load(path)
        try:
            ours, ratios = measure(path, graph, random_inputs(graph))
        except (av.ArmvizError, RuntimeError) as error:
            print(f"Skipped {path.name}: {error!s:.100}", file=sys.stderr)
            continue
        if not rows:
            print(f"\n| Model | ms | {' | '.join(ratios)} |\n|{' --- |' * (len(ratios) + 2)}")
        rows.append(ratios.values())
        print(f"| {path.stem} | {ours:.2f} | {cells(rows[-1])} |", flush=True)
    if rows:
        means = map(statistics.geometric_mean, zip(*rows, strict=True))
        print(f"| Geometric mean | | {cells(means)} |")


def cells(ratios):
    return " | ".join(f"{ratio:.2f}×" for ratio in ratios)


if __name__ == "__main__":
    for arguments in (("tflite", tflite_row), ("onnx", onnx_row)):
        table(*arguments, "".join(sys.argv[1:]))
