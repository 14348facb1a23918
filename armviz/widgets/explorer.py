"""The explorer: a surface and a form, kept in step with a graph."""

import os
import time
from collections.abc import Iterable, Mapping
from typing import Any

import ipywidgets
from IPython.display import Image, display

from armviz.core.errors import ArmvizError
from armviz.core.execution.paths import LayerPath
from armviz.graph import Graph, Place
from armviz.rewrites.made_up import follow_edit
from armviz.view.graph.scene import check_size
from armviz.widgets.form.pane import FormPane
from armviz.widgets.front_end import has_front_end
from armviz.widgets.kernel_loop import Callback
from armviz.widgets.panes.comparison import ComparisonPane
from armviz.widgets.panes.files import FilesPane
from armviz.widgets.panes.graph import GraphPane
from armviz.widgets.panes.inspector import InspectorPane
from armviz.widgets.panes.numbers import NumbersPane
from armviz.widgets.panes.overlays import OverlayPane
from armviz.widgets.panes.place import PlacePane
from armviz.widgets.panes.problems import ProblemsPane
from armviz.widgets.panes.provenance import ProvenancePane
from armviz.widgets.panes.rewriting import RewritingPane
from armviz.widgets.panes.sizes import SizesPane
from armviz.widgets.panes.toolbar import ToolbarPane
from armviz.widgets.panes.values import ValuesPane
from armviz.widgets.panes.wiring import WiringPane
from armviz.widgets.session import Pane, Session

_BURST = 0.25
"""The seconds of painting that a loop of edits in Python may cost before they are batched."""


