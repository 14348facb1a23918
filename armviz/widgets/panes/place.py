"""Where the selection stands: the groups around it, and the round of each loop among those."""

from contextlib import suppress
from functools import partial
from typing import Any

from armviz.core.errors import ArmvizError, UsageError
from armviz.core.execution.paths import LayerPath, network_in
from armviz.core.execution.run import Progress
from armviz.core.ir.names import short_name
from armviz.view.graph.group_details import group_link
from armviz.widgets.form.parsing import parse_number
from armviz.widgets.kernel_loop import Callback
from armviz.widgets.session import Pane, Session, action
from armviz.widgets.viewpoint import Viewpoint

_NAME_WIDTH = 28
_REPEATED = "body", "condition"
"""The fields of a loop."""


class PlacePane(Pane):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._counted: Viewpoint | None = None
        self._counts: dict[LayerPath, int] = {}

    def refresh(self) -> None:
        session, loops = self.session, self._loops()
        if not loops:
            self._counted = None
            session.worker.cancel("rounds")
        elif self._counted != (viewpoint := session.viewpoint):
            self._counted = viewpoint
            session.worker.submit("rounds", partial(self._count, viewpoint, loops))
        around = session.group.way[:-1] if session.group else session.outline.way_to(session.path)
        place = {
            "groups": [group_link(session.network, group) for group in around[1:]],
            "loops": [*map(self._round, loops)],
        }
        session.surface.show(place=place)

    def _loops(self) -> list[LayerPath]:
        within = self.session.within
        fields = range(1 + len(within) % 2, len(within), 2)  # A signature's name may come first.
        return [within[:at] for at in fields if within[at] in _REPEATED]

    def _round(self, loop: LayerPath) -> dict[str, Any]:
        name = short_name(network_in(self.session.network, loop[:-1]), loop[-1], _NAME_WIDTH)
        chosen, count = self.session.rounds.get(loop, 0), self._counts.get(loop)
        return {"loop": loop, "text": name, "round": chosen, "count": count}

    def _count(self, viewpoint: Viewpoint, loops: list[LayerPath], progress: Progress) -> Callback:
        counts = {}
        with suppress(ArmvizError):  # A loop that fails has no count, and the values say why.
            for loop in loops:
                counts[loop] = viewpoint._replace(within=loop[:-1]).run(progress).rounds(loop[-1])

        def show() -> None:
            self._counts = counts
            self.refresh()

        return show

    @action
    def choose_round(self, loop: list[str], text: str) -> None:
        if (chosen := int(parse_number(text, int))) < 0:
            raise UsageError("Rounds are counted from 0.")
        self.session.rounds = {**self.session.rounds, tuple(loop): chosen}
