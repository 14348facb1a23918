"""Models repeat one descriptor on the same input infos many times. Its rules need run only once."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from armviz.core.inference.operand import Fact, Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import INDICES

_MOST = 8192
"""The cache is emptied at this size, so that a long run of edits does not grow it."""
_MOST_ENTRIES = 8
"""Lists of sizes or axes up to this length tell entries apart. All other values are left out."""
_ANY_VALUES = None

Key: TypeAlias = tuple[Hashable, ...]
"""Everything that a layer's rules read, except names and the values in its slots."""
ShortList: TypeAlias = tuple[Hashable, ...]
Values: TypeAlias = dict[Operand, ShortList | None]
"""Of the inputs that have values. None for those that are left out."""


@dataclass(slots=True)
class Entry:
    findings: tuple[Any, ...]
    sound_records: set[Hashable]
    """By `Dialect.record_key`, the records in whose checks such a layer had no fault."""
    has_all_values: bool = False
    _folded: tuple[Fact, ...] | None = None

    def folded(self, site: Site, fold: Callable[[Site], tuple[Fact, ...]]) -> tuple[Fact, ...]:
        """The facts with their known values, which are shared too if the entry decides them."""
        if not self.has_all_values:
            return fold(site)
        if self._folded is None:
            self._folded = fold(site)
        return self._folded


class RuleCache:
    """What inference found for earlier layers, under one set of options."""

    def __init__(self) -> None:
        self._entries: dict[Key, dict[Hashable, Entry]] = {}
        """By key, and then by short lists. Most rules read none, and hold for `_ANY_VALUES`."""
        self._size = 0

    def apply(self, site: Site, apply_rules: Callable[[Site], None]) -> Entry | None:
        """Give a connected site its sizes and facts. None if no other site may share them."""
        values: Values = {}
        if (key := _key(site, values)) is None:
            apply_rules(site)
            return None
        entries, lists = self._entries.setdefault(key, {}), (*values.values(),)
        if entry := entries.get(lists) or entries.get(_ANY_VALUES):
            site.sizes, site.facts, site.provisional, site.domain, site.conditions = entry.findings
        else:
            self._count_one()
            apply_rules(site)
            read = [values[operand] for operand in values if operand.value_was_read]
            if site.diagnostics or site.skips_checks or None in read:  # A diagnostic has names.
                return None
            findings = site.sizes, site.facts, site.provisional, site.domain, site.conditions
            entry = Entry(findings, set())
            if not read:
                entries[_ANY_VALUES] = entry
        if lists not in entries:
            self._count_one()
            has_all_values = bool(site.inputs) and None not in lists
            entries[lists] = Entry(entry.findings, entry.sound_records, has_all_values)
        return entries[lists]

    def _count_one(self) -> None:
        self._size += 1
        if self._size > _MOST:
            self._entries, self._size = {}, 0


def _key(site: Site, values: Values) -> Key | None:
    """None if the rules may read more than a key holds. Fills in the values in the slots."""
    node = site.node
    if node.layer.runs_subgraphs or not node.layer.is_built_in():
        return None
    claim, data = node.claim and site.claim_holds, node.data and node.data.info
    parts: list[Hashable] = [node.layer, node.declared, claim, data, site.domain]
    for operand in site.operands.values():
        if operand is not None:
            fact = operand.fact
            if has_values := fact.value is not None or fact.corners is not None:
                values[operand] = _short_list(fact)
            parts += operand.slot, fact.info, fact.typed, has_values
    for slot, operand in site.feeds.items():
        fact, listed = operand.fact, _short_list(operand.fact)
        if listed is None and not (fact.value is None and fact.corners is None):
            return None
        parts += slot, fact.info, fact.typed, listed
    return tuple(parts)


def _short_list(fact: Fact) -> ShortList | None:
    value, info = fact.value, fact.info
    if info.dtype not in INDICES or not isinstance(value, np.ndarray) or value.size > _MOST_ENTRIES:
        return None
    return (*value.ravel().tolist(),) if info.scale == 1 and fact.corners is None else None
