"""A report of validation: what it found, what it assumed, and what it could not check."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from armviz.analysis.conditions.merging import Condition, conditions_of
from armviz.analysis.size_faults import size_faults
from armviz.analysis.swallowed_sizes import swallowed_sizes
from armviz.core.cache import cached_on_site
from armviz.core.inference.counts import is_open
from armviz.core.inference.diagnostics import Diagnostic, Report
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input
from armviz.core.ir.names import short_name, with_short_names
from armviz.core.ir.network import Network, reachable
from armviz.core.ir.signatures import model_diagnostics
from armviz.core.ir.sizing import sizes_of
from armviz.core.tensors.shapes import format_shape
from armviz.core.text import printable, shorten
from armviz.layers.control._base import Caller
from armviz.layers.standin import StandIn


def faults_of(network: Network) -> Iterator[Diagnostic]:
    """Those of every signature's layers, and then those of the named sizes."""
    yield from model_diagnostics(network)
    yield from (with_short_names(network, found) for found in size_faults(network))
    yield from (with_short_names(network, found) for found in swallowed_sizes(network))


def report_on(network: Network, diagnostics: Iterable[Diagnostic]) -> Report:
    """What validation found in a snapshot, with what it could not check."""
    unchecked, conditions = partial(_unchecked_in_model, network), partial(_verdicts, network)
    return Report(tuple(diagnostics), unchecked, conditions)


def _verdicts(network: Network) -> dict[Condition, bool | None]:
    conditions = conditions_of(network)
    sizes = sizes_of(network) if conditions else {}
    return {condition: condition.holds(sizes) for condition in conditions}


def _unchecked_in_model(network: Network) -> dict[str, str]:
    elsewhere = {
        f"{signature}/{name}": f"In the signature {printable(signature)}: {reason}"
        for signature, other in network.other_signatures.items()
        for name, reason in unchecked_layers(other).items()
    }
    return unchecked_layers(network) | elsewhere


def unchecked_layers(network: Network) -> dict[str, str]:
    """A rule skips any size or type that is unknown, so a layer with one may still be wrong."""
    sites, causes = network.sites, causes_of_unknowns(network)
    doubtful = {name for name in causes if _lacks_facts(sites[name])}
    doubtful.update(
        name
        for name, site in sites.items()
        if site.diagnostics or site.skips_checks or site.layer.runs_subgraphs
    )
    reasons = (
        (name, _obstacle(network, sites[name], causes)) for name in network.in_order(doubtful)
    )
    return {name: reason for name, reason in reasons if reason}


def causes_of_unknowns(network: Network) -> dict[str, str]:
    """For each layer at or after one that leaves a size or type unknown, why that one does."""
    sites = network.sites
    starts = [name for name, site in sites.items() if site.provisional or site.diagnostics]
    causes: dict[str, str] = {}
    for start in network.in_order(starts):
        site = sites[start]
        if start in causes or (all(map(_is_known, site.facts)) and not _waits_for_settings(site)):
            continue
        reached = reachable([start], lambda name: () if name in causes else network.consumers(name))
        causes.update(dict.fromkeys(reached.difference(causes), own_cause(network, site)))
    return causes


def own_cause(network: Network, site: Site) -> str:
    """Why a layer is not fully known, though its inputs are."""
    name = short_name(network, site.node.name, 60)
    if site.errors:
        return f"{name} has a fault."
    if isinstance(site.layer, StandIn):
        return f"armviz has no rules for {name} ({shorten(site.layer.title, 60)})."
    if site.skips_checks:
        return f"The rules of {name} need numbers, and its sizes are not set."
    if isinstance(site.layer, Input):
        return f"{name} has sizes that are not set: {format_shape(site.layer.sizes)}."
    if site.layer.is_state:
        return f"{name} has no value until another signature sets it."
    return f"The data decides the sizes that {name} works with."


def _obstacle(network: Network, site: Site, causes: Mapping[str, str]) -> str | None:
    name, layer = site.node.name, site.layer
    if isinstance(layer, StandIn) or site.skips_checks:
        return own_cause(network, site)
    if _lacks_facts(site):
        return causes.get(name)
    if isinstance(layer, Caller) and not site.errors:
        inner = (why for call in layer.calls(site) for why in unchecked_layers(call).values())
        return next((f"Inside {short_name(network, name, 60)}: {reason}" for reason in inner), None)
    return None


@cached_on_site
def _lacks_facts(site: Site) -> bool:
    is_told = all(_is_known(operand.fact) for operand in site.inputs) or _takes_any_size(site)
    return not is_told or _waits_for_settings(site)


def _is_known(fact: Fact) -> bool:
    """A formula counts: the rules found the conditions that it must meet."""
    return fact.typed and fact.info.sizes is not None and not any(map(is_open, fact.info.sizes))


def _waits_for_settings(site: Site) -> bool:
    values = [operand.fact.array for operand in site.feeds.values()]
    is_waiting = site.layer is site.node.layer or any(value is None for value in values)
    open_ones = (value for value in values if value is not None and value.dtype == object)
    return bool(values) and (is_waiting or any(is_open(n) for v in open_ones for n in v.flat))


def _takes_any_size(site: Site) -> bool:
    layer, declared = site.layer, site.node.declaration(0)
    if len(site.inputs) != 1 or not (layer.is_pointwise or layer.maps_values):
        return False
    return site.input().fact.typed and (declared is None or declared.shape is None)
