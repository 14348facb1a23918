"""Branches: Arm NN's Merge and Switch, and the If of model files."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from armviz.core.dims.inquiry import holds
from armviz.core.dims.relations import Clause, Truth, clause_of
from armviz.core.execution.subgraph import Subgraph
from armviz.core.inference.diagnostics import Severity
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.ir.names import with_short_names
from armviz.core.ir.network import Network
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import Family, Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import ANY, Array
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.agreement import shared_sizes
from armviz.layers.control._base import (
    Caller,
    Calls,
    call,
    check_signature,
    check_single,
    checked_results,
    conditions_in,
    either,
    recoded,
    with_constant,
)
from armviz.layers.elementwise.arithmetic import ElementwiseBinary

__all__ = ["If", "Merge", "Switch"]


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
class If(Caller):
    """Runs one of two subgraphs on its inputs, as a condition decides. Where constants and shapes
    already tell the condition, only that branch is checked, and it sets the output shapes.
    Otherwise a size is known only if both branches agree on it."""

    slots = (Slot("condition", data=False), Slot("input", many=True, optional=True))

    then_branch: Subgraph = param(doc="What runs if the condition is true.", card=OnCard.NEVER)
    else_branch: Subgraph = param(doc="What runs if the condition is false.", card=OnCard.NEVER)

    def output_count(self) -> int:
        return len(self.then_branch.outputs)

    def results(self, site: Site) -> list[Fact]:
        condition = site.input()
        check_single(condition.fact, f"condition ({condition.name})")
        for field in ("then_branch", "else_branch"):
            check_signature(site, field, len(site.data_inputs), self.output_count())
        arguments = _arguments(site)
        if (verdict := _verdict(site)) is not None:
            return checked_results(site, "then_branch" if verdict else "else_branch", arguments)
        fields = self._viable(site, arguments)
        results = [checked_results(site, field, arguments, may_idle=True) for field in fields]
        if site.domain is not None:
            site.conditions += _either_works(*(site.subgraphs[fields[n]] for n in (0, -1)))
        return either(results[0], results[-1], "both branches must give the same types")

    def calls(self, site: Site) -> list[Network]:
        branches = [self.then_branch, self.else_branch]
        if (condition := site.input().value) is not None:
            branches = [self.then_branch if condition.item() else self.else_branch]
        bound = (branch.bound(_arguments(site)) for branch in branches)
        return [network for network in bound if not network.errors()]

    def repeats(self, site: Site) -> int:
        return 1

    def _viable(self, site: Site, arguments: list[Fact]) -> list[str]:
        """The branches that the data may pick.

        Models keep a branch for each size that they take, so one that fails only for today's
        sizes, while the other works, earns no more than a warning.
        """
        fields = ["then_branch", "else_branch"]
        failing = [f for f in fields if getattr(self, f).bound(arguments).errors()]
        if len(failing) != 1:
            return fields
        (field,) = failing
        branch: Subgraph = getattr(self, field)
        shapes = [branch.network.info(Handle(name)).shape for name in branch.inputs]
        own = [Fact(a.info.with_shape(s)) for a, s in zip(arguments, shapes, strict=True)]
        if branch.bound(own).errors():
            return fields
        network = site.subgraphs[field] = branch.bound(arguments)
        found = with_short_names(network, network.errors()[0])
        text = f"{field} cannot run on inputs of these sizes: {found.message.rstrip('.')}"
        site.report(found.code, text, field=field, severity=Severity.Warning, nested=found)
        return [other for other in fields if other != field]

    def execute(self, site: Site, *inputs: Array) -> Calls:
        field, arguments = "then_branch" if inputs[0].item() else "else_branch", _arguments(site)
        results = yield from call(site, field, arguments, inputs[1:])
        return recoded(results, getattr(self, field).results(arguments), site.outputs)

    @classmethod
    def example(cls) -> Example:
        info = TensorInfo((3, 4))
        times, plus = (
            with_constant(10, ElementwiseBinary(operation=o), info) for o in ("Mul", "Add")
        )
        layer = cls(then_branch=times, else_branch=plus)
        return Example(layer, {"condition": np.array([True]), "input0": info})


def _verdict(site: Site) -> bool | None:
    """The condition, unless the data decides it. One that compares formulas is tried both ways."""
    value = site.input().partial_value
    entry = None if value is None else value.item()
    if isinstance(entry, Truth):
        site.provisional = True
        return holds(*entry.clause)
    return None if entry is None else bool(entry)


def _either_works(first: Network, second: Network) -> tuple[Clause, ...]:
    """What the named sizes must satisfy for at least one of two branches to run."""
    pairs = product(conditions_in(first), conditions_in(second))
    return tuple(filter(None, (clause_of(a | b) for a, b in pairs)))


def _arguments(site: Site) -> list[Fact]:
    return [replace(x.fact, info=x.info, certain=None) for x in site.data_inputs]
