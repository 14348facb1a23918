"""Models repeat one descriptor on the same input infos many times. Its rules need run only once."""

from collections.abc import Callable, Hashable

from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.tensors.sizes import Size

_MOST = 4096
"""Past this many cases all are forgotten, so that endless edits hold no more memory."""


class Precedents:
    """What the rules found in earlier cases, all under the same options."""

    def __init__(self) -> None:
        self._rulings: dict[Hashable, tuple[list[list[Size] | None], tuple[Fact, ...], bool]] = {}

    def decide(self, site: Site, apply_rules: Callable[[Site], None]) -> None:
        """Give a connected site its sizes and facts."""
        case = _case(site)
        if case and (ruling := self._rulings.get(case)):
            site.sizes, site.facts, site.provisional = ruling
            return
        apply_rules(site)
        # Messages hold names, and a case leaves values out.
        if case and not site.diagnostics and not any(x.value_was_read for x in site.inputs):
            if len(self._rulings) >= _MOST:
                self._rulings.clear()
            self._rulings[case] = site.sizes, site.facts, site.provisional


def _case(site: Site) -> Hashable:
    """All that rules read, but for names and values. None if that cannot be told."""
    node = site.node
    if node.layer.runs_subgraphs or not node.layer.is_built_in():
        return None
    case = [
        node.layer,
        node.declared,
        node.claim and site.claim_holds,
        node.data and node.data.info,
    ]
    for slot, operand in site.operands.items():
        if operand is not None:
            case += slot, operand.fact.info, operand.fact.typed
    return tuple(case)
