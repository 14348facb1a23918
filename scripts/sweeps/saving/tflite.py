"""Edited public models, saved as .tflite, against LiteRT.

Half of them stop in an .armviz file first. A float model is compared by its outputs, and a
quantized one layer by layer, each on LiteRT's own inputs. A graph that `save` refuses is a miss.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

import armviz as av
from armviz.formats.tflite.rules import kernel_of
from scripts.sweeps.cases import Answer, Arrays
from scripts.sweeps.editing import Edited, edited, pick
from scripts.sweeps.saving.cases import Saved, all_agree, written
from tests.support.comparing import layer_by_layer
from tests.support.models import PUBLIC
from tests.support.tflite_models import COARSE_STEPS, fetched, litert

_SMALL = 100_000
"""Bytes. Reference kernels are slow, so only every fourth case takes each model in turn."""
_TOLERANCE = 1e-3
"""Of floats, relative to the largest value of their tensor."""
_HYBRID_TOLERANCE = 5e-2
"""LiteRT quantizes the input of a float operator with int8 weights, and armviz does not."""


@dataclass(frozen=True)
class SavedGraph(Saved):
    graph: bytes = b""
    """As an .armviz file."""
    tensors: Mapping[str, av.Handle] = field(default_factory=dict)
    """Its outputs and what its operators give, by their names in the saved file."""


def saved(name: str, result: Edited, *, stops: bool = False) -> SavedGraph:
    native, _ = written(result.graph, ".armviz")
    model, refusal = written(result.graph, ".tflite", stops=stops)
    described = name, result.change, model, result.feeds, result.about, refusal
    return SavedGraph(*described, graph=native, tensors=_tensors(result.graph))


@cache
def opened(path: Path) -> av.Graph:
    """Without the decoder that neither armviz nor LiteRT has, and with every size set."""
    graph = av.load(path)
    for layer in [each for each in graph if each.descriptor.kind == "StandIn"]:
        for source in layer.inputs.values():
            graph.output(source, str(source))
        graph.remove(layer.name)
    if open_sizes := {n for x in graph.inputs.values() for n in x.dims if isinstance(n, av.Dim)}:
        graph.set_sizes(**{str(size): 64 for size in open_sizes if str(size) != "batch"})
    return graph


def make_case(rng: np.random.Generator, number: int) -> SavedGraph:
    paths = sorted(PUBLIC.glob("tflite/*.tflite"))
    small = [path for path in paths if path.stat().st_size < _SMALL]
    path = pick(rng, small) if number % 4 else paths[number // 4 % len(paths)]
    return saved(path.stem, edited(opened(path), rng), stops=rng.random() < 0.5)


def ask_runtime(case: SavedGraph) -> Answer:
    """Every tensor, by name."""
    if case.refusal:
        return Answer(case.refusal)
    try:
        interpreter = litert(case.model, case.feeds, keep_all=True)
    except (RuntimeError, ValueError) as error:
        return Answer(str(error))
    every = (*interpreter.get_tensor_details(), *interpreter.get_output_details())
    wanted = (each for each in every if each["name"] in case.tensors)
    return Answer(outputs={each["name"]: fetched(interpreter, each) for each in wanted})


def ask_armviz(case: SavedGraph, runtime: Answer) -> Answer:
    if runtime.refusal:
        return Answer()
    graph = av.load(case.graph)
    if not any(info.is_quantized for layer in graph for info in layer.outputs):
        return Answer(outputs=dict(graph.run(case.feeds).outputs))
    return Answer(outputs=_by_layer(case, graph, runtime.outputs))


def excuse(case: SavedGraph, runtime: Answer, ours: Answer) -> str | None:
    """A rounding error can grow without bound after a floor or a comparison."""
    if runtime.refusal or difference(
        case, _by_layer(case, av.load(case.graph), runtime.outputs), runtime.outputs
    ):
        return None
    return "only layer by layer"


def _by_layer(case: SavedGraph, graph: av.Graph, theirs: Arrays) -> Arrays:
    names = [name for name in case.tensors if name in theirs or name in graph.outputs]
    known = {case.tensors[name]: theirs[name] for name in names if name in theirs}
    computed = {handle: array for handle, array in known.items() if handle.layer not in case.feeds}
    ours = layer_by_layer(graph, case.feeds, computed)
    ours |= {av.Handle(name): array for name, array in case.feeds.items()}
    return {name: ours.get(case.tensors[name], np.zeros(0)) for name in names}


def _tensors(graph: av.Graph) -> dict[str, av.Handle]:
    tensors = {}
    for node in graph.snapshot():
        if not (node.layer.is_boundary or node.layer.is_state):
            handles = [av.Handle(node.name, n) for n in range(node.layer.output_count())]
            names = [node.name, *node.origin.tensors[1:]] if node.origin else map(str, handles)
            tensors.update(zip(names, handles, strict=False))
    displaced = {f"{name}_2": tensors[name] for name in tensors.keys() & graph.outputs.keys()}
    return displaced | tensors | dict(graph.outputs)


def difference(case: SavedGraph, actual: Arrays, expected: Arrays) -> str | None:
    graph, handles = av.load(case.graph), case.tensors
    for name, ours in actual.items():
        if (theirs := expected.get(name)) is None:
            return f"the file has no output {name}"
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return f"{name} is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        is_number = ~(np.isnan(ours) & np.isnan(theirs))  # A Quantize may hide an inner NaN.
        ours, theirs = ours[is_number], theirs[is_number]
        gap = np.abs(ours.astype(float) - theirs).max(initial=0)
        if not gap <= _allowed(graph, handles[name], ours):
            return f"{name} ({graph[handles[name]].descriptor!r}) differs by {gap:g}"
    return None


def _allowed(graph: av.Graph, handle: av.Handle, ours: np.ndarray) -> float:
    site = graph.snapshot().site(handle.layer)
    if ours.dtype.kind == "f":
        is_hybrid = any(x.info.is_quantized for x in site.inputs if not x.is_data)
        return (_HYBRID_TOLERANCE if is_hybrid else _TOLERANCE) * np.abs(ours).max(initial=1)
    kernel = kernel_of(site.layer)
    steps = COARSE_STEPS.get((kernel and kernel.operator, ours.dtype.name), 1)
    return steps if site.outputs[handle.index].is_quantized else 0


meets_targets = all_agree
