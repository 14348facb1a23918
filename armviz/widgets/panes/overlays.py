"""Colouring the graph by a number for each layer, with that number's table."""

import math
from collections.abc import Callable
from functools import partial

from armviz.analysis.compare.comparison import compare, compare_with_runtime
from armviz.core.errors import ArmvizError
from armviz.core.execution.run import Progress, Run
from armviz.core.ir.names import short_name
from armviz.formats.sources import bytes_of
from armviz.view.colours import SEQUENTIAL, shade
from armviz.view.graph.measures import COSTS, MEASURES, Measured, errors_of
from armviz.widgets.kernel_loop import Callback
from armviz.widgets.panes.graph import GraphPane
from armviz.widgets.session import Pane, Session, action
from armviz.widgets.surface import packed

_SINCE_OPENED, _AGAINST_RUNTIME = "Change since opened", "Error against the runtime"
_DIFFERENCE = "Difference"
_COMPUTING = Measured({}, lambda _: "", "Computing…")


class OverlayPane(Pane):
    def __init__(self, session: Session, graph_pane: GraphPane) -> None:
        super().__init__(session)
        self._graph_pane = graph_pane
        self.measures = [*MEASURES, _SINCE_OPENED]
        if session.graph.source is not None and session.graph.dialect != "ArmNN":
            self.measures.append(_AGAINST_RUNTIME)
        self.chosen: str | None = None
        if session.other is not None:
            self.measures.append(_DIFFERENCE)
            self.chosen, session.tab = _DIFFERENCE, "table"
        self._wanted: tuple[object, ...] = ()
        self._measured = _COMPUTING
        self._shown: tuple[object, ...] = ()

    def refresh(self) -> None:
        session, name = self.session, self.chosen
        if name is None:
            self._wanted = self._shown = ()
            session.worker.cancel("overlay")
            session.surface.show(overlay=None)
            return
        if self._wanted != (wanted := (name, session.network, session.other)):
            self._wanted, self._measured = wanted, _COMPUTING
            session.worker.submit("overlay", partial(self._job, self._measure(name)))
        if self._shown != (shown := (name, self._measured, self._graph_pane.scene)):
            self._shown = shown
            self._show(name, self._measured)

    def _measure(self, name: str) -> Callable[[Progress], Measured]:
        """The slow part, bound to the snapshots of now."""
        session, source = self.session, self.session.graph.source
        # `fed` may have guessed sizes. Costs must not rest on those, and a comparison names them.
        ours = session.network if name in (*COSTS, _DIFFERENCE) else session.fed
        other = session.other if name == _DIFFERENCE else session.opened_as

        def measure(progress: Progress) -> Measured:
            if name in MEASURES:
                return MEASURES[name](Run(ours, progress=progress, use_samples=True))
            if name == _AGAINST_RUNTIME:
                return errors_of(compare_with_runtime(ours, bytes_of(source), None, progress))
            assert other is not None
            return errors_of(compare(ours, other, None, progress))

        return measure

    def _job(self, measure: Callable[[Progress], Measured], progress: Progress) -> Callback:
        try:
            measured = measure(progress)
        except ArmvizError as error:
            measured = Measured({}, str, remark=str(error))

        def show() -> None:
            self._measured = measured
            self.refresh()

        return show

    def _show(self, name: str, measured: Measured) -> None:
        network = self.session.network
        values = {layer: v for layer, v in measured.values.items() if layer in network}
        top = max((value for value in values.values() if math.isfinite(value)), default=0)
        scene = self._graph_pane.scene
        rows = [
            {
                "layer": layer,
                "label": short_name(network, layer),
                "kind": network[layer].layer.title,
                "card": None if scene.is_inlined(layer) else scene.card_of(layer),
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
            "firstLabel": measured.first and short_name(network, measured.first),
            "caveats": measured.caveats,
        }
        self.session.surface.show(overlay=packed(**overlay))

    @action
    def colour_by(self, name: str | None) -> None:
        self.chosen = name if name in self.measures else None
        if self.chosen or self.session.tab == "table":
            self.session.tab = "table" if self.chosen else "values"
