"""What the layers that hold subgraphs share: checking a call, and what its results tell."""

from collections.abc import Callable, Generator, Sequence
from typing import Any, TypeAlias

import numpy as np

from armviz.core.budget import require_room
from armviz.core.dims.dim import Whole
from armviz.core.dims.relations import Clause
from armviz.core.errors import DataError
from armviz.core.execution.run import Call
from armviz.core.execution.subgraph import Subgraph, subgraphs_of
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Fact, NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Constant, Input
from armviz.core.ir.names import with_short_names
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node, by_slot
from armviz.core.layer.traits import Family, Values
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.quantization import requantize
from armviz.core.tensors.shapes import Dims, agreement, format_shape, has_formulas
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import counted

Calls: TypeAlias = Generator[Call, None, list[Array]]
"""Yields each call of a subgraph before it is computed, and returns the results."""


class Caller(Layer):
    """A layer whose outputs are what inference finds in its subgraphs.

    Its last data inputs are their last arguments, and their last results give its outputs.
    """

    family = Family.Control
    values = Values.STORED
    keeps_axes = False
    in_armnn = False
    runs_subgraphs = True

    def results(self, site: Site) -> list[Fact]:
        raise NotImplementedError

    def calls(self, site: Site) -> list[Network]:
        """The subgraphs that may run, as inferred for what they are given."""
        raise NotImplementedError

    def repeats(self, site: Site) -> Whole | None:
        """How many times one of `calls` runs, if that does not depend on the data."""
        return None

    def execute(self, site: Site, *inputs: Any) -> Calls:
        """The workload, which a run can stop at any call to look inside."""
        raise NotImplementedError

    def compute(self, site: Site, *inputs: Array | None) -> list[Array]:
        calls = self.execute(site, *inputs)
        while True:
            try:
                next(calls)
            except StopIteration as end:
                return list(end.value)

    def subgraph_fields(self) -> list[str]:
        return [*subgraphs_of(self)]

    def passed(self, site: Site, field: str, argument: str) -> Operand | None:
        """The input that an argument is, or starts as. None for a loop's own counters."""
        names = subgraphs_of(self)[field].inputs
        return dict(zip(names[::-1], site.data_inputs[::-1], strict=False)).get(argument)

    def results_behind(self, site: Site, index: int) -> dict[str, Handle]:
        """By field, the result that gives an output in each subgraph that may."""
        held, position = subgraphs_of(self), index - self.output_count()
        return {f: held[f].outputs[position] for f in site.subgraphs if f != "condition"}

    def sliced_axis(self, site: Site, operand: Operand) -> int | None:
        """The axis along which an input gives each round one entry."""
        return None

    def stacked_axis(self, site: Site, index: int) -> int | None:
        """The new axis along which an output holds each round's result."""
        return None

    def output_types(self, site: Site) -> Sequence[TensorInfo]:
        results = self.results(site)
        if not all(fact.typed for fact in results):
            raise NotKnown
        return [fact.info for fact in results]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        return [(fact.certain or fact.info).sizes for fact in self.results(site)]

    def infer_values(self, site: Site) -> Array:
        """Inference never runs the subgraphs, since a loop can take any time."""
        results = self.results(site)
        if len(results) != 1 or (value := results[0].array) is None:
            raise NotKnown
        return value


def call(site: Site, field: str, arguments: Sequence[Fact], stored: Sequence[Array]) -> Calls:
    subgraph: Subgraph = getattr(site.layer, field)
    yield Call(field, run := subgraph.start(arguments, stored))
    run.compute(output.layer for output in subgraph.outputs)
    return [run[output] for output in subgraph.outputs]


def check_signature(site: Site, field: str, inputs: int, outputs: int) -> None:
    subgraph: Subgraph = getattr(site.layer, field)
    if (len(subgraph.inputs), len(subgraph.outputs)) != (inputs, outputs):
        raise Fault(
            Code.INPUT_COUNT,
            f"{field} must have {counted(inputs, 'input')} and {counted(outputs, 'output')}, "
            f"but has {len(subgraph.inputs)} and {len(subgraph.outputs)}",
            field=field,
        )


def check_single(fact: Fact, what: str, dtype: DataType = DataType.Boolean) -> None:
    if any(Size(size).differs_from(1) for size in fact.info.sizes or ()):
        text = f"{what} must have one element, but is {format_shape(fact.info.sizes)}"
        raise Fault(Code.SHAPE_MISMATCH, text)
    if fact.typed and fact.info.dtype is not dtype:
        raise Fault(Code.INPUT_TYPE, f"{what} must be {dtype}, but is {fact.info.dtype}")


