"""Each job at a usual size and at ten times it, and the memory that loading takes.

OPENBLAS_NUM_THREADS=1 python -m benchmarks.scaling [part of a job's name]

A job is a function that sets up for a factor, 1 or 10, and returns the work to time.
"""

import io
import math
import subprocess
import sys
import tracemalloc
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnx

import armviz as av
from armviz import layers as L
from armviz.core.execution.run import Run
from armviz.graph import validate
from armviz.rewrites.auto_repair import repaired
from armviz.view.graph.search import search
from armviz.view.tensors.panels import Choices, make_panels
from armviz.view.tensors.subjects import subjects_of
from armviz.widgets.panes.panel_data import panel_data
from benchmarks.report import deep_model, heading, least_time, row, scratch
from tests.support import onnx_models, tflite_models
from tests.support.models import PUBLIC

LAYERS = 1000
REPEATS = 3
PEAK = """
import re, sys, armviz, numpy
def read(key):
    return 1024 * int(re.search(key + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
def peaks(path):
    before, graph = read("VmRSS"), armviz.load(path)
    graph.validate()
    loading = read("VmHWM") - before
    dict(graph.run({name: numpy.ones((1, 5000), "f") for name in graph.inputs}).outputs)
    return loading, read("VmHWM") - before
peaks(sys.argv[1])
print(*peaks(sys.argv[2]))
"""


@cache
def deep_graph(factor):
    return av.load(deep_model(LAYERS * factor))


def loading(path):
    return lambda: av.load(path).validate()


def load_onnx(factor):
    return loading(deep_model(LAYERS * factor))


def load_tflite(factor):
    model, info = tflite_models.Model(), av.TensorInfo((1, 16, 16, 4))
    window = tflite_models.options("Conv2D", padding="SAME", stride_w=1, stride_h=1)
    x = model.input("x", info)
    for number in range(LAYERS * factor):
        weights = model.constant(f"w{number}", np.full((4, 3, 3, 4), number, np.float32))
        model.operator("CONV_2D", [x, weights], [x := model.tensor(f"y{number}", info)], window)
    model.graph.outputs.append(x)
    return loading(model.to_bytes())


def load_armnn(factor):
    av.port(deep_graph(factor), "armnn").save(path := scratch(f"deep{factor}.armnn"))
    return loading(path)


def load_armviz(factor):
    deep_graph(factor).save(path := scratch(f"deep{factor}.armviz"))
    return loading(path)


def save(factor):
    return partial(deep_graph(factor).save, scratch("saved.armviz"))


def write(suffix, factor):
    """After an edit, so that the file cannot be copied whole."""
    graph = deep_graph(factor).clone()
    graph.edit("b0_relu1", function="Sigmoid")
    graph = av.port(graph, "armnn") if suffix == "armnn" else graph
    return partial(graph.save, scratch(f"written.{suffix}"))


def resize(factor):
    return partial(av.resize_inputs, deep_graph(factor), {"input": ("batch", 4, 32, 32)})


