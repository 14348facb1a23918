"""Colouring the graph by a number for each layer, with that number's table."""

import math
from collections.abc import Callable

from armviz.analysis.comparison import compare, compare_with_runtime
from armviz.core.errors import ArmvizError
from armviz.core.execution import Progress, Run
from armviz.core.network import Network
from armviz.formats.sources import bytes_of
from armviz.graph import Graph
from armviz.view.colours import SEQUENTIAL, shade
from armviz.view.measures import MEASURES, Measured, errors_of
from armviz.widgets.graph_pane import GraphPane
from armviz.widgets.session import Pane, Session, action
from armviz.widgets.surface import packed


class OverlayPane(Pane):
    def __init__(self, session: Session, graph_pane: GraphPane, other: Graph | None) -> None:
        super().__init__(session)
        self._graph_pane = graph_pane
        self.measures = dict(MEASURES)
        self.measures["Change since opened"] = lambda run: errors_of(
            compare(run.network, session.opened_as)
        )
        if (source := session.graph.source) is not None and session.graph.dialect != "ArmNN":
            self.measures["Error against the runtime"] = lambda run: errors_of(
                compare_with_runtime(run.network, bytes_of(source))
            )
        self.chosen: str | None = None
        if other is not None:
            self.chosen, session.tab = "Difference", "table"
            self.measures[self.chosen] = lambda run: errors_of(
                compare(run.network, other.snapshot())
            )
        self._shown: tuple[object, ...] = ()

    def refresh(self) -> None:
        session, name = self.session, self.chosen
        network = session.network
        if self._shown == (key := (name, network, self._graph_pane.scene)):
            return
        self._shown = key
        if name is None:
            session.worker.cancel("overlay")
            session.surface.show(overlay=None)
            return

        def measure(progress: Progress) -> Callable[[], None]:
            try:
                measured = self.measures[name](Run(network, progress=progress, improvise=True))
            except ArmvizError as error:
                measured = Measured({}, str, remark=str(error))
            return lambda: self._show(name, network, measured)

        session.worker.submit("overlay", measure)

    def _show(self, name: str, network: Network, measured: Measured) -> None:
        values = {layer: v for layer, v in measured.values.items() if layer in network}
        top = max((value for value in values.values() if math.isfinite(value)), default=0)
        scene = self._graph_pane.scene
        rows = [
            {
                "layer": layer,
                "kind": network[layer].layer.title,
                "card": None if scene.is_tucked(layer) else scene.card_of(layer),
                "value": value if math.isfinite(value) else 1e308,
                "text": measured.word(value),
                # A square root, so that one huge layer does not leave all the others pale.
                "colour": shade(math.sqrt(value / (top or 1)) if math.isfinite(value) else 1),
            }
            for layer, value in values.items()
        ]
        overlay = {
            "name": name,
            "rows": rows,
            "ends": [measured.word(0), measured.word(top)],
            "colours": SEQUENTIAL,
            "remark": measured.remark,
            "first": measured.first,
        }
        self.session.surface.show(overlay=packed(**overlay))

    @action
    def colour_by(self, name: str | None) -> None:
        self.chosen = name if name in self.measures else None
        if self.chosen or self.session.tab == "table":
            self.session.tab = "table" if self.chosen else "values"
