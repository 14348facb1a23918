"""TFLite's While and ONNX's Loop."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from armviz.core.dims.dim import Whole
from armviz.core.errors import DataError
from armviz.core.execution.subgraph import Subgraph
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, Pairs, param, with_entry
from armviz.core.layer.node import Handle, Node, by_slot
from armviz.core.layer.traits import Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.sizes import Size
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers.control._base import (
    Caller,
    Calls,
    Collector,
    call,
    check_signature,
    check_single,
    checked_results,
    invariants,
    recoded,
    reshaped,
    varying,
    with_constant,
)
from armviz.layers.elementwise.arithmetic import Comparison, ElementwiseBinary

__all__ = ["Loop", "While"]

_COUNT, _FLAG = TensorInfo((), DataType.Signed64), TensorInfo((), DataType.Boolean)


class _Repeating(Caller):
    body: Subgraph = param(doc="Gives the loop's next values.", card=OnCard.NEVER)
    max_iterations: int = param(
        10_000, "A loop that would go on for longer is an error.", low=0, card=OnCard.NEVER
    )

    def _check_rounds(self, done: int) -> None:
        if done >= self.max_iterations:
            raise DataError(f"the loop did not end within max_iterations, {self.max_iterations:,}.")


def _facts(infos: Sequence[TensorInfo], values: Sequence[Array]) -> list[Fact]:
    return [Fact(info.with_shape(value.shape)) for info, value in zip(infos, values, strict=True)]


def _holds(verdict: Array) -> bool:
    if verdict.size != 1:
        raise DataError(f"the condition gave {verdict.size} elements, not one.")
    return bool(verdict.item())


@register
class While(_Repeating):
    """Repeats a subgraph for as long as another, the condition, gives true. Both take the loop's
    values, which start as the inputs; the body gives their next values, and the last ones are the
    outputs. A size that the body changes is unknown until the run."""

    slots = (Slot("input", many=True),)

    condition: Subgraph = param(doc="Gives one Boolean: whether to go on.", card=OnCard.NEVER)

    def output_count(self) -> int:
        return len(self.body.inputs)

    def results(self, site: Site) -> list[Fact]:
        count = len(site.inputs)
        check_signature(site, "body", count, count)
        check_signature(site, "condition", count, 1)
        facts = self._arguments(site)
        check_single(checked_results(site, "condition", facts)[0], "the condition's result")
        return facts

    def _arguments(self, site: Site) -> list[Fact]:
        first = [*map(varying, site.inputs)]
        return invariants(first, lambda facts: checked_results(site, "body", facts))

    def calls(self, site: Site) -> list[Network]:
        return [each.bound(self._arguments(site)) for each in (self.condition, self.body)]

    def execute(self, site: Site, *inputs: Array) -> Calls:
        infos, values, done = [x.info for x in site.inputs], list(inputs), 0
        while _holds(*(yield from call(site, "condition", facts := _facts(infos, values), values))):
            self._check_rounds(done)
            results = yield from call(site, "body", facts, values)
            values = recoded(results, self.body.results(facts), infos)
            done += 1
        return recoded(values, facts, site.outputs)

    @classmethod
    def example(cls) -> Example:
        info = TensorInfo((1,))
        below_100 = with_constant(100, Comparison(operation="Less"), info)
        doubled = with_constant(2, ElementwiseBinary(operation="Mul"), info)
        return Example(cls(condition=below_100, body=doubled, max_iterations=100), {"input0": info})


@register
class Loop(_Repeating):
    """Repeats a subgraph `trip_count` times, or until its condition turns false. The body takes
    the round's number, the condition and the inputs. It gives the next condition, the next values
    of the carried inputs, and any further tensors, which are stacked round by round. The outputs
    are the last carried values and those stacks."""

    slots = (
        Slot("trip_count", optional=True, data=False),
        Slot("condition", optional=True, data=False),
        Slot("input", optional=True, many=True),
    )

    carried: int = param(doc="How many of the inputs the body updates; the rest stay.", low=0)
    concatenated: Pairs = param(
        (),
        "(stack, axis) for each stack whose rounds are joined along an axis that they have.",
        card=OnCard.NEVER,
        advanced=True,
    )

    def output_count(self) -> int:
        return max(len(self.body.outputs) - 1, 0)

    def results(self, site: Site) -> list[Fact]:
        count, carried = len(site.data_inputs), self.carried
        check_signature(site, "body", 2 + count, 1 + self.output_count())
        most = min(count, self.output_count())
        if not 0 <= carried <= most:
            text = f"carried must be from 0 to {most}, as the body has it, but is {carried}"
            raise Fault(Code.INPUT_COUNT, text, field="carried", suggest=[{"carried": most}])
        for slot, info in (("trip_count", _COUNT), ("condition", _FLAG)):
            if operand := site.optional(slot):
                check_single(operand.fact, f"{slot} ({operand.name})", info.dtype)
        arguments = self._arguments(site)
        slices = self._round(site, arguments)[carried:]
        rounds = Size(self.repeats(site) if slices else None)
        stacks = (self._stack_of(index, fact, rounds) for index, fact in enumerate(slices))
        return [*arguments[2 : 2 + carried], *stacks]

    def _stack_of(self, index: int, fact: Fact, rounds: Size) -> Fact:
        shape, axis = (fact.certain or fact.info).sizes, dict(self.concatenated).get(index)
        if shape is None:
            return reshaped(fact, None)
        if axis is None:
            return reshaped(fact, (rounds.dim, *shape))
        if not -len(shape) <= axis < len(shape):
            text = f"stack {index} is {format_shape(shape)} a round, and has no axis {axis}"
            raise Fault(Code.AXIS, text, field="concatenated", suggest=[{"concatenated": ()}])
        return reshaped(fact, with_entry(shape, [axis % len(shape)], (rounds * shape[axis]).dim))

    def _arguments(self, site: Site) -> list[Fact]:
        """What holds of the body's inputs in every round."""
        counters = [*map(Fact, self._counter_infos())]
        inputs, carried = site.data_inputs, self.carried
        given = [*map(varying, inputs[:carried]), *(x.fact for x in inputs[carried:])]

        def step(facts: list[Fact]) -> list[Fact]:
            return self._round(site, [*counters, *facts, *given[carried:]])[:carried]

        return [*counters, *invariants(given[:carried], step), *given[carried:]]

    def _round(self, site: Site, arguments: list[Fact]) -> list[Fact]:
        verdict, *results = checked_results(site, "body", arguments)
        check_single(verdict, "the body's first output")
        return results

    def calls(self, site: Site) -> list[Network]:
        return [self.body.bound(self._arguments(site))]

    def repeats(self, site: Site) -> Whole | None:
        trips, condition = site.optional("trip_count"), site.optional("condition")
        count = None if trips is None or trips.fact.array is None else trips.fact.array.item()
        if count is None or (condition and condition.value is None):
            return None
        if condition and not condition.value:
            return 0
        number, flag, *others = self._arguments(site)
        going = flag.with_value(np.array(True, ndmin=flag.info.rank or 0))
        verdict = self.body.results([number, going, *others])[0].array
        return Size(count).at_least(0).dim if verdict is not None and verdict.all() else None

    def _counter_infos(self) -> list[TensorInfo]:
        """The round's number and the condition are scalars, unless the body wants them as [1]."""
        shapes = (self.body.network.info(Handle(name)).shape for name in self.body.inputs)
        return [
            info.with_shape((1,) * len(shape or ()))
            for info, shape in zip((_COUNT, _FLAG), shapes, strict=False)
        ]

    def stacked_axis(self, site: Site, index: int) -> int | None:
        stack = index - self.carried
        return 0 if stack >= 0 and stack not in dict(self.concatenated) else None

    def execute(self, site: Site, *stored: Any) -> Calls:
        trips, condition, *inputs = stored
        infos = [*self._counter_infos(), *(x.info for x in site.data_inputs)]
        values, done, going = list(inputs), 0, condition is None or _holds(condition)
        axes = dict(self.concatenated)
        stacks = [
            Collector(info, axes.get(index, 0), is_new_axis=index not in axes)
            for index, info in enumerate(site.outputs[self.carried :])
        ]
        while going and (trips is None or done < trips.item()):
            self._check_rounds(done)
            counters = zip(infos, (done, True), strict=False)
            given = [*(np.array(n, i.dtype.numpy, ndmin=i.rank or 0) for i, n in counters), *values]
            verdict, *results = yield from call(site, "body", facts := _facts(infos, given), given)
            results = recoded(results, self.body.results(facts)[1:], site.outputs)
            values[: self.carried], done = results[: self.carried], done + 1
            for stack, result in zip(stacks, results[self.carried :], strict=True):
                stack.add(result)
            going = _holds(verdict)
        return [*values[: self.carried], *(stack.joined() for stack in stacks)]

    @classmethod
    def example(cls) -> Example:
        info, network, add = TensorInfo((3,)), Network(), ElementwiseBinary(operation="Add")
        inputs = {"round": _COUNT, "going": _FLAG, "x": info}
        for name, each in inputs.items():
            network.add(Node(name, Input.of(each)))
        network.add(Node("doubled", add, by_slot(add, [Handle("x")] * 2, {})))
        body = Subgraph(network, tuple(inputs), tuple(map(Handle, ("going", "doubled", "x"))))
        layer = cls(body=body, carried=1, max_iterations=100)
        return Example(layer, {"trip_count": np.array(4, np.int64), "input0": info})
