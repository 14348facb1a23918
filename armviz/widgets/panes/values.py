"""The Values tab: the tensors around the selected layer, and the tracing of their cells."""

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from armviz.analysis.conditions.looking import SampleRun
from armviz.analysis.tracing import trace
from armviz.core.errors import ArmvizError, RunError
from armviz.core.execution.paths import LayerPath
from armviz.core.execution.run import Progress, Run
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.reading import Index
from armviz.core.tensors.sizes import Size
from armviz.core.text import counted
from armviz.view.graph.groups.group import Group
from armviz.view.tensors.highlights import CellTrace, Highlight, trace_cell
from armviz.view.tensors.panels import Choices, Missing, Panel, make_panels, on_one_scale, turned
from armviz.view.tensors.slices import Role, Zoom
from armviz.view.tensors.subjects import (
    Subject,
    result_among,
    shown_at_first,
    subjects_between,
    subjects_of,
)
from armviz.widgets.panes.panel_data import panel_data
from armviz.widgets.session import Pane, Session, local_action
from armviz.widgets.viewpoint import Viewpoint

_QUICK_LAYERS, _QUICK_WORK = 24, 250_000
"""Values that take less than this go out with the edit; others follow it."""
_FIELD = "receptive field"


@dataclass(frozen=True)
class _Shown:
    run: Run
    selection: tuple[LayerPath, str | Group]
    subjects: list[Subject]
    """All of the layer's, shown or not."""
    made: Sequence[Panel | Missing]

    @property
    def layer(self) -> str | None:
        """None for a group."""
        return owner if isinstance(owner := self.selection[1], str) else None

    @property
    def panels(self) -> list[Panel]:
        return [panel for panel in self.made if isinstance(panel, Panel)]

    def data(self, choices: Choices) -> list[dict[str, Any]]:
        return [panel_data(self.run, self.layer, panel, choices) for panel in self.made]

    def panel(self, caption: str) -> Panel | None:
        return next((panel for panel in self.panels if panel.subject.caption == caption), None)


