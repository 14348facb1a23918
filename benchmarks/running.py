"""Full runs of the public models, and edits to them, against Arm NN, LiteRT and onnx.reference.

OPENBLAS_NUM_THREADS=1 python -m benchmarks.running [part of a model's name]

Every tensor is kept and everything runs on one thread. A time is the least of several, in CPU time.
"""

import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from onnx.reference import ReferenceEvaluator

import armviz as av
from benchmarks.report import TOOLS, heading, least_time, row, scratch
from tests.support.models import PUBLIC

OPTIMIZED, REFERENCE = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.BUILTIN_REF
ARMNN_PYTHON = TOOLS / "armnn-python"
OPEN_SIZE = 320
EDITS_A_MODEL = 15
RUNS = 15
FIRST, LAG = "First run, ms", "ms behind BUILTIN_REF"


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


def cpuref_time(path, feeds):
    """None if the tool is missing or Arm NN cannot run the model."""
    if not ARMNN_PYTHON.exists():
        return skip(f"CpuRef on {path.name}", f"there is no {ARMNN_PYTHON}")
    np.savez(inputs := scratch("inputs.npz"), **feeds)
    command = [ARMNN_PYTHON, Path(__file__).with_name("cpuref.py"), path, inputs]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        _, raised, message = result.stderr.rpartition("Error: ")
        reason = message if raised else f"Arm NN ended with status {result.returncode}"
        return skip(f"CpuRef on {path.name}", reason)
    return float(result.stdout.split()[-1])


def skip(what, reason):
    print(f"Skipped {what}: {' '.join(str(reason).split()):.120}", file=sys.stderr)


def run_times(graph, feeds):
    """The first run after loading, which also prepares each layer, and the best of the later."""

    network = graph.snapshot()
    outputs = [handle.layer for handle in network.outputs.values()]
    kept = [*outputs, *network.producers(outputs[0])]  # With an inner layer, a run keeps them all.

    def run():
        values = graph.run(feeds)
        values.compute(kept)
        return dict(values.outputs)

    return {FIRST: least_time(run, 1), "ms": least_time(run, RUNS)}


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
    return median(least_time(lambda n=node: edit(n), 3) for node in chosen)


def tflite_row(path, graph, feeds):
    optimized, reference = (load_litert(path, kernels) for kernels in (OPTIMIZED, REFERENCE))
    times = run_times(graph, feeds)
    ours, best = times["ms"], least_time(lambda: invoke(optimized, feeds), RUNS)
    plain, cpuref = least_time(lambda: invoke(reference, feeds), 3), cpuref_time(path, feeds)
    reloading = least_time(lambda: invoke(load_litert(path, OPTIMIZED), feeds), 3)
    return {**times, LAG: max(ours - plain, 0)}, {
        "First run's speed / CpuRef": cpuref and cpuref / times[FIRST],
        "Speed / CpuRef": cpuref and cpuref / ours,
        "Speed / BUILTIN_REF": plain / ours,
        "Time / LiteRT optimized": ours / best,
        "Edit speed / LiteRT reload": reloading / edit_time(graph),
    }


def onnx_row(path, graph, feeds):
    times, evaluator = run_times(graph, feeds), ReferenceEvaluator(onnx.load(path))
    with np.errstate(all="ignore"):
        theirs = least_time(lambda: evaluator.run(None, feeds), 2)
    return times, {"Speed / onnx.reference": theirs / times["ms"]}


def table(suffix, measure, pattern):
    measured = {}
    for path in sorted((PUBLIC / suffix).glob(f"*{pattern}*" if pattern else "*")):
        graph = av.load(path)
        try:
            measured[path.stem] = measure(path, graph, random_inputs(graph))
        except (av.ArmvizError, RuntimeError) as error:
            skip(path.name, error)
    if not measured:
        return
    all_times, all_ratios = zip(*measured.values(), strict=True)
    heading("Model", *all_times[0], *all_ratios[0])
    for name, (times, ratios) in measured.items():
        row(name, *(f"{each:.2f}" for each in times.values()), *map(as_ratio, ratios.values()))
    lags = [times[LAG] for times in all_times if LAG in times]
    worst = [f"at most {max(lags):.2f}"] if lags else []
    columns = ([each[key] for each in all_ratios if each[key]] for key in all_ratios[0])
    row("Geometric mean", "", "", *worst, *(as_ratio(c and geometric_mean(c)) for c in columns))


def as_ratio(ratio):
    return f"{ratio:.2f}×" if ratio else "–"


def main(pattern=""):
    table("tflite", tflite_row, pattern)
    table("onnx", onnx_row, pattern)


if __name__ == "__main__":
    main(*sys.argv[1:])
