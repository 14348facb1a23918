"""Colouring the graph by a number for each layer, with that number's table."""

import math
from collections.abc import Callable, Mapping
from functools import partial

from armviz.analysis.conditions.looking import SampleRun
from armviz.core.errors import ArmvizError
from armviz.core.execution.run import Progress
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.view.colours import SEQUENTIAL, shade
from armviz.view.graph.groups.group import cards_of
from armviz.view.graph.measures import COSTS, ERRORS, MEASURES, Measure, Measured, errors_of
from armviz.view.graph.scene import Scene
from armviz.widgets.kernel_loop import Callback
from armviz.widgets.session import Pane, Session, action
from armviz.widgets.surface import packed

_COMPUTING = Measured({}, lambda _: "", "Computing…")


class OverlayPane(Pane):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._wanted: tuple[object, ...] = ()
        self._measured = _COMPUTING
        self._shown: tuple[object, ...] = ()

    @property
    def measures(self) -> list[str]:
        return [*(ERRORS if self.session.against else ()), *MEASURES]

    def refresh(self) -> None:
        session, name = self.session, self.session.measure
        if name not in MEASURES:
            session.worker.cancel("overlay")
        if name is None:
            self._wanted = self._shown = ()
            session.surface.show(overlay=None)
            return
        basis = session.comparison if name in ERRORS else session.other
        if self._wanted != (wanted := (name, session.network, session.against, basis)):
            self._wanted, self._measured = wanted, self._start(name)
        if self._shown != (shown := (name, self._measured, session.scene.shown)):
            self._shown = shown
            self._show(name, self._measured)

    def _start(self, name: str) -> Measured:
        """The measure as far as it is known now. The worker is given the rest."""
        session, found = self.session, self.session.comparison
        if name in MEASURES:
            # `fed` may have guessed sizes, and costs must name those that they rest on.
            network = session.network if name in COSTS else session.fed
            session.worker.submit("overlay", partial(self._job, MEASURES[name], network))
        elif isinstance(found, str):
            return Measured({}, lambda _: "", found)
        elif found is not None:
            return errors_of(found, name, session.network)
        return _COMPUTING

    def _job(self, measure: Measure, network: Network, progress: Progress) -> Callback:
        try:
            run = SampleRun(network, progress)
            measured = measure(run).at(run.guessed)
        except ArmvizError as error:
            measured = Measured({}, str, remark=str(error))

        def show() -> None:
            self._measured = measured
            self.refresh()

        return show

    def _show(self, name: str, measured: Measured) -> None:
        network = self.session.network
        values = {layer: v for layer, v in measured.values.items() if layer in network}
        on_cards = _by_card(self.session.scene, values, sum if name in COSTS else max)
        top = max(filter(math.isfinite, (*values.values(), *on_cards.values())), default=0)

        def look(value: float) -> dict[str, str]:
            # A square root, so that one huge layer does not leave all the others pale.
            share = math.sqrt(value / (top or 1)) if math.isfinite(value) else 1
            return {"text": measured.word(value), "colour": shade(share)}

        rows = [
            {
                "layer": layer,
                "label": short_name(network, layer),
                "kind": network[layer].layer.title,
                "value": value if math.isfinite(value) else 1e308,
                "others": [column.get(layer, "") for column in measured.others.values()],
                "fault": measured.faults.get(layer),
                **look(value),
            }
            for layer, value in values.items()
        ]
        overlay = {
            "name": name,
            "others": list(measured.others),
            "rows": rows,
            "cards": [(card, look(value)) for card, value in on_cards.items()],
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
        self.session.colour_by(name if name in self.measures else None)


def _by_card(
    scene: Scene, values: Mapping[str, float], total: Callable[[list[float]], float]
) -> dict[int, float]:
    """A closed group has the total of its layers. Those in subgraphs count as their holder."""
    found = {}
    for card, (within, member) in enumerate(scene.shown):
        own = [
            values[name] for name in cards_of(member) if isinstance(name, str) and name in values
        ]
        if own and not within and not scene.is_open(member):
            found[card] = total(own)
    return found
