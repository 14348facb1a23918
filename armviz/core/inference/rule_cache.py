"""Models repeat one descriptor on the same input infos many times. Its rules need run only once."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from armviz.core.inference.known_values import may_have_values
from armviz.core.inference.operand import Fact, Operand
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import INDICES
from armviz.core.tensors.tensor import TensorInfo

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
    decides_values: bool = False
    _folded: tuple[Fact, ...] | None = None

    def folded(self, site: Site, fold: Callable[[Site], tuple[Fact, ...]]) -> tuple[Fact, ...]:
        """The facts with their known values, which are shared too if the entry decides them."""
        if not self.decides_values:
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
        if entry := (own := entries.get(lists)) or entries.get(_ANY_VALUES):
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
        if own is None:
            self._count_one()
            decides = bool(site.inputs) and (None not in lists or not may_have_values(site))
            own = entries[lists] = Entry(entry.findings, entry.sound_records, decides)
        return own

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
    for slot, operand in site.operands.items():
        if operand is not None:
            kind, has_values, listed = operand.fact.likeness or _likeness(operand.fact)
            parts += slot, kind
            if has_values:
                values[operand] = listed
    for slot, operand in site.feeds.items():
        kind, has_values, listed = operand.fact.likeness or _likeness(operand.fact)
        if has_values and listed is None:
            return None
        parts += slot, kind, listed
    return tuple(parts)


def _likeness(fact: Fact) -> tuple[object, bool, ShortList | None]:
    value, info, listed = fact.value, fact.info, None
    has_values = value is not None or fact.corners is not None
    is_plain = info.dtype in INDICES and info.scale == 1 and fact.corners is None
    if is_plain and isinstance(value, np.ndarray) and value.size <= _MOST_ENTRIES:
        listed = (*value.ravel().tolist(),)
    likeness = _kind(info, fact.typed, has_values), has_values, listed
    object.__setattr__(fact, "likeness", likeness)
    return likeness


@lru_cache(maxsize=_MOST)
def _kind(info: TensorInfo, typed: bool, has_values: bool) -> object:
    """Stands for its arguments in a key, where it is far quicker to hash and compare."""
    return object()
