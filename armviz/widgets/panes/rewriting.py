"""Simplifying, porting and cutting the graph, and the list of what the rules changed."""

from collections.abc import Sequence
from typing import Any

from armviz.analysis.compare.results import Comparison
from armviz.core.inference.diagnostics import Code
from armviz.core.ir.boundary import Input
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.text import counted
from armviz.graph import Graph
from armviz.rewrites.rules import Rewrite, Rewrites
from armviz.widgets.session import Pane, Session, action, local_action

_MOST_OF_A_RULE = 60


class RewritingPane(Pane):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._changes: dict[object, dict[str, Any]] = {}
        """By the wiring that they led to, so that undo and redo take the list with them."""
        self._remember(session.network, session.graph.rewrites)

    def refresh(self) -> None:
        session = self.session
        changes = self._changes.get(session.network.wiring)
        if changes is None and session.tab == "changes":
            session.tab = "values"
        session.surface.show(changes=changes)

    def _remember(self, network: Network, done: Sequence[Rewrite]) -> None:
        if not done:
            return
        rules = [
            {
                "rule": rule,
                "count": count,
                "rows": [_row(network, x) for x in done if x.rule == rule][:_MOST_OF_A_RULE],
            }
            for rule, count in Rewrites(done).by_rule.items()
        ]
        headline = f"{counted(len(done), 'rewrite')}, which left {counted(len(network), 'layer')}"
        self._changes[network.wiring] = {"headline": headline, "rules": rules}
        self.session.tab = "changes"

    @action
    def simplify(self) -> None:
        from armviz.rewrites.simplifying.simplify import simplified

        network, done = simplified(self.session.network)
        if not done:
            self.session.notify("Nothing to simplify: no rule applies to this graph.")
            return
        self.session.graph.restore(network)
        self._remember(network, done)

    @action
    def port(self) -> None:
        """The check then lists what has no exact form in Arm NN."""
        from armviz.rewrites.port import ported

        network, done = ported(self.session.network)
        self.session.graph.restore(network)
        self.session.checks_armnn = True
        self._remember(network, done)

    @action
    def cut_at(self, layer: str, is_start: bool) -> None:
        """Keep what follows a layer, or what leads up to it. A new input keeps its values."""
        from armviz.rewrites.cutting.cut import cut_out

        session = self.session
        if is_start and isinstance(session.here[layer].layer, Input):
            session.notify(f"{short_name(session.here, layer)} is an input already.")
            return
        place = (*session.within, layer) if session.within else layer
        inputs, outputs = ([place], None) if is_start else (None, [place])
        run = None if session.within else session.run()
        session.graph.restore(cut_out(session.network, inputs, outputs, run))
        session.select((layer,))

    @local_action
    def save_reproducer(self, view: str, position: int | None = None) -> None:
        """Of the problem at that place in the list, or else of the selected layer."""
        from armviz.reproducing import reproducer_of

        session, layer = self.session, self.session.selected or ""
        own = session.own_diagnostics
        faults = own if position is None else session.diagnostics[position : position + 1]
        subject: Any = next((x for x in faults if x.code is not Code.LAYER_BUG), session.path)
        if isinstance(session.comparison, Comparison) and not (faults or session.within):
            rows = (row for row in session.comparison.rows if layer in (row.layer, *row.includes))
            subject = next(rows, layer)
        content = reproducer_of(Graph.of(session.fed), subject, None).zipped()
        session.surface.send({"download": "reproducer.zip", "view": view}, [content])


def _row(network: Network, rewrite: Rewrite) -> dict[str, Any]:
    """With a layer to go to: the rewritten one, or else the first that took over its work."""
    changed = rewrite.changed if len(rewrite.path) == 1 else ()
    heirs = (name for name in changed if name in network and network[name].inputs)
    layer = rewrite.path[0] if rewrite.path[0] in network else next(heirs, None)
    return {"place": rewrite.place, "text": rewrite.text, "layer": layer}
