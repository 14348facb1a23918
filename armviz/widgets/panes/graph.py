"""The graph: its scene, the groups that are open, the marks on its cards, search and focus."""

from collections.abc import Iterable, Mapping
from enum import IntFlag, auto

from armviz.analysis.conditions.evaluating import NamedSizes, failing_layer
from armviz.core.collector import collector_paused
from armviz.core.errors import UsageError
from armviz.core.execution.paths import LayerPath
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import sizes_of
from armviz.view.colours import FAMILY_COLOURS
from armviz.view.graph.cards import Card
from armviz.view.graph.groups.group import Group
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.scene import Scene, check_size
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
    ODD = auto()


class GraphPane(Pane):
    def __init__(self, session: Session, problems: ProblemsPane) -> None:
        super().__init__(session)
        self._problems = problems
        self.grouped, self.shape_chains = True, False
        self.focus: LayerPath | None = None
        self.matches: list[LayerPath] = []
        self.query = ""
        self.sizes: NamedSizes = {}
        self._opened: frozenset[str] = frozenset()
        self._opened_for_match: frozenset[str] = frozenset()
        """These close again for the next match, or typing would open half the model."""
        self._anchor: str | None = None
        self._outlined: object = None
        self._arranged = self._opened
        self._version = self._reveals = 0
        self._marked: tuple[Network, dict[LayerPath, set[str]]] | None = None

    def refresh(self) -> None:
        session, network = self.session, self.session.network
        if self.focus is not None and not self._keeps_focus(self.focus):
            self.focus = session.path or None
        if self._marked is None or self._marked[0] is not network:
            self._marked = network, {}
            self.sizes = sizes_of(network)
            self.matches = search(network, self.query)
        # Formulas take more room than numbers, so new names get a new layout.
        options = self.grouped, self.shape_chains, self.focus, [*self.sizes]
        with collector_paused():
            if options != self._outlined or not session.outline.suits(network):
                self._start_scene()
                self._outlined = options
            else:
                self._update_scene()
        errors = [found.path for found in session.diagnostics if found.is_error]
        self._show_marks(
            [*errors, *self._failing(self.sizes)], session.scene.blocked_cards(self._marked[1])
        )

    def _keeps_focus(self, focus: LayerPath) -> bool:
        return (
            self.session.has(focus) and self.session.outline.card_of(self.session.path) is not None
        )

    def _start_scene(self) -> None:
        session = self.session
        was_in_view = all(map(session.scene.is_open, session.outline.way_to(session.path)))
        check_size(session.network)
        outline = Outline(
            session.network, grouped=self.grouped, shape_chains=self.shape_chains, focus=self.focus
        )
        session.group = session.group and outline.by_key.get(session.group.key)
        self._reveal(outline, again=was_in_view and self._outlined is not None)
        session.scene = Scene(session.network, outline, self._opened)
        self._send_scene()

    def _update_scene(self) -> None:
        scene = self.session.scene
        changed = scene.follow(self.session.network)
        self._reveal(scene.outline)
        if self._opened == self._arranged:
            self._patch(changed)
        else:
            scene.arrange(self._opened)
            self._send_scene()

    def _reveal(self, outline: Outline, *, again: bool = False) -> None:
        """Open the way to the selection, if it is new."""
        session = self.session
        if again or self._reveals != session.reveals:
            way = session.group.way[:-1] if session.group else outline.way_to(session.path)
            closed = {group.key for group in way[1:]} - self._opened
            is_match = session.path in self.matches
            self._opened_for_match = frozenset(closed if is_match else ())
            self._opened, self._reveals = self._opened | closed, session.reveals

    def _send_scene(self) -> None:
        self._arranged = self._opened
        self.resync()
        self._anchor = None

    def preview(self, sizes: NamedSizes) -> None:
        """Show the shapes and broken conditions of other named sizes, until the next refresh."""
        self._patch(self.session.scene.preview(sizes))
        lasting = [found.path for found in self.session.network.unsized().errors()]
        self._show_marks([*lasting, *self._failing(sizes)], ())

    def _failing(self, sizes: NamedSizes) -> list[LayerPath]:
        broken = (each for each in self.session.report.conditions if each.holds(sizes) is False)
        return [(failing_layer(self.session.network, each, sizes),) for each in broken]

    def _patch(self, cards: Mapping[int, Card]) -> None:
        if cards:
            self._version += 1
            self.session.surface.show(patch=packed(version=self._version, cards=cards))

    def forget(self) -> None:
        self._outlined = None

    def _show_marks(self, faulty: Iterable[LayerPath], blocked: Iterable[int]) -> None:
        session, scene, cause = self.session, self.session.scene, self._problems.cause
        warned = (found.path for found in session.diagnostics if not found.is_error)
        flags = bytearray(len(scene.cards))
        for flag, cards in (
            (Mark.ERROR, map(scene.card_of, faulty)),
            (Mark.WARNING, map(scene.card_of, warned)),
            (Mark.BLOCKED, blocked),
            (Mark.CAUSE, map(scene.card_of, cause.paths if cause else ())),
            (Mark.MATCH, map(scene.card_of, self.matches)),
            (Mark.ODD, scene.odd_cards()),
        ):
            for card in {*cards} - {None}:
                flags[card or 0] |= flag
        group = session.group
        marks = {
            "flags": bytes(flags),
            "card": scene.card_of_group(group) if group else scene.card_of(session.path),
            "layer": "" if group else session.selected,
            "reveals": session.reveals,
        }
        session.surface.show(marks=marks)

    @action
    def resync(self) -> None:
        """Send the whole scene. A view asks for it when it has missed a patch."""
        self._version += 1
        data = {"colours": FAMILY_COLOURS, "anchor": self._anchor, **self.session.scene.as_data()}
        self.session.surface.show(scene=packed(version=self._version, **data), patch=None)

    @action
    def select(self, layer: str) -> None:
        self.session.select((*self.session.within, self.session.here[layer].name))

    @action
    def select_group(self, key: str) -> None:
        self.session.select_group(self._group(key))

    @action
    def open_group(self, key: str, on: bool) -> None:
        only = {each.key for each in self._group(key).opens_with}
        self._anchor, self._opened_for_match = key, frozenset()
        self._opened = self._opened | {key} | only if on else self._opened - {key}

    @action
    def close_groups(self) -> None:
        self._opened = frozenset()

    def _group(self, key: str) -> Group:
        if key not in (groups := self.session.outline.by_key):
            raise UsageError("An edit has changed that group.")
        return groups[key]

    @action
    def search(self, query: str) -> None:
        if query != self.query:
            self.query, self.matches = query, search(self.session.network, query)
            if self.matches:
                self._go_to_match(0)

    @action
    def step_match(self, query: str, by: int) -> None:
        self.search(query)  # Enter can overtake the last keystroke.
        if matches := self.matches:
            path = self.session.path
            self._go_to_match((matches.index(path) + by) % len(matches) if path in matches else 0)

    def _go_to_match(self, position: int) -> None:
        self._opened -= self._opened_for_match
        self.session.select(self.matches[position])

    @action
    def show_groups(self, on: bool) -> None:
        self.grouped = on

    @action
    def show_shape_chains(self, on: bool) -> None:
        self.shape_chains = on
        self.session.reveals += 1

    @action
    def set_focus(self, on: bool) -> None:
        self.focus = self.session.path if on and self.session.selected else None
        self.session.select(self.session.path)
