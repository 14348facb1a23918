"""Control flow: Arm NN's Merge and Switch, and the If and While of model files."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from armviz.core.boundary import Constant, Input
from armviz.core.diagnostics import Code, Diagnostic, Fault, Severity
from armviz.core.dtypes import ANY, BOOLEAN, Array, DataType
from armviz.core.encoding import requantize
from armviz.core.errors import DataError
from armviz.core.fields import Card, param
from armviz.core.layer import Example, Family, Layer, Slot, Values
from armviz.core.network import Network
from armviz.core.node import Handle, Node, by_slot
from armviz.core.registry import register
from armviz.core.shapes import agreement, format_shape
from armviz.core.site import Fact, NotKnown, Operand, Site
from armviz.core.sizes import Sizes
from armviz.core.subgraph import Subgraph
from armviz.core.tensor import Tensor, TensorInfo
from armviz.core.text import counted
from armviz.layers.matching import shared_sizes

__all__ = ["If", "Merge", "Subgraph", "Switch", "While"]


@register
class Merge(Layer):
    """Joins two paths after a Switch, passing on whichever input has a value, so both must have
    one shape and type. It is not Concat. Arm NN defines it but cannot run it, and neither does
    armviz: it has a shape rule and no workload."""

    family = Family.Control
    slots = (Slot("input0"), Slot("input1"))
    accepts = ANY

    def output_shape(self, site: Site) -> Sizes:
        return shared_sizes(site, site.inputs)


@register
class Switch(Layer):
    """Sends its input to one of two outputs, as a predicate decides, so both outputs have the
    input's shape and type. Arm NN defines it but cannot run it, and neither does armviz: it has
    a shape rule and no workload."""

    family = Family.Control
    slots = (Slot("input"), Slot("predicate", data=False))
    accepts = ANY

    def output_count(self) -> int:
        return 2

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        return [site.input().sizes] * 2


@register
class If(Layer):
    """Runs one of two subgraphs on its inputs, as a condition decides. Where constants and shapes
    already tell the condition, only that branch is checked, and it sets the output shapes.
    Otherwise a size is known only if both branches agree on it."""

    family = Family.Control
    slots = (Slot("condition", data=False), Slot("input", many=True, optional=True))
    values = Values.STORED
    keeps_axes = False
    in_armnn = False

    then_branch: Subgraph = param(doc="What runs if the condition is true.", extra=True)
    else_branch: Subgraph = param(doc="What runs if the condition is false.", extra=True)

    def output_count(self) -> int:
        return len(self.then_branch.outputs)

    def output_types(self, site: Site) -> Sequence[TensorInfo]:
        return [_typed(fact) for fact in self._results(site)]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        return [(fact.certain or fact.info).shape for fact in self._results(site)]

    def foresee(self, site: Site) -> Any:
        return self._results(site)[0].value if self.output_count() == 1 else None

    def _results(self, site: Site) -> list[Fact]:
        condition = site.input()
        condition.require_type(BOOLEAN)
        _require_one_element(condition.fact, f"condition ({condition.name})")
        for field in ("then_branch", "else_branch"):
            _check_signature(site, field, self.output_count())
        arguments = [_argument(x) for x in site.data_inputs]
        if condition.value is not None:
            field = "then_branch" if condition.value.item() else "else_branch"
            return _checked_results(site, field, arguments)
        results = [_checked_results(site, f, arguments) for f in self._viable(site, arguments)]
        return [
            _either(a, b, f"output {index} must have one type in both branches")
            for index, (a, b) in enumerate(zip(results[0], results[-1], strict=True))
        ]

    def _viable(self, site: Site, arguments: list[Fact]) -> list[str]:
        """The branches that the data may pick.

        Models keep a branch for each size that they take, so one that fails only for today's
        sizes, while the other works, earns no more than a warning.
        """
        fields = ["then_branch", "else_branch"]
        failing = [f for f in fields if _errors(getattr(self, f).bound(arguments))]
        if len(failing) != 1:
            return fields
        branch: Subgraph = getattr(self, failing[0])
        shapes = [branch.network.info(Handle(name)).shape for name in branch.inputs]
        own = [Fact(a.info.with_shape(s)) for a, s in zip(arguments, shapes, strict=True)]
        if _errors(branch.bound(own)):
            return fields
        found = _errors(branch.bound(arguments))[0]
        text = f"{failing[0]} cannot run on inputs of these sizes: {found.message.rstrip('.')}"
        site.report(found.code, text, field=failing[0], severity=Severity.Warning)
        return [field for field in fields if field not in failing]

    def compute(self, site: Site, condition: Array, *inputs: Array) -> list[Array]:
        branch = self.then_branch if condition.item() else self.else_branch
        arguments = [_argument(x) for x in site.data_inputs]
        results = zip(branch.run(arguments, inputs), branch.results(arguments), strict=True)
        return [
            requantize(stored, fact.info, output)
            for (stored, fact), output in zip(results, site.outputs, strict=True)
        ]

    @classmethod
    def example(cls) -> Example:
        from armviz.layers.elementwise import ElementwiseBinary

        info = TensorInfo((3, 4))
        times, plus = (_against(10, ElementwiseBinary(operation=o), info) for o in ("Mul", "Add"))
        layer = cls(then_branch=times, else_branch=plus)
        return Example(layer, {"condition": np.array([True]), "input0": info})


@register
class While(Layer):
    """Repeats a subgraph for as long as another, the condition, gives true. Both take the loop's
    values, which start as the inputs; the body gives their next values, and the last ones are the
    outputs. A size that the body changes is unknown until the run."""

    family = Family.Control
    slots = (Slot("input", many=True),)
    values = Values.STORED
    keeps_axes = False
    in_armnn = False

    condition: Subgraph = param(doc="Gives one Boolean: whether to go on.", extra=True)
    body: Subgraph = param(doc="Gives the loop's next values.", extra=True)
    max_iterations: int = param(
        10_000,
        "A loop that would go on for longer is an error.",
        low=0,
        extra=True,
        advanced=True,
        card=Card.NEVER,
    )

    def output_count(self) -> int:
        return len(self.body.inputs)

    def output_types(self, site: Site) -> Sequence[TensorInfo]:
        return [fact.info for fact in self._invariants(site)]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        return [fact.info.shape for fact in self._invariants(site)]

    def _invariants(self, site: Site) -> list[Fact]:
        """What holds of the loop's values in every round. Each pass can only forget sizes."""
        _check_signature(site, "body", self.output_count())
        _check_signature(site, "condition", 1)
        facts, before = [Fact(x.info) for x in site.inputs], None
        while before is None or not all(map(Fact.same_as, facts, before)):
            results = _checked_results(site, "body", facts)
            before, facts = facts, []
            for index, (a, b) in enumerate(zip(before, results, strict=True)):
                facts.append(_either(a, b, f"the body must keep the type of input{index}"))
        (verdict,) = _checked_results(site, "condition", facts)
        _require_one_element(verdict, "the condition's result")
        if _typed(verdict).dtype is not DataType.Boolean:
            text = f"the condition must give Boolean, but gives {verdict.info.dtype}"
            raise Fault(Code.INPUT_TYPE, text, field="condition")
        return facts

    def compute(self, site: Site, *inputs: Array) -> list[Array]:
        infos, values = [x.info for x in site.inputs], list(inputs)
        for _ in range(self.max_iterations + 1):
            facts = [Fact(i.with_shape(v.shape)) for i, v in zip(infos, values, strict=True)]
            (verdict,) = self.condition.run(facts, values)
            if verdict.size != 1:
                raise DataError(f"the condition gave {verdict.size} elements, not one.")
            if not verdict.item():
                return _recoded(values, infos, site.outputs)
            given = [fact.info for fact in self.body.results(facts)]
            values = _recoded(self.body.run(facts, values), given, infos)
        raise DataError(f"the loop did not end within max_iterations, {self.max_iterations:,}.")

    @classmethod
    def example(cls) -> Example:
        from armviz.layers.elementwise import Comparison, ElementwiseBinary

        info = TensorInfo((1,))
        below_100 = _against(100, Comparison(operation="Less"), info)
        doubled = _against(2, ElementwiseBinary(operation="Mul"), info)
        return Example(cls(condition=below_100, body=doubled, max_iterations=100), {"input0": info})


