"""A free size that only one value satisfies is a warning, and one that none does is an error."""

from collections.abc import Iterator, Mapping

from armviz.analysis.causes.named_sizes import holder_of_size, pinned_sizes
from armviz.analysis.conditions.contradictions import contradiction
from armviz.analysis.conditions.merging import Condition, condition_of, conditions_of, needs_of
from armviz.core.dims.dim import named
from armviz.core.dims.domain import domain_of
from armviz.core.dims.solving import Allowed
from armviz.core.execution.paths import network_at
from armviz.core.inference.diagnostics import Code, Diagnostic, Severity
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import sizes_of
from armviz.core.tensors.shapes import format_shape
from armviz.core.text import listing, printable
from armviz.layers import EnsureShape


def size_faults(network: Network) -> Iterator[Diagnostic]:
    """A size that is set to break a condition gets the layer's own error instead."""
    conditions = conditions_of(network)
    sizes = sizes_of(network) if conditions else {}
    yield from _broken_declarations(network, conditions, sizes)
    if None in sizes.values():
        yield from _joint_contradictions(network, sizes)
    for name, size in sizes.items():
        own = [each for each in conditions if each.names == (name,)]
        if size is None and _contradict(own):
            demands = listing(f"{each.layer} needs that {each}" for each in own)
            text = f"no value of {named(name)} works, since {demands}"
            yield _fault(Code.NO_SIZE_WORKS, Severity.Error, own[-1], text)
        elif (pin := pinned_sizes(network).get(name)) and size in (None, pin.value):
            text = f"{named(name)} is a free size, but only {pin.value} works here"
            needy = network_at(network, pin.condition.path)[pin.condition.path[-1]].layer
            if isinstance(needy, EnsureShape) and needy.reason:
                text += f": {needy.reason}"
            elif holder := holder_of_size(network, pin.condition, pin.value):
                text += f": {holder.text}"
            yield _fault(Code.BAKED_SIZE, Severity.Warning, pin.condition, text)


def _joint_contradictions(
    network: Network, sizes: Mapping[str, int | None]
) -> Iterator[Diagnostic]:
    needs = needs_of(network)
    clashing = [condition_of(clause, needs[clause]) for clause in contradiction(tuple(needs))]
    names = sorted({name for each in clashing for name in each.names})
    if len(names) > 1 and any(sizes.get(name) is None for name in names):
        demands = listing(f"{each.layer} needs that {each}" for each in clashing)
        text = f"no values of {listing(map(named, names))} work, since {demands}"
        yield _fault(Code.NO_SIZE_WORKS, Severity.Error, clashing[-1], text)


def _broken_declarations(
    network: Network, conditions: list[Condition], sizes: Mapping[str, int | None]
) -> Iterator[Diagnostic]:
    """Inference on numbers cannot judge a declared formula, since no rule sees the set sizes."""
    for condition in (each for each in conditions if each.holds(sizes) is False):
        site = network.site(condition.layer)
        declared = [info for info in site.node.declared if info and info.has_formulas]
        if declared and not site.errors:
            given = condition.given(sizes)
            shape = format_shape(declared[0].sizes)
            text = f"its declared shape, {shape}, needs that {condition}, but {given}"
            yield _fault(Code.DECLARED_SHAPE, Severity.Error, condition, text)


def _contradict(conditions: list[Condition]) -> bool:
    tests = (each.test for each in conditions if not isinstance(each.test, Allowed))
    return None in domain_of(frozenset().union(*tests)).allowed.values()


def _fault(code: Code, severity: Severity, condition: Condition, text: str) -> Diagnostic:
    layer, *inner = condition.path
    within = f"in {inner[-2]}, {inner[-1]}: " if inner else ""
    message = printable(f"{layer}: {within}{text}.")
    return Diagnostic(code, severity, layer, message, inner=tuple(inner))
