"""What a learner's graph must do, besides being valid."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from armviz.core.errors import NotFoundError, RunError, UsageError
from armviz.core.execution.run import Run
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import ALL_FLOATS, Array
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import suggestion
from armviz.exercises.rules import SAMPLE_FIELDS
from armviz.exercises.wording import what_is_off
from armviz.graph import Graph

Goal: TypeAlias = Callable[[Network], Iterator[str]]
"""Gives a sentence for each way in which a valid graph falls short."""
Requirements: TypeAlias = Mapping[str, Callable[[Graph], object]]
"""Tests of the learner's graph, each under the words that say what it asks for."""

_FLOAT_TOLERANCE = 1e-4
_DECODING_TOLERANCE = 2 * float(np.finfo(np.float32).eps)


def shape_goal(handle: Handle, wanted: tuple[int, ...]) -> Goal:
    def misses(network: Network) -> Iterator[str]:
        if handle.index >= len(network.site(handle.layer).facts):
            yield f"`{handle.layer}` has no output {handle.index}"
        elif (shape := network.info(handle).shape) is None:
            yield f"the shape of `{handle}` is not known"
        elif off := what_is_off(network, handle, shape, wanted):
            yield f"`{handle}` gives {format_shape(shape)}, which {off}"

    return misses


def values_goal(start: Network, expect: Mapping[str, ArrayLike] | None) -> Goal:
    if not isinstance(expect, Mapping | None):
        raise UsageError('expect takes values by the name of an output, as in {"y": array}.')
    expected = {name: Tensor.of(values).array for name, values in (expect or {}).items()}
    if unknown := [name for name in expected if name not in start.outputs and name not in start]:
        hint = suggestion(unknown[0], [*start.outputs, *(node.name for node in start)])
        raise NotFoundError(f"There is no output {unknown[0]!r}, nor such a layer. {hint}")

    def misses(network: Network) -> Iterator[str]:
        run = Run(_with_samples_of(start, network), use_samples=True)
        for name, right in expected.items():
            try:
                yield from _missed_values(run, name, right)
            except RunError as error:
                yield str(error).rstrip(".")

    return misses


def required(tests: Requirements | None) -> Goal:
    tests = tests or {}
    if not (isinstance(tests, Mapping) and all(map(callable, tests.values()))):
        raise UsageError('require takes functions of a graph, as in {"it must mirror": function}.')
    return lambda network: (
        words for words, test in tests.items() if not test(Graph.of(network.clone()))
    )


def _missed_values(run: Run, name: str, right: Array) -> Iterator[str]:
    handle = run.network.outputs.get(name, Handle(name))
    given, info = run.real(handle), run.network.info(handle)
    if off := what_is_off(run.network, handle, given.shape, right.shape):
        yield f"`{name}` gives {format_shape(given.shape)}, which {off}"
    elif len(wrong := _wrong_places(given.astype(float), right.astype(float), info)):
        share, first = f"{len(wrong)} of {right.size} values", wrong[0].tolist()
        yield f"the graph is valid, but `{name}` is wrong in {share}, first at {first}"


def _wrong_places(given: Array, right: Array, info: TensorInfo) -> Array:
    """Stored integers hold a value exactly or not at all. Floats gather rounding errors."""
    if info.dtype not in ALL_FLOATS:
        return np.argwhere(~np.isclose(given, right, _DECODING_TOLERANCE, 0))
    sizes = np.abs(right[np.isfinite(right) & (right != 0)])
    usual = np.quantile(sizes, 0.5, method="lower") if sizes.size else 0
    slack = _FLOAT_TOLERANCE * usual
    return np.argwhere(~np.isclose(given, right, _FLOAT_TOLERANCE, slack, equal_nan=True))


def _with_samples_of(start: Network, network: Network) -> Network:
    """The learner's network on the teacher's data, since the learner may be looking at other."""
    restored = network.clone()
    for name, layer in inputs_of(start).items():
        own, samples = restored[name], {field: getattr(layer, field) for field in SAMPLE_FIELDS}
        restored.update(replace(own, layer=own.layer.replace(**samples), data=start[name].data))
    return restored