def _argument(operand: Operand) -> Fact:
    return Fact(operand.info, value=operand.value)


def _typed(fact: Fact) -> TensorInfo:
    if not fact.typed:
        raise NotKnown
    return fact.info


def _recoded(values: list[Array], old: list[TensorInfo], new: list[TensorInfo]) -> list[Array]:
    return list(map(requantize, values, old, new))


def _errors(network: Network) -> list[Diagnostic]:
    return [found for found in network.diagnostics() if found.is_error]


def _require_one_element(fact: Fact, what: str) -> None:
    if any(size not in (1, None) for size in fact.info.shape or ()):
        text = f"{what} must have one element, but is {format_shape(fact.info.shape)}"
        raise Fault(Code.SHAPE_MISMATCH, text)


def _check_signature(site: Site, field: str, outputs: int) -> None:
    subgraph: Subgraph = getattr(site.layer, field)
    wanted = len(site.data_inputs), outputs
    if (len(subgraph.inputs), len(subgraph.outputs)) != wanted:
        raise Fault(
            Code.INPUT_COUNT,
            f"{field} must have {counted(wanted[0], 'input')} and {counted(outputs, 'output')}, "
            f"but has {len(subgraph.inputs)} and {len(subgraph.outputs)}",
            field=field,
        )


def _checked_results(site: Site, field: str, arguments: list[Fact]) -> list[Fact]:
    """A subgraph's outputs. What is wrong inside it is reported on the layer that holds it."""
    subgraph: Subgraph = getattr(site.layer, field)
    for found in subgraph.bound(arguments).diagnostics():
        text = f"in {field}, {found.message.rstrip('.')}"
        site.report(found.code, text, field=field, severity=found.severity)
    return subgraph.results(arguments)


def _either(a: Fact, b: Fact, rule: str) -> Fact:
    """What holds of a tensor that may be either of two."""
    if a.typed and b.typed and a.info.dtype is not b.info.dtype:
        raise Fault(Code.INPUT_TYPE, f"{rule}, but it is {a.info.dtype} and then {b.info.dtype}")
    shape = agreement((a.certain or a.info).shape, (b.certain or b.info).shape)
    return Fact((a if a.typed else b).info.with_shape(shape), a.typed or b.typed)


def _against(constant: float, layer: Layer, info: TensorInfo) -> Subgraph:
    """For the examples: a subgraph that applies a layer to its input and a constant."""
    network = Network()
    network.add(Node("x", Input.of(info)))
    network.add(Node("constant", Constant(), data=Tensor.of([float(constant)])))
    network.add(Node("y", layer, by_slot(layer, [Handle("x"), Handle("constant")], {})))
    return Subgraph(network, ("x",), (Handle("y"),))
