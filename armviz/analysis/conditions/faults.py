"""A free size that only one value satisfies is a warning, and one that none does is an error."""

from collections.abc import Iterator

from armviz.analysis.conditions.merging import Condition, conditions_of
from armviz.core.dims.dim import named
from armviz.core.dims.domain import domain_of
from armviz.core.dims.solving import Allowed
from armviz.core.execution.paths import network_at
from armviz.core.inference.diagnostics import Code, Diagnostic, Severity
from armviz.core.inference.known_values import SMALL
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network, reachable
from armviz.core.ir.sizing import sizes_of
from armviz.core.layer.fields import entries
from armviz.core.tensors.shapes import format_list, format_shape
from armviz.core.text import listing, printable


def size_faults(network: Network) -> Iterator[Diagnostic]:
    """A size that is set to break a condition gets the layer's own error instead."""
    conditions = conditions_of(network)
    sizes = sizes_of(network) if conditions else {}
    for name, size in sizes.items():
        own = [each for each in conditions if each.names == (name,)]
        if size is None and _contradict(own):
            demands = listing(f"{each.layer} needs that {each}" for each in own)
            text = f"no value of {named(name)} works, since {demands}"
            yield _fault(Code.NO_SIZE_WORKS, Severity.Error, own[-1], text)
        elif (only := only_value(own)) is not None and size in (None, only):
            source = _baked_in(network.unsized(), own[-1], only)
            text = f"{named(name)} is a free size, but only {only} works here{source}"
            yield _fault(Code.BAKED_SIZE, Severity.Warning, own[-1], text)


def only_value(conditions: list[Condition]) -> int | None:
    """The one value that conditions on a name leave, but for a 1 that passes by broadcasting."""
    tests = [each.test for each in conditions if isinstance(each.test, Allowed)]
    pinned = (test for test in tests if test.low == test.high and set(test.strays) <= {1})
    return next((test.low for test in pinned), None)


def _contradict(conditions: list[Condition]) -> bool:
    tests = (each.test for each in conditions if not isinstance(each.test, Allowed))
    return None in domain_of(frozenset().union(*tests)).allowed.values()


def _fault(code: Code, severity: Severity, condition: Condition, text: str) -> Diagnostic:
    layer, *inner = condition.path
    within = f"in {inner[-2]}, {inner[-1]}: " if inner else ""
    message = printable(f"{layer}: {within}{text}.")
    return Diagnostic(code, severity, layer, message, inner=tuple(inner))


def _baked_in(network: Network, condition: Condition, size: int) -> str:
    """The constant or field that holds the size, or failing that a multiple of it."""
    network = network_at(network, condition.path)

    def distance(suspect: tuple[list[object], str]) -> int:
        numbers = [number for number in suspect[0] if isinstance(number, int) and number > 0]
        return (
            0 if size in numbers else 1 if size > 1 and any(n % size == 0 for n in numbers) else 2
        )

    suspects = sorted(_suspects(network, network.site(condition.path[-1])), key=distance)
    return f": {suspects[0][1]}" if suspects else ""


def _suspects(network: Network, site: Site) -> Iterator[tuple[list[object], str]]:
    """What gives a layer numbers that no input decides, each with those numbers."""
    sites = network.sites

    def sources_of_value(name: str) -> list[str]:
        return [each for each in network.producers(name) if sites[each].facts[0].value is not None]

    operands = [*site.feeds.values(), *site.inputs]
    starts = [x.source.layer for x in operands if x.source and x.fact.value is not None]
    for name in network.in_order(reachable(starts, sources_of_value)):
        if (data := network[name].data) is None:
            continue
        if data.array.dtype.kind == "i" and data.array.size <= SMALL and data.array.ndim < 2:
            numbers = data.array.ravel().tolist()
            held = numbers[0] if len(numbers) == 1 else format_list(numbers)
            yield numbers, f"the constant {name} holds {held}"
        else:
            yield [*data.array.shape], f"the constant {name} is {format_shape(data.array.shape)}"
    for field, value in site.node.layer.settings().items():
        spec = site.layer.fields()[field]
        if field not in site.feeds and (spec.open_entries or spec.param.is_size):
            numbers = [entry for _, entry in entries(value)]
            yield numbers, f"{field} is {format_list(numbers) if spec.depth else value}"
    for x in site.inputs:
        if not x.fact.info.has_formulas and x.fact.value is None:
            yield [*(x.fact.info.shape or ())], str(x)
