"""Models repeat one descriptor on the same input infos many times. Its rules need run only once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeAlias

from armviz.core.inference.operand import Fact, Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import INDICES, Array

_MOST = 4096
"""The cache is emptied at this size, so that a long run of edits does not grow it."""
_MOST_ENTRIES = 8
"""Lists of sizes or axes up to this length are part of a key. All other values are left out."""


Key: TypeAlias = tuple[Hashable, ...]
"""Everything that a layer's rules read, except names and the values of some inputs."""


class RuleCache:
    """What inference found for earlier layers, under one set of options."""

    def __init__(self) -> None:
        self._entries: dict[Key, Entry] = {}

    def apply(self, site: Site, apply_rules: Callable[[Site], None]) -> "Entry | None":
        """Give a connected site its sizes and facts. None if no other site may share them."""
        left_out: list[Operand] = []
        key = _key(site, left_out)
        if key and (entry := self._entries.get(key)):
            site.sizes, site.facts, site.provisional, site.domain, site.conditions = entry.findings
            return entry
        apply_rules(site)
        if key is None or site.diagnostics or site.skips_checks:  # A diagnostic names its layer.
            return None
        if any(operand.value_was_read for operand in left_out):
            return None
        if len(self._entries) >= _MOST:
            self._entries.clear()
        entry = self._entries[key] = Entry(site, has_all_values=bool(site.inputs) and not left_out)
        return entry


class Entry:
    __slots__ = ("_folded", "_has_all_values", "findings")

    def __init__(self, site: Site, *, has_all_values: bool) -> None:
        self.findings: tuple[Any, ...] = (
            site.sizes,
            site.facts,
            site.provisional,
            site.domain,
            site.conditions,
        )
        self._has_all_values = has_all_values
        self._folded: tuple[Fact, ...] | None = None

    def folded(self, site: Site, fold: Callable[[Site], tuple[Fact, ...]]) -> tuple[Fact, ...]:
        """The facts with their known values, which are shared too if the key decides them."""
        if not self._has_all_values:
            return fold(site)
        if self._folded is None:
            self._folded = fold(site)
        return self._folded


def _key(site: Site, left_out: list[Operand]) -> Key | None:
    """None if the rules may read more than a key holds. Fills in whose values it leaves out."""
    node = site.node
    if node.layer.runs_subgraphs or not node.layer.is_built_in():
        return None
    claim, data = node.claim and site.claim_holds, node.data and node.data.info
    parts: list[Hashable] = [node.layer, node.declared, claim, data, site.domain]
    for operand in filter(None, (*site.operands.values(), *site.feeds.values())):
        fact = operand.fact
        parts += operand.slot, fact.info, fact.typed
        if (value := fact.value) is None and fact.corners is None:
            continue
        if fact.info.dtype in INDICES and value is not None and _is_short_list(fact, value):
            parts.append((*value.ravel().tolist(),))
        elif operand.slot in site.feeds:
            return None
        else:
            left_out.append(operand)
            parts.append(...)  # Unlike an input with no values, for which a rule may have asked.
    return tuple(parts)


def _is_short_list(fact: Fact, value: Array) -> bool:
    return value.size <= _MOST_ENTRIES and fact.info.scale == 1 and fact.corners is None
