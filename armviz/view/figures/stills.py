"""A tensor, a layer, or what an explorer shows, as one picture."""

from collections.abc import Sequence
from io import BytesIO

from matplotlib.figure import Figure
from PIL import Image

from armviz.analysis.conditions.looking import SampleRun
from armviz.analysis.explain.axes import axis_labels
from armviz.analysis.tracing.masks import checked_index
from armviz.core.execution.run import Run
from armviz.core.ir.names import short_name, with_short_names
from armviz.core.layer.node import Handle
from armviz.core.reading import Index
from armviz.core.tensors.tensor import Tensor
from armviz.core.text import listing, shorten
from armviz.view import wording
from armviz.view.figures.columns import Column
from armviz.view.figures.framing import layer_panels, tensor_panel, tiled_panels
from armviz.view.figures.graph import draw_graph
from armviz.view.figures.sheet import Sheet
from armviz.view.figures.style import RULE, rendered
from armviz.view.tensors.highlights import (
    PADDING,
    CellTrace,
    assumed_padding,
    cell_kinds,
    source_tint,
    trace_cell,
)
from armviz.view.tensors.panels import Missing, Panel
from armviz.view.tensors.subjects import shown_at_first, subjects_of

_MOST_LAYERS_BESIDE, _MOST_ERRORS, _MOST_NAMED = 16, 3, 4


def draw_tensor(tensor: Tensor, labels: Sequence[str] | None, stored: bool) -> Figure:
    return Sheet([Column(tensor_panel(tensor, labels, stored))]).figure


def draw_layer(run: Run, handle: Handle, index: Sequence[int] | None, stored: bool) -> Figure:
    is_blocked = bool(_errors_before(run, handle.layer))  # Then the figure shows the fault.
    position = (
        None if index is None or is_blocked else checked_index(index, run[handle].shape, handle)
    )
    panels = layer_panels(run, handle, position, stored)
    traces = [] if position is None else [traced_in(run, handle, panels, position)]
    sheet = layer_sheet(run, handle.layer, panels, traces)
    for traced in traces:
        sheet.show(traced)
    return sheet.figure


def still_picture(run: Run, selected: str | None) -> bytes:
    """A PNG of the selected layer and the graph's errors, beside the graph if that is small."""
    network, figures = run.network, []
    if selected is None or len(network) <= _MOST_LAYERS_BESIDE:
        figures.append(draw_graph(network))
    if selected is not None:
        subjects = shown_at_first(network, selected, subjects_of(network, selected))
        panels = tiled_panels(run, selected, subjects, stored=False)
        errors = [with_short_names(network, d).message for d in network.errors()]
        figures.append(layer_sheet(run, selected, panels, errors=errors).figure)
    images = [Image.open(BytesIO(rendered(figure, "png"))) for figure in figures]
    size = sum(image.width + 1 for image in images) + 1, max(image.height for image in images) + 2
    page, left = Image.new("RGB", size, RULE), 1
    for image in images:
        page.paste("white", (left, 1, left + image.width, page.height - 1))
        page.paste(image, (left, 1))
        left += image.width + 1
    page.save(buffer := BytesIO(), "png")
    return buffer.getvalue()


def traced_in(
    run: Run, handle: Handle, panels: Sequence[Panel | Missing], index: Index
) -> CellTrace:
    shown = [panel for panel in panels if isinstance(panel, Panel)]
    output = next(panel for panel in shown if panel.subject.handle == handle)
    return trace_cell(run, handle.layer, shown, output, index)


def layer_sheet(
    run: Run,
    name: str,
    panels: Sequence[Panel | Missing],
    traces: Sequence[CellTrace] = (),
    errors: Sequence[str] | None = None,
) -> Sheet:
    site = run.network.site(name)
    columns = [_column(run, name, panel) for panel in panels]
    phrases = wording.summary(site.layer, axis_labels(run.network, Handle(name)))
    detail = "   ".join(filter(None, [site.layer.title, *phrases, wording.band(site.layer)]))
    errors = _errors_before(run, name) if errors is None else errors
    shown = {panel.subject for panel in panels}
    left_out = [s.caption for s in subjects_of(run.network, name) if s not in shown]
    keys = {
        "Dashed: padding.": any(map(_shows_padding, columns)),
        "●: the sample point.": any(h.point for t in traces for h in t.highlights.values()),
        f"Not shown: {listing(left_out, most=_MOST_NAMED)}.": bool(left_out),
    }
    footnote = " ".join(key for key, applies in keys.items() if applies)
    return Sheet(
        columns,
        short_name(run.network, name),
        shorten(detail, 90),
        traces=traces,
        errors=errors[:_MOST_ERRORS],
        footnotes=[*filter(None, [footnote, run.caveat if isinstance(run, SampleRun) else ""])],
    )


def _column(run: Run, name: str, panel: Panel | Missing) -> Column:
    site, subject = run.network.site(name), panel.subject
    tint = source_tint(site, subject.slot)
    source = [x.slot for x in site.data_inputs].index(subject.slot or "") if tint else None
    if isinstance(panel, Missing):
        reason = "No values, because of a fault." if _errors_before(run, name) else panel.reason
        return Column(Missing(subject, panel.info, reason))
    margin, kinds = assumed_padding(run, name, panel), cell_kinds(run, panel)
    return Column(panel, margin, kinds, source, tint)


def _errors_before(run: Run, name: str) -> list[str]:
    """The layer's own errors, then those that keep its inputs from having values."""
    network = run.network
    names = reversed(network.in_order(network.ancestors(name)))
    return [
        with_short_names(network, e).message for name in names for e in network.site(name).errors
    ]


def _shows_padding(column: Column) -> bool:
    return any(column.margin) or (column.kinds is not None and PADDING in column.kinds)