class ValuesPane(Pane):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._choices = Choices()
        self._wanted: tuple[Viewpoint, str | Group] | None = None
        self._shown: _Shown | None = None
        self._sampled: Network | None = None
        self._serial = 0
        self._pinned: tuple[str, Index] | None = None
        self._pinned_trace: CellTrace | None = None

    def refresh(self) -> None:
        session = self.session
        if session.selected is None or session.tab != "values":
            self._wanted = None
            session.worker.cancel("values")
        elif self._wanted != (wanted := (session.viewpoint, session.group or session.selected)):
            if self._shown and self._shown.selection != (session.within, wanted[1]):
                self._forget_layer()
            self._wanted = wanted
            self._update()

    def _forget_layer(self) -> None:
        """Channels stay as chosen, for browsing feature maps; all else belongs to one layer."""
        choices, self._pinned = self._choices, None
        choices.zoom, choices.planes, choices.shown = {}, {}, {}
        choices.roles = {
            key: role
            for key, role in choices.roles.items()
            if key[0].isalpha() and role in (Role.All, Role.One)
        }
        choices.index = {key: at for key, at in choices.index.items() if key[0].isalpha()}

    def _update(self) -> None:
        if self._wanted is None:
            return
        session, (viewpoint, owner) = self.session, self._wanted
        network, name = viewpoint.network, None if isinstance(owner, Group) else owner
        choices, pinned = deepcopy(self._choices), self._pinned
        if isinstance(owner, Group):
            subjects = subjects_between(network, *session.scene.tallies.boundary(owner))
        else:
            subjects = subjects_of(network, owner)
        usual = {subject.caption for subject in shown_at_first(network, name, subjects)}
        chosen = [s for s in subjects if choices.shown.get(s.caption, s.caption in usual)]
        field = _field_subjects(network, name) if name and self._pinned_output(chosen) else []

        def without_values(reason: str) -> _Shown:
            missing = [Missing(s, network.info(s.handle), reason) for s in chosen]
            return _Shown(Run(network), (viewpoint.within, owner), subjects, missing)

        def job(progress: Progress | None) -> Callable[[], None]:
            try:
                run = viewpoint.run(progress)
                made, own = make_panels(run, field, choices), make_panels(run, chosen, choices)
                made += on_one_scale(own, network[name].layer) if name else own
                shown = _Shown(run.unwatched(), (viewpoint.within, owner), subjects, made)
            except RunError as error:
                shown = without_values(str(error))
            data, traced = shown.data(choices), _pinned_trace(shown, pinned)

            def show() -> None:
                self._sampled = network
                self._show(shown, data, traced)

            return show

        # Sample sizes take a second inference, which the worker makes after each edit.
        run = (
            SampleRun(network)
            if network is self._sampled and not viewpoint.within
            else Run(network, use_samples=True)
        )
        if not (field or viewpoint.within) and _is_quick(run, chosen):
            session.worker.cancel("values")
            job(None)()
            return
        if self._shown is None or self._shown.selection != (viewpoint.within, owner):
            shown = without_values("Computing…")
            self._show(shown, shown.data(choices), None)
        session.surface.show(pending="Computing…")
        session.worker.submit("values", job, self._show_progress)

    def _show_progress(self, done: int, total: int) -> None:
        self.session.surface.show(pending=f"Computing layer {done + 1} of {total}…")

    def _pinned_output(self, subjects: Sequence[Subject]) -> Subject | None:
        caption = self._pinned and self._pinned[0]
        return next((s for s in subjects if s.caption == caption and not s.slot), None)

    def _played(self, shown: _Shown) -> str | None:
        """The output that Play walks: the one with the pinned cell, or else the layer's result."""
        outputs = [
            p.subject for p in shown.panels if not p.subject.slot and p.subject.caption != _FIELD
        ]
        if not outputs:
            return None
        return (self._pinned_output(outputs) or result_among(shown.run.network, outputs)).caption

    def _show(self, shown: _Shown, data: list[dict[str, Any]], traced: CellTrace | None) -> None:
        self._shown, self._pinned_trace = shown, traced
        self._serial += 1
        quantized = any(panel.tensor.info.is_quantized for panel in shown.panels)
        stored = self._choices.stored if quantized else None
        values = {
            "layer": shown.layer or "",
            "panels": data,
            "tensors": [
                {"caption": s.caption, "name": s.name, "is_output": not s.slot}
                for s in shown.subjects
            ],
            "played": self._played(shown),
            "stored": stored,
            "serial": self._serial,
        }
        with self.session.surface.hold_sync():
            self.session.surface.show(values=values, pending=None)
            self._show_trace(traced)

    def _show_trace(self, traced: CellTrace | None) -> None:
        trace = traced and {
            "serial": self._serial,
            "lines": traced.lines,
            "highlights": {
                caption: vars(each) | {"lit": None if each.lit is None else each.lit.tobytes()}
                for caption, each in traced.highlights.items()
            },
        }
        self.session.surface.show(trace=trace)

    def _element(self, caption: str, cell: Sequence[int] | None) -> tuple[Panel, Index] | None:
        panel = self._shown and self._shown.panel(caption)
        index = panel.view.index_at((cell[0], cell[1], cell[2])) if panel and cell else None
        return (panel, index) if panel and index is not None else None

    @local_action
    def point_at(self, caption: str, cell: Sequence[int] | None) -> None:
        element, shown = self._element(caption, cell), self._shown
        is_pinned = element and self._pinned == (caption, element[1])
        if element is None or shown is None or is_pinned:
            self._show_trace(self._pinned_trace)
            return
        panel, index = element
        traced = _traced(shown, panel, index)
        with self.session.surface.hold_sync():
            # A pinned trace keeps its planes.
            if traced.elsewhere and self._pinned is None:
                traced = _traced(self._turn(shown, traced.elsewhere), panel, index)
            self._show_trace(traced)

    def _turn(self, shown: _Shown, elements: dict[str, Index]) -> _Shown:
        self._choices.planes |= elements
        layer = shown.run.network[shown.layer or ""].layer
        shown = replace(shown, made=turned(shown.made, elements, layer))
        self._show(shown, shown.data(self._choices), None)
        return shown

    @local_action
    def pin_cell(self, caption: str, cell: Sequence[int] | None) -> None:
        element = self._element(caption, cell)
        pinned = (caption, element[1]) if element and caption != _FIELD else None
        self._pinned = None if pinned == self._pinned else pinned
        self._update()

    @local_action
    def set_role(self, label: str, rank: int, role: str) -> None:
        self._choices.roles.pop((label, rank), None)  # The latest choice is applied last.
        self._choices.roles[label, rank] = Role(role)
        self._update()

    @local_action
    def set_index(self, label: str, rank: int, index: int) -> None:
        self._choices.index[label, rank] = index
        self._choices.planes.clear()
        self._update()

    @local_action
    def show_tensor(self, caption: str, on: bool) -> None:
        self._choices.shown[caption] = on
        if self._pinned and self._pinned[0] == caption:
            self._pinned = None
        self._update()

    @local_action
    def zoom_tensor(self, caption: str, level: int, centre: Sequence[float]) -> None:
        if panel := self._shown and self._shown.panel(caption):
            deepest = max(max(panel.view.height, panel.view.width) // 3, 1).bit_length() - 1
            self._choices.zoom[caption] = Zoom(min(max(level, 0), deepest), (centre[0], centre[1]))
            self._update()

    @local_action
    def show_stored(self, on: bool) -> None:
        self._choices.stored = on
        self._update()


def _field_subjects(network: Network, name: str) -> list[Subject]:
    """A pinned output cell brings in the graph's input, unless the layer reads that itself."""
    inputs = [n for n in network.ancestors(name) if isinstance(network[n].layer, Input)]
    if not inputs:
        return []
    largest = max(network.in_order(inputs), key=lambda n: network.info(Handle(n)).size or 0)
    if largest == name or largest in network.producers(name):
        return []
    return [Subject(_FIELD, Handle(largest), name=short_name(network, largest, 31))]


def _is_quick(run: Run, subjects: list[Subject]) -> bool:
    sites = run.network.sites
    names = {subject.handle.layer for subject in subjects}
    pending = run.pending(names)
    if len(pending) > _QUICK_LAYERS:
        return False
    if any(sites[name].errors for name in pending):  # What comes after a fault costs nothing.
        blocked = run.network.descendants(*(name for name in pending if sites[name].errors))
        pending = [name for name in pending if name not in blocked]
    return sum(_work(sites[name]) for name in pending) < _QUICK_WORK


def _work(site: Site) -> float:
    sizes = [info.size for info in (*site.outputs, *(x.fact.info for x in site.inputs))]
    is_opaque = site.layer.runs_subgraphs or not site.layer.is_built_in()
    if site.provisional or None in sizes or is_opaque:
        return math.inf
    return sum(filter(None, sizes)) + (Size(site.layer.macs(site)).value or 0) / 16


def _pinned_trace(shown: _Shown, pinned: tuple[str, Index] | None) -> CellTrace | None:
    panel = pinned and shown.panel(pinned[0])
    if not pinned or not panel:
        return None
    index, shape = pinned[1], panel.tensor.array.shape
    if len(index) != len(shape) or any(at >= size for at, size in zip(index, shape, strict=True)):
        return None
    return _traced(shown, panel, index, with_field=True)


def _traced(shown: _Shown, panel: Panel, index: Index, *, with_field: bool = False) -> CellTrace:
    """The field is what the cell depends on: in the graph's input, or in a group's inputs."""
    is_in_group = shown.layer is None and not panel.subject.slot
    fields = [
        p for p in shown.panels if p.subject.caption == _FIELD or (is_in_group and p.subject.slot)
    ]
    fields = fields if with_field else []
    try:
        traced = trace_cell(shown.run, shown.layer, shown.panels, panel, index)
        found = trace(shown.run, panel.subject.handle, index) if fields else None
    except ArmvizError as error:
        return CellTrace([str(error)], {})
    for field in fields:
        assert found is not None
        mask, name = found[field.subject.handle], field.subject.name
        traced.highlights[field.subject.caption] = Highlight(field.view.lit(mask))
        count = counted(int(mask.sum()), "element")
        traced.lines.append(f"It depends on {'' if found.exact else 'at most '}{count} of {name}.")
    return traced
