"""The graph: its scene, the marks on its cards, search and focus."""

from collections.abc import Iterable, Mapping
from enum import IntFlag, auto

from armviz.analysis.causes.cause import blocked_layers
from armviz.analysis.conditions.evaluating import NamedSizes, failing_layer
from armviz.core.collector import collector_paused
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import sizes_of
from armviz.view.colours import FAMILY_COLOURS
from armviz.view.graph.cards import Card
from armviz.view.graph.scene import Scene
from armviz.view.graph.search import search
from armviz.widgets.panes.problems import ProblemsPane
from armviz.widgets.session import Pane, Session, action
from armviz.widgets.surface import packed


class Mark(IntFlag):
    """One byte a card. The browser names the bits in this order."""

    ERROR = auto()
    WARNING = auto()
    BLOCKED = auto()
    CAUSE = auto()
    MATCH = auto()


class GraphPane(Pane):
    def __init__(self, session: Session, problems: ProblemsPane) -> None:
        super().__init__(session)
        self._problems = problems
        self.scene = Scene(Network())
        self.shape_chains = False
        self.focus: str | None = None
        self.matches: list[str] = []
        self.query = ""
        self._laid_out: object = None
        self._version = 0
        self.sizes: NamedSizes = {}
        self._marked: tuple[Network, set[str]] | None = None

    def refresh(self) -> None:
        session, network = self.session, self.session.network
        if self.focus is not None and (self.focus not in network or not self._shows_selection()):
            self.focus = session.selected
        if self._marked is None or self._marked[0] is not network:
            self._marked = network, blocked_layers(network)
            self.sizes = sizes_of(network)
            self.matches = search(network, self.query)
        # Formulas take more room than numbers, so new names get a new layout.
        key = network.wiring, self.shape_chains, self.focus, [*self.sizes]
        if key != self._laid_out:
            with collector_paused():
                self.scene = Scene(network, shape_chains=self.shape_chains, focus=self.focus)
            self._laid_out = key
            self.resync()
        else:
            self._patch(self.scene.follow(network))
        errors = [found.layer for found in session.shown_diagnostics if found.is_error]
        self._show_marks([*errors, *self._failing(self.sizes)], self._marked[1])

    def preview(self, sizes: NamedSizes) -> None:
        """Show the shapes and broken conditions of other named sizes, until the next refresh."""
        self._patch(self.scene.preview(sizes))
        at_any_size = self.session.network.unsized().diagnostics()
        lasting = [found.layer for found in at_any_size if found.is_error]
        self._show_marks([*lasting, *self._failing(sizes)], ())

    def _failing(self, sizes: NamedSizes) -> list[str]:
        broken = (each for each in self.session.report.conditions if each.holds(sizes) is False)
        return [failing_layer(self.session.network, each, sizes) for each in broken]

    def _patch(self, cards: Mapping[int, Card]) -> None:
        if cards:
            self._version += 1
            self.session.surface.show(patch=packed(version=self._version, cards=cards))

    def forget(self) -> None:
        self._laid_out = None

    def _shows_selection(self) -> bool:
        return self.scene.card_of(self.session.selected or "") is not None

    def _show_marks(self, faulty: Iterable[str], blocked: Iterable[str]) -> None:
        session, scene, cause = self.session, self.scene, self._problems.cause
        flags = bytearray(len(scene.cards))

        def mark(names: Iterable[str], flag: Mark) -> None:
            bit = flag.value
            for card in map(scene.card_of, names):
                if card is not None:
                    flags[card] |= bit

        mark(faulty, Mark.ERROR)
        mark((f.layer for f in session.shown_diagnostics if not f.is_error), Mark.WARNING)
        mark(blocked, Mark.BLOCKED)
        mark(cause.path if cause else (), Mark.CAUSE)
        mark(self.matches, Mark.MATCH)
        marks = {
            "flags": bytes(flags),
            "card": scene.card_of(session.selected or ""),
            "layer": session.selected,
            "reveals": session.reveals,
        }
        session.surface.show(marks=marks)

    @action
    def resync(self) -> None:
        """Send the whole scene. A view asks for it when it has missed a patch."""
        self._version += 1
        scene = packed(version=self._version, colours=FAMILY_COLOURS, **self.scene.as_data())
        self.session.surface.show(scene=scene, patch=None)

    @action
    def select(self, layer: str) -> None:
        self.session.select(self.session.network[layer].name)

    @action
    def search(self, query: str) -> None:
        if query != self.query:
            self.query, self.matches = query, search(self.session.network, query)
            if self.matches:
                self.session.select(self.matches[0])

    @action
    def step_match(self, query: str, by: int) -> None:
        self.search(query)  # Enter can overtake the last keystroke.
        if matches := self.matches:
            selected = self.session.selected
            position = matches.index(selected) + by if selected in matches else 0
            self.session.select(matches[position % len(matches)])

    @action
    def show_shape_chains(self, on: bool) -> None:
        self.shape_chains = on
        self.session.reveals += 1

    @action
    def set_focus(self, on: bool) -> None:
        self.focus = self.session.selected if on else None
        self.session.reveals += 1