def simplify(factor):
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", av.TensorInfo((1, 2, 8)))
    for _ in range(LAYERS * factor // 4):
        for _ in range(2):
            x = graph.add(L.Transpose(dim_mappings=(0, 2, 1)), x)
        x = graph.add(L.Activation(function="TanH"), graph.add(L.Identity(), x))
    graph.output(x)
    return partial(av.simplify, graph)


def port(factor):
    return partial(av.port, deep_graph(factor), "armnn")


def cut(factor):
    last = f"b{LAYERS * factor // 5 - 2}_relu2"
    return partial(av.cut, deep_graph(factor), ["b0_relu2"], [last])


def group(factor):
    return deep_graph(factor).groups


def rename(factor):
    def work():
        twin = graph.clone()
        for name in names:
            twin.rename(name, f"{name}'")
        twin.validate()

    graph = deep_graph(factor)
    names = [layer.name for layer in graph][: 400 * factor]
    return work


def faulty(factor):
    """Every tenth layer has weights for another number of channels."""
    graph = av.load(deep_model(LAYERS * factor))
    for block in range(100 * factor):
        graph.set_data(f"b{2 * block}_conv1_w", np.ones((4, 5, 3, 3), np.float32))
    return graph


def afresh(graph, work):
    """Each time starts from new sites, and so with nothing cached."""
    fresh = [graph.clone() for _ in range(REPEATS + 1)]
    for twin in fresh:
        twin.configure()
        twin.validate()
    return lambda: work(fresh.pop())


def causes(factor):
    return afresh(faulty(factor), lambda graph: [*map(graph.cause, graph.validate().errors)])


def fixes(factor):
    return afresh(faulty(factor), lambda graph: [x.fixes for x in graph.validate().errors])


def misread(factor):
    return av.load(tflite_models.resize_chain(100 * factor))


def armnn_fixes(factor):
    return afresh(misread(factor), lambda graph: [x.fixes for x in graph.validate("armnn")])


def fix_for_armnn(factor):
    check = partial(validate, target="armnn")
    return afresh(misread(factor), lambda graph: repaired(graph.snapshot(), check))


def explore(factor):
    return afresh(faulty(factor), lambda graph: av.explore(graph).close())


def to_code(factor):
    return deep_graph(factor).to_code


def build(factor):
    def work():
        graph = av.Graph()
        x = graph.input("x", av.TensorInfo((1, 8)))
        for _ in range(LAYERS * factor):
            x = graph.add(L.Addition(), x, np.ones(8, np.float32))
        graph.validate()

    return work


def reshape_all(factor):
    def work():
        twin = graph.clone()
        twin.edit("input", shape=(1, 4, 17, 16))
        twin.validate()

    graph = deep_graph(factor)
    return work


def find(factor):
    return partial(search, deep_graph(factor).snapshot(), "relu1")


def draw(factor):
    graph = av.load(deep_model(100 * factor))
    return lambda: av.draw(graph).savefig(io.BytesIO(), format="png")


def compare(factor):
    graph, feeds = av.load(deep_model(100 * factor)), {"input": np.ones((1, 4, 16, 16), "f")}
    other = graph.clone()
    other.edit("b0_relu1", function="LeakyReLu")
    return lambda: repr(av.compare(graph, other, feeds))


def tracing(graph, layer):
    """The middle element."""
    middle = [size // 2 for size in graph[layer].outputs[0].shape]
    return afresh(graph, lambda twin: av.trace(twin, layer, middle))


def trace_deep(factor):
    graph = av.load(deep_model(100 * factor))
    return tracing(graph, *graph.outputs.values())


def blazeface(factor):
    """With a picture that many times as wide."""
    graph = av.load(PUBLIC / "tflite" / "blazeface_back_float16.tflite")
    graph.edit(*graph.inputs, shape=(1, 256, 256 * factor, 3))
    return graph, [layer.name for layer in graph if layer.descriptor.title == "ReLu"][-1]


def receptive_field(factor):
    return tracing(*blazeface(factor))


def tensor_view(factor):
    side, graph = round(224 * math.sqrt(factor)), av.Graph()
    x = graph.input("x", np.random.default_rng(0).standard_normal((1, side, side, 32), "f"))
    graph.add(L.Activation(function="ReLu"), x, name="relu")
    run, choices = Run(graph.snapshot()), Choices()

    def work():
        panels = make_panels(run, subjects_of(run.network, "relu"), choices)
        return [panel_data(run, "relu", panel, choices) for panel in panels]

    return work


JOBS = {
    "Load .onnx, 1,000 layers": load_onnx,
    "Load .tflite, 1,000 layers": load_tflite,
    "Load .armnn, 1,000 layers": load_armnn,
    "Load .armviz, 1,000 layers": load_armviz,
    "Save, 1,000 layers": save,
    **{f"Write .{x}, 1,000 layers": partial(write, x) for x in ("onnx", "tflite", "armnn")},
    "`resize_inputs`, 1,000 layers": resize,
    "`simplify`, 1,000 layers": simplify,
    "`port`, 1,000 layers": port,
    "`cut`, 1,000 layers": cut,
    "Grouping, 1,000 layers": group,
    "Rename 400 layers": rename,
    "Causes of 100 faults": causes,
    "Fixes for 100 faults": fixes,
    "Fixes for 100 Arm NN faults": armnn_fixes,
    "`armviz fix`, 100 Arm NN faults": fix_for_armnn,
    "Open an explorer, 100 faults": explore,
    "`to_code`, 1,000 layers": to_code,
    "Build with `g.add`, 1,000 layers": build,
    "Edit that changes every shape, 1,000 layers": reshape_all,
    "Search, 1,000 layers": find,
    "`draw` to PNG, 100 layers": draw,
    "`compare`, 100 layers": compare,
    "`trace`, 100 layers": trace_deep,
    "Receptive field through BlazeFace, 256×256": receptive_field,
    "Tensor view, 1.6 million elements": tensor_view,
}


def measure(work):
    """Milliseconds, and the peak of what Python and NumPy allocate, in megabytes."""
    time = least_time(work, REPEATS)
    tracemalloc.start()
    work()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return time, peak / 1e6


def growth_row(title, small, large):
    cells = (
        (f"{usual:.1f}", f"{more:.1f}", f"{more / usual:.1f}×")
        for usual, more in zip(measure(small), measure(large), strict=True)
    )
    row(title, *(cell for three in cells for cell in three))


def heavy_models(rows):
    """One matrix product in each format, by suffix."""
    x, weights = np.ones((1, 5000), np.float32), np.ones((rows, 5000), np.float32)
    suffixes = (".tflite", ".onnx", ".armnn", ".armviz")
    paths = {suffix: scratch(f"heavy{rows}{suffix}") for suffix in suffixes}
    held = tflite_models.const(weights)
    paths[".tflite"].write_bytes(tflite_models.one_operator("FULLY_CONNECTED", x, held)[0])
    onnx.save(onnx_models.one_node("Gemm", x, held, transB=1)[0], paths[".onnx"])
    for suffix in (".armnn", ".armviz"):
        av.load(paths[".tflite"]).save(paths[suffix])
    return paths


def memory_table():
    """In a new process that has run a tiny model of the same format, to import its modules."""
    heading("Format", "File, MB", "Peak of loading / file", "With a run")
    tiny = heavy_models(1)
    for suffix, path in heavy_models(5000).items():
        peaks = subprocess.check_output([sys.executable, "-c", PEAK, tiny[suffix], path]).split()
        size = path.stat().st_size
        row(suffix, f"{size / 1e6:.0f}", *(f"{int(peak) / size:.2f}×" for peak in peaks))


def main(pattern=""):
    heading("Job, at its usual size", "ms", "At 10×", "Growth", "Peak MB", "At 10×", "Growth")
    for title, job in JOBS.items():
        if pattern in title:
            growth_row(title, job(1), job(10))
    if not pattern and Path("/proc/self/status").exists():
        memory_table()


if __name__ == "__main__":
    main(*sys.argv[1:])
