"""Proposals for what Arm NN refuses or miscomputes.

The model is right as it is, so each must keep its results. One that matched Arm NN's wrong answer
would only hide the finding.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from armviz.analysis.armnn import Rule
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.edits import Fix
from armviz.core.ir.network import Network
from armviz.rewrites.repairs.fields import set_fields
from armviz.rewrites.repairs.insertions import rearranged

_REWRITES: dict[str | None, Callable[[Network, Diagnostic], Iterable[Fix]]] = {
    Rule.EQUAL_RANKS: rearranged,
    Rule.RANK: rearranged,
}


def restated(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Fields that say the same in a way that Arm NN reads."""
    for changes in diagnostic.suggest:
        fix = set_fields(network, network.site(diagnostic.layer), changes)
        yield replace(fix, changes_results=False)


def rewritten(network: Network, diagnostic: Diagnostic) -> Iterable[Fix]:
    """Other layers with the same results."""
    rewrite = _REWRITES.get(diagnostic.rule)
    return rewrite(network, diagnostic) if rewrite else ()