class Explorer(ipywidgets.Box):  # type: ignore[misc]
    """The live view of a graph. Edits made here and in Python reach both."""

    def __init__(
        self,
        graph: Graph,
        select: Place | None = None,
        height: int | None = None,
        other: Graph | None = None,
        full_window: bool = False,
    ) -> None:
        check_size(graph.snapshot())
        self._session = session = Session(graph)
        self._other = other
        given = None if other is None else other.snapshot()
        self._comparison = ComparisonPane(session, given, self._refresh)
        self._acting = False
        self._painted_until = 0.0
        problems, form = ProblemsPane(session, self._refresh), FormPane(session, self._act)
        self._form, graph_pane = form, GraphPane(session, problems)
        overlays, values = OverlayPane(session), ValuesPane(session)
        self._panes = (
            self._comparison,
            problems,
            graph_pane,
            SizesPane(session, graph_pane),
            overlays,
            ToolbarPane(session, graph_pane, overlays, self._comparison),
            FilesPane(session, self._comparison),
            RewritingPane(session),
            ProvenancePane(session),
            PlacePane(session),
            InspectorPane(session),
            values,
            NumbersPane(session),
            WiringPane(session),
        )
        self._actions = {name: act for pane in self._panes for name, act in pane.actions().items()}
        if select is not None:
            session.select(graph.path_to(select))
        self._paint(pane for pane in self._panes if pane is not values)
        session.surface.show(full_window=bool(full_window))
        session.surface.add_class("armviz-surface")
        super().__init__(
            [session.surface, form.box],
            layout={} if height is None else {"height": f"{int(height)}px"},
            _dom_classes=["armviz-explorer"],
        )
        session.surface.on_msg(lambda _, message, buffers: self.handle(message, buffers))
        session.surface.observe(lambda change: self.handle(change.new), "gesture")
        graph.watch(self._on_edit)
        if other is not None:
            other.watch(self._on_edit_of_other)
        # The form's widgets and the first values would hold the graph back, so they follow it.
        session.loop.after_cell(self._follow_edit)

    @property
    def graph(self) -> Graph:
        return self._session.graph

    @property
    def selected(self) -> str | LayerPath | None:
        """The name of the selected layer, or its path if it is in a subgraph or other signature."""
        session = self._session
        return session.path if session.within else session.selected

    def select(self, layer: Place) -> None:
        *within, name = self.graph.path_to(layer)
        self.handle({"action": "select", "layer": name, "within": within})

    def undo(self) -> None:
        self.handle({"action": "undo"})

    def redo(self) -> None:
        self.handle({"action": "redo"})

    def wait(self, timeout: float | None = None) -> bool:
        """Block until values and fixes that are being worked out are shown."""
        return self._session.worker.wait(timeout)

    def handle(self, message: Mapping[str, Any], buffers: list[Any] | None = None) -> None:
        """Carry out what the browser reports: `{"action": name, **arguments}`.

        Layers are named in the network of the selection, unless `within` gives the path to another.
        """
        arguments = dict(message)
        name, box = arguments.pop("action"), arguments.pop("box", None)
        series = (name, arguments.get("name")) if arguments.pop("nonce", None) else None
        within = arguments.pop("within", None)
        if buffers:
            arguments["content"] = bytes(buffers[0])
        method: Any = self._actions[name]

        def step() -> None:
            if within is not None and tuple(within) != self._session.within:
                self._session.select((*within, ""), reveal=False)
            for key in ("layer", "before"):
                if arguments.get(key):
                    arguments[key] = self._session.now_named(arguments[key])
            try:
                method(**arguments)
            except ArmvizError as error:
                self._session.notify(str(error), box)

        (self._act if method.refreshes_all else self._session.loop.call)(step, series)

    def close(self) -> None:
        if session := getattr(self, "_session", None):
            session.worker.cancel()
            self._form.close()
            for widget in (session.surface.layout, session.surface, self.layout):
                widget.close()
        super().close()

    def _act(self, step: Callback, series: object = None) -> None:
        """Run a step that may edit the graph, then paint once. A `series` is one step to undo."""

        def acting() -> None:
            self._session.history.record(self.graph.snapshot())
            self._session.surface.show(notice=None)
            try:
                self._acting = True
                with self.graph.editing() as network:
                    step()
                    if not network.is_clone_of(self._session.network):
                        follow_edit(self._session.network, network)
            finally:
                self._acting = False
                self._refresh(series)

        self._session.loop.call(acting, series)

    def _on_edit(self) -> None:
        self._session.loop.call(self._follow_edit, series="edits")

    def _on_edit_of_other(self) -> None:
        def follow() -> None:
            assert self._other is not None
            self._comparison.follow(self._other.snapshot())
            self._follow_edit()

        self._session.loop.call(follow, series="edits of the other")

    def _follow_edit(self) -> None:
        if self._acting or self.comm is None:
            return
        start = time.monotonic()
        if self._painted_until > start + _BURST:
            self._session.history.record(self.graph.snapshot())
            self._session.loop.post(self._refresh, series="paints")
            return
        self._refresh()
        self._painted_until = max(self._painted_until, start) + 2 * (time.monotonic() - start)

    def _refresh(self, drag: object = None) -> None:
        session = self._session
        try:
            session.history.record(self.graph.snapshot(), drag)
            self._paint(self._panes)
            self._form.refresh()  # Last: its widgets send a message each; the result should lead.
        except KeyboardInterrupt:
            session.loop.post(self._paint_afresh)
            raise

    def _paint(self, panes: Iterable[Pane]) -> None:
        with self._session.surface.hold_sync():
            for pane in panes:
                self._session.loop.call(pane.refresh)  # If one fails, the others still show.

    def _paint_afresh(self) -> None:
        history = self._session.history
        history.present = history.present.clone()  # Each pane takes it for a new snapshot.
        for pane in (*self._panes, self._form):
            pane.forget()
        self._refresh()

    def __repr__(self) -> str:
        return f"<Explorer: run this cell to use it>\n{self.graph!r}"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle: dict[str, Any] = super()._repr_mimebundle_(**options)
        if os.environ.get("ARMVIZ_PICTURES"):  # For notebooks that will be read with no kernel.
            bundle["image/png"] = self._still_picture()
        elif not has_front_end():  # An output of its own, since nbconvert prefers the widget.
            display(Image(self._still_picture()))  # type: ignore[no-untyped-call]
        return bundle

    def _still_picture(self) -> bytes:
        from armviz.view.figures import still_picture

        session = self._session
        return still_picture(session.run(), None if session.within else session.selected)
