"""Edited graphs, saved as .armnn, against the real Arm NN. It needs ARMNN_PYTHON.

Every other case starts from a public .armnn model, and the rest from a graph built by hand: a
conformance vector or a layer's example. A graph that `save` refuses is ported first, and counts as
caught if that does not help.
"""

from functools import cache

import numpy as np

import armviz as av
from armviz import layers as L
from armviz.formats.armnn.schema import LAYER_TYPES
from scripts.sweeps.armnn.runtime import run_in_armnn
from scripts.sweeps.cases import Answer, Arrays, Case
from scripts.sweeps.editing import Edited, edited, pick
from scripts.sweeps.porting.judging import feeds_for
from scripts.sweeps.saving.cases import Saved, none_fails, written
from tests.support import vectors
from tests.support.models import PUBLIC

_TOLERANCES = {"float32": 1e-4, "float16": 4e-3}
"""Relative to an output's largest value."""


def saved(operator: str, change: str, about: str, graph: av.Graph, *data: Arrays) -> Saved:
    feeds, expected = data
    network = graph.snapshot()
    used = network.ancestors(*(source.layer for source in network.outputs.values()))
    feeds = {name: x for name, x in feeds.items() if name in used}  # Arm NN drops the others.
    model, refusal = written(graph, ".armnn")
    return Saved(operator, change, model, feeds, about, refusal, expected)


def vector_graph(case: dict) -> av.Graph:
    graph, handles = vectors.build(case)
    for index, handle in enumerate(handles):
        if "data" in case["outputs"][index]:
            graph.output(handle, f"out{index}")
    return graph


@cache
def valid_vectors() -> list[dict]:
    return [case for case in vectors.read_cases() if "outputs" in case]


@cache
def _examples() -> list[av.Graph]:
    kinds = (getattr(L, kind, None) for kind in LAYER_TYPES)
    skipped = (L.Input, L.Merge, L.QLstm, L.QuantizedLstm, L.ScatterNd, L.StandIn, L.Switch)
    graphs = [av.examples.playground(k) for k in kinds if isinstance(k, type) and k not in skipped]
    for graph in graphs:
        for name in [name for name, end in graph.outputs.items() if _is_undefined(graph, end)]:
            graph.remove_output(name)
    return graphs


def _is_undefined(graph: av.Graph, output: av.Handle) -> bool:
    """An Lstm's scratch holds what its workload leaves there, and final states are not written."""
    count = {"Lstm": 1, "UnidirectionalSequenceLstm": 2}.get(graph[output.layer].descriptor.kind, 0)
    return output.index < count < len(graph[output.layer].outputs)


def _reads_no_scratch(graph: av.Graph) -> bool:
    network = graph.snapshot()
    read = [*network.outputs.values(), *(x for node in network for x in node.sources())]
    return not any(_is_undefined(graph, source) for source in read)


def _start(rng: np.random.Generator, number: int) -> tuple[str, av.Graph]:
    if number % 2 == 0:
        path = pick(rng, sorted(PUBLIC.glob("armnn/*.armnn")))
        return path.stem, av.load(path)
    if number % 4 == 1:
        case = pick(rng, valid_vectors())
        return case["layer"], vector_graph(case)
    graph = pick(rng, _examples())
    return [*graph][-1].descriptor.kind, graph


def make_case(rng: np.random.Generator, number: int) -> Saved:
    name, graph = _start(rng, number)
    result = edited(graph, rng, _reads_no_scratch)
    case = saved(name, result.change, result.about, result.graph, result.feeds, result.outputs)
    return _after_porting(case, result) if case.refusal else case


def _after_porting(refused: Saved, result: Edited) -> Saved:
    """As the refusal advises. Outputs are compared in the types and shapes that `port` gives."""
    graph = av.port(result.graph, "armnn")
    if not graph.validate("armnn").ok:
        return refused
    infos = {name: graph.snapshot().info(end) for name, end in graph.outputs.items()}
    expected = {
        name: y.astype(infos[name].dtype.numpy).reshape(infos[name].shape)
        for name, y in result.outputs.items()
    }
    feeds = feeds_for(graph, result.feeds)
    return saved("(ported)", refused.change, refused.about, graph, feeds, expected)


def ask_runtime(case: Saved) -> Answer:
    if case.refusal:
        return Answer(case.refusal)
    return run_in_armnn(case.model, ".armnn", case.feeds, case.expected)


def ask_armviz(case: Saved, runtime: Answer) -> Answer:
    return Answer(case.refusal, case.expected)


def difference(case: Case, actual: Arrays, expected: Arrays) -> str | None:
    for name, ours in actual.items():
        theirs = expected[name]
        if (ours.shape or (1,), ours.dtype) != (theirs.shape, theirs.dtype):
            return f"{name} is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        allowed = float(ours.itemsize <= 2 and ours.dtype != bool)  # One quantized step
        if ours.dtype.kind == "f":
            allowed = _TOLERANCES[ours.dtype.name] * max(float(np.abs(ours).max()), 1)
        if not (gap := np.abs(ours.astype(float) - theirs).max()) <= allowed:
            return f"{name} differs by {gap:g}"
    return None


def excuse(case: Saved, runtime: Answer, ours: Answer) -> str | None:
    """A sum that lies near a tie may round either way, and later layers enlarge that step."""
    graph = av.load(case.model)
    if runtime.refusal or difference(case, case.expected, graph.run(case.feeds).outputs):
        return None
    layers = [each for each in graph if not each.descriptor.is_boundary]
    for layer in layers:
        graph.output(layer.name, f"after {layer.name}")
    model, _ = written(graph, ".armnn")
    theirs = run_in_armnn(model, ".armnn", case.feeds, graph.outputs).outputs
    given, run = {graph.outputs[name]: y for name, y in theirs.items()}, graph.run(case.feeds)
    alone = {f"after {layer.name}": run.recompute(layer.name, given)[0] for layer in layers}
    if not theirs or difference(case, alone, theirs):
        return None
    is_same = not difference(case, runtime.outputs, theirs)
    return "each layer alone is within one quantized step" if is_same else None


meets_targets = none_fails
