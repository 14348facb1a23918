"""Fixes that are proposed for a subgraph, as edits of the network around it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import TypeAlias

from armviz.analysis.causes.derivations import passed_as
from armviz.core.execution.paths import Inside, LayerPath, network_in, place_name
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.constants import holder_of
from armviz.core.ir.edits import Edit, Fix, SetData
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network

Proposer: TypeAlias = Callable[[Network, Diagnostic], Iterable[Fix]]


def locally(proposer: Proposer) -> Proposer:
    """For a proposer that looks no further than the network which holds the faulty layer."""

    def propose(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
        prefix = diagnostic.path[:-1]
        for fix in proposer(network_in(network, prefix), diagnostic.innermost):
            yield placed(network, prefix, fix)

    return propose


def placed(network: Network, prefix: LayerPath, fix: Fix) -> Fix:
    """A constant that the subgraph is passed gets its new data where it is held."""
    if not prefix:
        return fix
    if len(fix.edits) == 1 and isinstance(edit := fix.edits[0], SetData):
        outer, passed = network_in(network, prefix[:-2]), passed_as(network, prefix, edit.layer)
        if passed and (holder := holder_of(outer, passed.source)):
            old, new = (
                short_name(network_in(network, prefix), edit.layer),
                short_name(outer, holder.name),
            )
            title = fix.title if old == new else f"{fix.title}, at its source {new}"
            moved = replace(fix, title=title, edits=(SetData(holder.name, edit.data),))
            return placed(network, prefix[:-2], moved)
    edits = tuple(Inside(prefix, each) for each in fix.edits)
    return replace(fix, title=f"{fix.title} in {place_name(network, prefix)}", edits=edits)


def edits_by_place(fix: Fix) -> list[tuple[LayerPath, Edit]]:
    return [(x.prefix, x.edit) if isinstance(x, Inside) else ((), x) for x in fix.edits]