def checked_results(
    site: Site, field: str, arguments: list[Fact], *, may_idle: bool = False
) -> list[Fact]:
    """A subgraph's outputs. What is wrong inside it is reported on the layer that holds it.

    So is what it needs of the named sizes, unless it is a branch that may never run.
    """
    subgraph: Subgraph = getattr(site.layer, field)
    if field in site.subgraphs and site.subgraphs[field].errors():
        return subgraph.results(arguments)  # Keep the round that shows the fault, not what follows.
    network = site.subgraphs[field] = subgraph.bound(arguments)
    for found in network.diagnostics():
        text = f"in {field}, {with_short_names(network, found).message.rstrip('.')}"
        site.report(found.code, text, field=field, severity=found.severity, nested=found)
    if site.domain is not None and not may_idle:
        site.conditions += conditions_in(network)
    return subgraph.results(arguments)


def conditions_in(network: Network) -> tuple[Clause, ...]:
    return tuple(clause for site in network.sites.values() for clause in site.conditions)


def reshaped(fact: Fact, sizes: Dims) -> Fact:
    """A tensor of the same type with these sizes, and values that are not known."""
    return Fact(
        fact.info.with_shape(sizes), fact.typed, domain=fact.domain if has_formulas(sizes) else None
    )


def varying(operand: Operand) -> Fact:
    """An input as a loop's first value: later rounds have other values."""
    return reshaped(operand.fact, operand.info.sizes)


def either(first: list[Fact], second: list[Fact], rule: str) -> list[Fact]:
    """What is known of each value if it may come from either list."""
    merged = []
    for index, (a, b) in enumerate(zip(first, second, strict=True)):
        if a.typed and b.typed and a.info.dtype is not b.info.dtype:
            text = f"{rule}, but value {index} is {a.info.dtype} and then {b.info.dtype}"
            raise Fault(Code.INPUT_TYPE, text)
        sizes = agreement((a.certain or a.info).sizes, (b.certain or b.info).sizes)
        merged.append(reshaped(a if a.typed else b, sizes))
    return merged


def invariants(facts: list[Fact], step: Callable[[list[Fact]], list[Fact]]) -> list[Fact]:
    """What is true of a loop's values in every round. It ends, since a pass only drops sizes."""
    while True:
        widened = either(facts, step(facts), "the body must keep each value's type")
        if all(map(Fact.same_as, facts, widened)):
            return facts
        facts = widened


def recoded(values: Sequence[Array], facts: Sequence[Fact], new: list[TensorInfo]) -> list[Array]:
    return list(map(requantize, values, (fact.info for fact in facts), new))


def with_constant(constant: float, layer: Layer, info: TensorInfo) -> Subgraph:
    """For the examples: a subgraph that applies a layer to its input and a constant."""
    network = Network()
    network.add(Node("x", Input.of(info)))
    network.add(Node("constant", Constant(), data=Tensor.of([float(constant)])))
    network.add(Node("y", layer, by_slot(layer, [Handle("x"), Handle("constant")], {})))
    return Subgraph(network, ("x",), (Handle("y"),))


class Collector:
    """Joins the tensors that a loop's rounds give for one output."""

    def __init__(self, info: TensorInfo, axis: int, *, is_new_axis: bool = True) -> None:
        self._info, self._axis, self._is_new_axis = info, axis, is_new_axis
        self._parts: list[Array] = []
        self._size = 0

    def add(self, value: Array) -> None:
        part = np.expand_dims(value, self._axis) if self._is_new_axis else value
        first = self._parts[0] if self._parts else part
        if self._other_sizes(first) != self._other_sizes(part):
            shapes = f"{format_shape(first.shape)} and then {format_shape(part.shape)}"
            raise DataError(f"a stacked output must keep its shape, but grows by {shapes}.")
        self._size += part.size
        require_room((self._size,), part.itemsize, "a stacked output")
        self._parts.append(part)

    def _other_sizes(self, part: Array) -> tuple[int, ...]:
        return part.swapaxes(0, self._axis).shape[1:]

    def joined(self, *, backwards: bool = False) -> Array:
        if self._parts:
            return np.concatenate(self._parts[::-1] if backwards else self._parts, self._axis)
        return np.empty([size or 0 for size in self._info.shape or (0,)], self._info.dtype.numpy)
