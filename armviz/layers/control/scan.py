"""ONNX's Scan."""

from collections.abc import Sequence

import numpy as np

from armviz.core.dims.dim import Whole
from armviz.core.errors import DataError
from armviz.core.execution.subgraph import Subgraph
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import Fact, Operand
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network
from armviz.core.layer.base import Example
from armviz.core.layer.fields import Ints, OnCard, param
from armviz.core.layer.node import Handle, Node, by_slot
from armviz.core.layer.traits import Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import format_list, format_shape
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.agreement import Agreement, may_have
from armviz.layers.control._base import (
    Caller,
    Calls,
    Collector,
    call,
    check_signature,
    checked_results,
    either,
    recoded,
    reshaped,
    varying,
)
from armviz.layers.elementwise.arithmetic import ElementwiseBinary

__all__ = ["Scan"]


@register
class Scan(Caller):
    """Runs a subgraph once for each position along an axis, as a recurrent network does. The
    inputs are the states, the tensors to scan, and any that stay the same. The body takes the
    states, one slice of each scanned tensor and the rest. It gives the next states, and any further
    tensors, which are stacked. The outputs are the last states and those stacks."""

    slots = (Slot("input", many=True),)

    body: Subgraph = param(doc="What runs at each position.", card=OnCard.NEVER)
    carried: int = param(doc="How many of the inputs are states.", low=0)
    scanned: int = param(1, "How many of the inputs after the states are scanned.", low=1)
    input_axes: Ints = param((), "The axis of each scanned input. Left empty, all are 0.")
    input_directions: Ints = param((), "1 for each input that is scanned from its end.", low=0)
    output_axes: Ints = param((), "The new axis of each stack. Left empty, all are 0.")
    output_directions: Ints = param((), "1 for each stack that is filled from its end.", low=0)

    def output_count(self) -> int:
        return len(self.body.outputs)

    def results(self, site: Site) -> list[Fact]:
        """The last states, and what one step adds to each stack."""
        self._check_fields(site)
        arguments, carried = self._arguments(site), self.carried
        results = checked_results(site, "body", arguments)
        either(arguments[:carried], results[:carried], "the body must keep each state's type")
        for state, result in zip(site.inputs[:carried], results, strict=False):
            if (shape := result.info.sizes) is not None and not may_have(state, shape):
                text = f"the body must keep each state's shape, but {state}"
                text += f" and the body gives {format_shape(shape)}"
                site.report(Code.SHAPE_MISMATCH, text, clashes=[state.at()])
        slices = [Fact(fact.certain or fact.info, fact.typed) for fact in results[carried:]]
        return [*arguments[:carried], *slices]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        slices, length = self.results(site)[self.carried :], self._length(site)
        shapes: list[Sizes] = [x.sizes if x.has_rank else None for x in site.inputs[: self.carried]]
        for index, shape in enumerate(fact.info.sizes for fact in slices):
            if shape is None:
                shapes.append(None)
                continue
            owner = f"stack {index} has the rank {len(shape) + 1}"
            axis = self._axis("output_axes", index, len(shape) + 1, owner)
            shapes.append([*shape[:axis], length, *shape[axis:]])
        return shapes

    def _check_fields(self, site: Site) -> None:
        count, stacks = len(site.inputs), self.output_count() - self.carried
        check_signature(site, "body", count, self.output_count())
        if min(self.carried, stacks, self.scanned - 1, count - self.carried - self.scanned) < 0:
            raise Fault(
                Code.INPUT_COUNT,
                f"{self.carried} states and {self.scanned} scanned inputs do not fit a body with "
                f"{count} inputs and {self.output_count()} outputs",
                field="carried",
            )
        for side, length in (("input", self.scanned), ("output", stacks)):
            for field in (f"{side}_axes", f"{side}_directions"):
                if len(given := getattr(self, field)) not in (0, length):
                    text = f"{field} needs {length} entries or none, but has {len(given)}"
                    raise Fault(Code.FIELD_LENGTH, text, field=field, suggest=[{field: ()}])
            if not {0, 1}.issuperset(given):
                text = f"each of {field} must be 0 or 1, but it is {format_list(given)}"
                raise Fault(Code.FIELD_VALUE, text, field=field, suggest=[{field: ()}])

    def _entry(self, field: str, index: int) -> int:
        given: Ints = getattr(self, field)
        return given[index] if given else 0

    def _axis(self, field: str, index: int, rank: int, reason: str) -> int:
        if -rank <= (axis := self._entry(field, index)) < rank:
            return axis % rank
        allowed = f"must be from {-rank} to {rank - 1}" if rank else "has no axis to name"
        text = f"entry {index} of {field} {allowed}, since {reason}, but is {axis}"
        raise Fault(Code.AXIS, text, field=field, suggest=[{field: ()}])

    def _scans(self, site: Site) -> list[tuple[Operand, int | None]]:
        """Each scanned input with its axis, which is None while its rank is unknown."""
        return [
            (x, self._axis("input_axes", index, x.rank, str(x)) if x.has_rank else None)
            for index, x in enumerate(site.inputs[self.carried :][: self.scanned])
        ]

    def _length(self, site: Site) -> Size:
        sizes = Agreement(site)
        for x, axis in self._scans(site):
            if axis is not None:
                names = [f"{x.slot}'s axis {n}" for n in range(x.rank)]
                sizes.match(x, *names[:axis], "length", *names[axis + 1 :])
        return sizes["length"]

    def _arguments(self, site: Site) -> list[Fact]:
        facts = [*map(varying, site.inputs)]
        for index, (x, axis) in enumerate(self._scans(site), self.carried):
            if axis is not None:
                facts[index] = reshaped(x.fact, x.dims[:axis] + x.dims[axis + 1 :])
        return facts

    def calls(self, site: Site) -> list[Network]:
        return [self.body.bound(self._arguments(site))]

    def repeats(self, site: Site) -> Whole | None:
        return self._length(site).dim

    def sliced_axis(self, site: Site, operand: Operand) -> int | None:
        index, rank = site.inputs.index(operand) - self.carried, operand.fact.info.rank
        is_scanned = 0 <= index < self.scanned
        return self._entry("input_axes", index) % rank if is_scanned and rank else None

    def stacked_axis(self, site: Site, index: int) -> int | None:
        stack, rank = index - self.carried, site.outputs[index].rank
        return self._entry("output_axes", stack) % rank if stack >= 0 and rank else None

    def execute(self, site: Site, *inputs: Array) -> Calls:
        carried, fixed = self.carried, inputs[self.carried + self.scanned :]
        arguments, states = self._arguments(site), [*inputs[:carried]]
        facts, infos = self.body.results(arguments), site.outputs
        scans = [
            self._in_step_order(index, inputs[carried + index]) for index in range(self.scanned)
        ]
        stacks = [
            Collector(info, self._entry("output_axes", index))
            for index, info in enumerate(infos[carried:])
        ]
        for step in range(len(scans[0])):
            given = [*states, *(scan[step, ...] for scan in scans), *fixed]
            results = recoded((yield from call(site, "body", arguments, given)), facts, infos)
            if any(old.shape != new.shape for old, new in zip(states, results, strict=False)):
                raise DataError(f"the body must keep each state's shape, but step {step} does not.")
            states = results[:carried]
            for stack, result in zip(stacks, results[carried:], strict=True):
                stack.add(result)
        for index, stack in enumerate(stacks):
            states.append(stack.joined(backwards=bool(self._entry("output_directions", index))))
        return states

    def _in_step_order(self, index: int, x: Array) -> Array:
        steps = np.moveaxis(x, self._entry("input_axes", index), 0)
        return steps[::-1] if self._entry("input_directions", index) else steps

    @classmethod
    def example(cls) -> Example:
        row, network, add = TensorInfo((3,)), Network(), ElementwiseBinary(operation="Add")
        network.add(Node("total", Input.of(row)), Node("row", Input.of(row)))
        network.add(Node("sum", add, by_slot(add, [Handle("total"), Handle("row")], {})))
        body = Subgraph(network, ("total", "row"), (Handle("sum"), Handle("sum")))
        inputs: dict[str, TensorInfo | Array] = {"input0": np.zeros(3, np.float32)}
        return Example(cls(body=body, carried=1), {**inputs, "input1": TensorInfo((4, 3))})
