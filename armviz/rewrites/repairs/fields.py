"""Proposals that set fields."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from armviz.analysis.causes.cause import near_paths
from armviz.analysis.causes.narration import spelled
from armviz.core.choice import Choice
from armviz.core.execution.paths import network_at, site_at
from armviz.core.execution.subgraph import Subgraph
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.site import Site
from armviz.core.ir.edits import Connect, Edit, Fix, SetFields
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.layer.fields import Field, OnCard, entries, with_entry
from armviz.core.text import listing
from armviz.rewrites.repairs.placing import placed

_MAY_BE_A_LAYOUT = {Code.CHANNELS, Code.SHAPE_MISMATCH, Code.WINDOW, Code.DIVISIBLE, Code.RANK}
_REACH = 8


def set_fields(
    network: Network, site: Site, changes: Mapping[str, Any], *, is_nearest: bool = False
) -> Fix:
    """`is_nearest` marks the values that the broken rule itself suggests first."""
    name = site.node.name
    present = vars(site.layer)
    effective = {f: changes[f] for f in present if changes.get(f, present[f]) != present[f]}
    (first, value), *others = (effective or changes).items()
    title = f"Set {short_name(network, name)}.{first} to {spelled(value)}"
    if others:
        title = listing([title, *(f"{field} to {spelled(new)}" for field, new in others)])
    elif value is None:
        title = f"Leave out {short_name(network, name)}.{first}"
    cuts: list[Edit] = []
    fed = {f: v for f, v in present.items() if v != getattr(site.node.layer, f)}
    if site.feeds.keys() & changes.keys() or fed.keys() & changes.keys():
        feeds = (short_name(network, feed.source) for feed in site.feeds.values() if feed.source)
        title += f", in place of {listing(feeds)}"
        cuts, changes = [Connect(name, slot, None) for slot in site.feeds], {**fed, **changes}
    matters = not all(_is_restated(site, f, new, is_nearest) for f, new in changes.items())
    matters |= bool(cuts) and any(feed.value is None for feed in site.feeds.values())
    return Fix(title, (*cuts, SetFields(name, changes)), matters)


def _is_restated(site: Site, name: str, new: Any, is_nearest: bool) -> bool:
    """Whether the new value is only a valid way to say what the old one meant."""
    field, old = site.layer.fields().get(name), getattr(site.layer, name, None)
    if field is None or old == new or name in site.layer.idle_fields():
        return True
    if field.param.is_axis and isinstance(old, int) and isinstance(new, int) and old < 0 <= new:
        # The rule suggests the same axis counted from 0; or, if there is no such axis, 0.
        return is_nearest and (new > 0 or site.input().fact.info.rank == -old)
    if field.base is bool:  # A switch such as bias_enabled says what is meant to be computed.
        return False
    only_checked = field.default is None and field.param.card is OnCard.NEVER
    return only_checked and field.depth < 2 and not field.param.extra and bool(site.inputs)


def reverted(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """The file's values for fields on the cause path that have been edited since."""
    for path in near_paths(network, diagnostic) if _has_edits(network) else ():
        site, groups = site_at(network, path), defaultdict[str, dict[str, Any]](dict)
        for name, value in (everything := _as_read(site)).items():
            groups[site.layer.fields()[name].param.group or name][name] = value
        for changes in filter(None, (*groups.values(), everything)):
            yield placed(network, path[:-1], set_fields(network_at(network, path), site, changes))


def _as_read(site: Site) -> dict[str, Any]:
    """The file's value for each field that has been edited, and that no tensor feeds."""
    claim = None if site.claim_holds else site.node.claim
    if claim is None or type(original := claim.descriptor) is not type(site.layer):
        return {}
    own, fed = vars(site.node.layer), vars(site.layer)
    plain = ((name, old) for name, old in vars(original).items() if not isinstance(old, Subgraph))
    return {name: old for name, old in plain if old != own[name] == fed[name]}


@cached_on_network
def _has_edits(network: Network) -> bool:
    sites = network.sites.values()
    return any(_as_read(x) or any(map(_has_edits, x.subgraphs.values())) for x in sites)


def suggested(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """The nearest valid values, as the broken rule itself gave them."""
    site = network.site(diagnostic.layer)
    if diagnostic.field_name and not diagnostic.suggest:
        yield from guessed(network, diagnostic)
    alike = [found for found in site.errors if found.code is diagnostic.code]
    for position, changes in enumerate(diagnostic.suggest):
        if _moves_axis(site, diagnostic, changes):
            continue
        together = dict(changes)
        for other in alike:  # A window that is too high is often too wide as well.
            theirs = other.suggest[position] if position < len(other.suggest) else {}
            for name, value in theirs.items():
                old = getattr(site.layer, name)
                together[name] = _merged(old, together.get(name, old), value)
        for each in filter(None, (changes, together)):
            yield set_fields(network, site, each, is_nearest=position == 0)


def other_axes(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Working on another axis may suit the sizes, but is seldom what was meant."""
    site = network.site(diagnostic.layer)
    for changes in diagnostic.suggest:
        if _moves_axis(site, diagnostic, changes):
            yield set_fields(network, site, changes)


def _moves_axis(site: Site, diagnostic: Diagnostic, changes: Mapping[str, Any]) -> bool:
    axes = {name for name, field in site.layer.fields().items() if field.param.is_axis}
    return diagnostic.field_name is None and not axes.isdisjoint(changes)


def _merged(old: Any, first: Any, second: Any) -> Any:
    """Two changes to one value. Where they touch the same entry, the first stands."""
    values = old, first, second
    if all(isinstance(v, tuple | list) and len(v) == len(old) for v in values):
        return tuple(map(_merged, *values))
    return second if first == old else first


def guessed(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Values near the blamed field's; or, if none is blamed, a field's default or other layout."""
    site = network.site(diagnostic.layer)
    fields = site.layer.fields()
    if diagnostic.field_name in fields:
        field = fields[diagnostic.field_name]
        for value in _neighbours(field, getattr(site.layer, field.name)):
            yield set_fields(network, site, {field.name: value})
    elif diagnostic.code is Code.FIELD_VALUE:
        for name in site.layer.settings():
            if not fields[name].required and fields[name].base is not str:  # Text only names.
                yield set_fields(network, site, {name: fields[name].default})
    if diagnostic.code in _MAY_BE_A_LAYOUT:
        for name, field in fields.items():
            yield from (set_fields(network, site, {name: choice}) for choice in field.param.choices)


def _neighbours(field: Field, value: Any) -> Iterator[Any]:
    if field.optional:
        yield None
    if field.base is int and value is not None:
        numbers = [(at, entry) for at, entry in entries(value) if entry is not None]
        for distance in range(1, _REACH // max(len(numbers), 1) + 1):
            for at, entry in numbers:
                yield from (with_entry(value, at, entry + d) for d in (-distance, distance))
    elif field.base is bool and not field.depth:
        yield not value
    elif issubclass(field.base, Choice) and not field.depth:
        yield from field.param.choices or field.base
    if not field.required:
        yield field.default
