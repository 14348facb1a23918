"""The layers' many conditions on the named sizes, merged to the few that matter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from typing import TypeAlias

from armviz.core.dims.dim import Atom, named
from armviz.core.dims.domain import domain_of
from armviz.core.dims.relations import Clause, clause_text, names_in, satisfied
from armviz.core.dims.solving import Allowed
from armviz.core.execution.paths import LayerPath
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.text import listing

Needs: TypeAlias = dict[Clause, LayerPath]
"""Clauses in the order of the layers, each with the first layer that needs it."""

_MOST_COMPARED = 64


@dataclass(frozen=True, repr=False)
class Condition:
    """Something that the named sizes must satisfy, for one layer's sake."""

    text: str
    path: LayerPath
    names: tuple[str, ...]
    test: Allowed | frozenset[Clause] = field(compare=False)
    """The values of its one name, or else clauses that must all hold."""

    @property
    def layer(self) -> str:
        return self.path[0]

    def holds(self, sizes: Mapping[str, int | None]) -> bool | None:
        """None if one of its names has no size."""
        if any(sizes.get(name) is None for name in self.names):
            return None
        if isinstance(self.test, Allowed):
            return (sizes[self.names[0]] or 0) in self.test
        return all(satisfied(clause, sizes) for clause in self.test)

    def given(self, sizes: Mapping[str, int | None]) -> str:
        """`H is 18 and W is 32`."""
        return listing(f"{named(name)} is {sizes[name]}" for name in self.names)

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<{self.text}, for {self.layer!r}>"


def conditions_of(network: Network) -> list[Condition]:
    """They are the same whether or not the sizes are set."""
    return list(_merged(tuple(needs_of(network).items())))


def condition_of(clause: Clause, path: LayerPath) -> Condition:
    return Condition(clause_text(clause), path, _names(clause), frozenset([clause]))


def needs_of(network: Network) -> Needs:
    """Those on sizes that data decides are left to the run."""
    network, needs = network.unsized(), Needs()
    sites = network.sites
    for name in network.in_order(name for name, site in sites.items() if site.conditions):
        for clause in sites[name].conditions:
            if all(atom.kind == "name" for atom in names_in(clause)):
                needs.setdefault(clause, _path_to(sites[name], clause))
    return needs


def _path_to(site: Site, clause: Clause) -> LayerPath:
    for field_name, inner in site.subgraphs.items():
        for each in inner.sites.values():
            if clause in each.conditions:
                return (site.node.name, field_name, *_path_to(each, clause))
    return (site.node.name,)


@lru_cache(maxsize=16)
def _merged(listed: tuple[tuple[Clause, LayerPath], ...]) -> tuple[Condition, ...]:
    needs = _without_implied(dict(listed))
    domain = domain_of(frozenset(needs))
    conditions = [condition_of(clause, needs[clause]) for clause in domain.joint]
    for name, allowed in domain.allowed.items():
        own = {clause: path for clause, path in needs.items() if names_in(clause) == {name}}
        conditions += _each_clause(own) if allowed is None else _each_part(name, allowed, own)
    order = {path: position for position, path in enumerate(needs.values())}
    return tuple(sorted(conditions, key=lambda each: (order[each.path], each.names)))


def _without_implied(needs: Needs) -> Needs:
    """`past is at most 63` goes without saying beside `past + seq is at most 64`."""
    joint = frozenset(clause for clause in needs if len(names_in(clause)) > 1)
    kept = {c: path for c, path in needs.items() if c in joint or domain_of(joint).lacks(c)}
    for clause in islice((clause for clause in needs if clause in joint), _MOST_COMPARED):
        if not domain_of(frozenset(kept) - {clause}).lacks(clause):
            del kept[clause]
    return kept


def _each_clause(needs: Needs) -> Iterator[Condition]:
    """Clauses of one name that contradict each other, with one condition for each layer."""
    for path in dict.fromkeys(needs.values()):
        own = frozenset(clause for clause in needs if needs[clause] == path)
        ((name, allowed),) = domain_of(own).allowed.items()
        text = " and ".join(map(clause_text, own)) if allowed is None else _text(name, allowed)
        yield Condition(text, path, (str(name),), own)


def _each_part(name: Atom, allowed: Allowed, needs: Needs) -> Iterator[Condition]:
    parts: dict[LayerPath, Allowed] = {}
    for part in allowed.parts():
        refused = part.refusals(allowed)
        blamed = (p for c, p in needs.items() if not all(satisfied(c, {name: n}) for n in refused))
        path = next(blamed, next(iter(needs.values())))
        parts[path] = _both(parts[path], part) if path in parts else part
    return (Condition(_text(name, part), path, (str(name),), part) for path, part in parts.items())


def _both(first: Allowed, bound: Allowed) -> Allowed:
    return replace(first, low=max(first.low, bound.low), high=bound.high)


def _text(name: str, allowed: Allowed) -> str:
    return f"{named(str(name))} is {allowed}"


def _names(clause: Clause) -> tuple[str, ...]:
    return tuple(sorted(map(str, names_in(clause))))
