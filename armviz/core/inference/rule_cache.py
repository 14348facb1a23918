"""Models repeat one descriptor on the same input infos many times. Its rules need run only once."""

from collections.abc import Callable, Hashable
from typing import Any

from armviz.core.inference.site import Site

_MOST = 4096
"""The cache is emptied at this size, so that a long run of edits does not grow it."""


class RuleCache:
    """What the rules found for earlier layers, under one set of options."""

    def __init__(self) -> None:
        self._results: dict[Hashable, tuple[Any, ...]] = {}

    def apply(self, site: Site, apply_rules: Callable[[Site], None]) -> None:
        """Give a connected site its sizes and facts."""
        key = _key(site)
        if key and (result := self._results.get(key)):
            site.sizes, site.facts, site.provisional, site.domain, site.conditions = result
            return
        apply_rules(site)
        # A diagnostic names its layer, and the key omits input values, so neither can be reused.
        is_own = site.diagnostics or site.skips_checks
        if key and not is_own and not any(x.value_was_read for x in site.inputs):
            if len(self._results) >= _MOST:
                self._results.clear()
            found = site.sizes, site.facts, site.provisional, site.domain, site.conditions
            self._results[key] = found


def _key(site: Site) -> Hashable:
    """Everything that the rules read, except names and values. None if they may read more."""
    node = site.node
    if node.layer.runs_subgraphs or not node.layer.is_built_in():
        return None
    key = [
        node.layer,
        node.declared,
        node.claim and site.claim_holds,
        node.data and node.data.info,
        site.domain,
    ]
    for slot, operand in site.operands.items():
        if operand is not None:
            key += slot, operand.fact.info, operand.fact.typed
    return tuple(key)
