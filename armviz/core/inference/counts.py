"""A size that data decides gets a name of its own, so that later layers can follow it."""

from collections.abc import Sequence
from dataclasses import replace

from armviz.core.dims.dim import Dim, decided_by_data
from armviz.core.dims.domain import ANY_SIZES
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.text import shorten


def with_counts_named(site: Site) -> tuple[Fact, ...]:
    """The site's facts, with a name for each size that this layer is the first not to know."""
    gaps = [
        (index, axis)
        for index, fact in enumerate(site.facts)
        if None in (sizes := fact.info.sizes or ())
        for axis, size in enumerate(sizes)
        if size is None
    ]
    if not gaps or not site.inputs:
        return site.facts
    if site.diagnostics or site.skips_checks or not site.layer.is_built_in():
        return site.facts
    given = (x.fact.info.sizes for x in site.inputs_and_feeds)
    if any(sizes is None or None in sizes for sizes in given):
        return site.facts
    label = shorten(site.node.name.rpartition("/")[2], 16)
    names = {
        gap: decided_by_data(f"{site.node.name}:{gap}", f"{label}.{n}" if gaps[1:] else label)
        for n, gap in enumerate(gaps)
    }
    return tuple(_named(site, index, names) for index in range(len(site.facts)))


def is_open(size: object) -> bool:
    """Whether only a run can tell it."""
    return size is None or (isinstance(size, Dim) and size.rests_on_data)


def seen_from_outside(result: Fact, arguments: Sequence[Fact]) -> Fact:
    """A subgraph's result, without the counts made inside it: each call has its own."""
    if result.domain is None:
        return result
    known = frozenset().union(*(size.names for fact in arguments for size in _formulas_in(fact)))
    if all(size.names <= known for size in _formulas_in(result)):
        return result
    sizes = result.info.sizes
    kept = sizes and tuple(None if isinstance(n, Dim) and n.names - known else n for n in sizes)
    return Fact(result.info.with_shape(kept), result.typed, domain=result.domain)


def _formulas_in(fact: Fact) -> list[Dim]:
    values = () if fact.array is None or fact.domain is None else fact.array.flat
    return [size for size in (*(fact.info.sizes or ()), *values) if isinstance(size, Dim)]


def _named(site: Site, index: int, names: dict[tuple[int, int], Dim]) -> Fact:
    fact = site.facts[index]
    sizes = fact.info.sizes
    if sizes is None or None not in sizes:
        return fact
    named = tuple(names.get((index, axis), size) for axis, size in enumerate(sizes))
    return replace(fact, info=fact.info.with_shape(named), domain=site.domain or ANY_SIZES)
