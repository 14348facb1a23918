"""A traced element as lit cells and lines of arithmetic, on the panels that show its layer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from armviz.analysis.tracing import Working, margins, provenance, reached, working
from armviz.analysis.tracing.coding import StoredElement
from armviz.analysis.tracing.masks import unravelled
from armviz.core.errors import RunError
from armviz.core.execution.run import Run
from armviz.core.inference.site import Site
from armviz.core.reading import Index
from armviz.core.tensors.dtypes import Array
from armviz.core.text import counted
from armviz.view.colours import SOURCE_TINTS
from armviz.view.tensors.panels import Panel
from armviz.view.wording import number

Place = tuple[int, float, float]

PLAIN, PADDING, FIRST_SOURCE = 0, 1, 2
_MOST_FOR_KINDS = 300_000
"""Finding where each element came from moves the whole tensor again; above this it is not shown."""


@dataclass
class Highlight:
    lit: Array | None = None
    reads: list[tuple[int, float, float, str]] = field(default_factory=list)
    """Each cell that is read, with its weight. A window's padding lies off the grid."""
    point: Place | None = None
    cursor: Place | None = None


@dataclass
class CellTrace:
    lines: list[str]
    highlights: dict[str, Highlight]
    """By the caption of each panel."""
    elsewhere: dict[str, Index] = field(default_factory=dict)
    """By caption, a traced element of each panel whose plane shows none."""


def trace_cell(
    run: Run, name: str | None, panels: Sequence[Panel], panel: Panel, index: Index
) -> CellTrace:
    """What an output cell of the layer comes from, or what an input cell reaches.

    With no layer, as for a group, it is only read.
    """
    slot = panel.subject.slot
    if (
        name
        and slot is None
        and panel.subject.handle.layer == name
        and run.network.site(name).inputs
    ):
        traced = _backward(working(run, panel.subject.handle, index), panels)
    elif name is None or slot is None or not any(p.subject.slot is None for p in panels):
        traced = CellTrace([_reading(panel, index)], {})
    else:
        masks = reached(run, name, slot, index)
        count = counted(sum(int(np.count_nonzero(mask)) for mask in masks), "output element")
        traced = CellTrace([f"{_reading(panel, index)} reaches {count}"], {})
        for each in panels:
            if each.subject.slot is None and each.subject.handle.layer == name:
                _light(traced, each, masks[each.subject.handle.index])
    pointed_at = traced.highlights.setdefault(panel.subject.caption, Highlight())
    pointed_at.cursor = panel.view.cell_of(index)
    return traced


def _backward(found: Working, panels: Sequence[Panel]) -> CellTrace:
    traced = CellTrace([found.text, *found.steps], {})
    inputs = [(panel, slot) for panel in panels if (slot := panel.subject.slot)]
    for panel, slot in inputs:
        highlight, view = _light(traced, panel, found.masks[slot]), panel.view
        for read in found.reads:
            if read.slot == slot and (cell := view.cell_of(read.index)):
                weight = "" if read.weight is None else f"×{number(read.weight, 2)}"
                highlight.reads.append((*cell, "" if panel.is_picture else weight))
        if found.point is not None and slot == next(iter(found.masks)):
            highlight.point = view.cell_of(found.point)
    return traced


def _light(traced: CellTrace, panel: Panel, mask: Array) -> Highlight:
    lit, caption = panel.view.lit(mask), panel.subject.caption
    if not lit.any() and mask.any():
        first = unravelled(int(mask.argmax()), mask.shape)
        if panel.view.turned_to(first).index != panel.view.index:
            traced.elsewhere[caption] = first
    return traced.highlights.setdefault(caption, Highlight(lit))


def _reading(panel: Panel, index: Index) -> str:
    name = f"{panel.subject.caption}[{','.join(map(str, index))}]"
    element = StoredElement(name, *panel.tensor, index)
    text = f"{name} = {number(element.real.item(), 6)}"
    return f"{text} (stored {element.value})" if element.info.is_quantized else text


def cell_kinds(run: Run, panel: Panel) -> Array | None:
    """For each cell of an output: PLAIN, PADDING, or FIRST_SOURCE + the input that it came from."""
    handle = panel.subject.handle
    if panel.subject.slot is not None or panel.tensor.array.size > _MOST_FOR_KINDS:
        return None
    sources = provenance(run, handle)
    if sources is None:
        return None
    in_view = panel.view.take(sources)[..., 0]
    several = len(run.network.site(handle.layer).data_inputs) > 1
    kinds = np.where(in_view < 0, PADDING, FIRST_SOURCE + in_view % 240 if several else PLAIN)
    return kinds.astype(np.uint8)


def assumed_padding(run: Run, name: str, panel: Panel) -> list[int]:
    """Top, bottom, left and right: the padding that a window assumes around its first input."""
    site, view = run.network.site(name), panel.view
    is_first = bool(site.inputs) and panel.subject.slot == site.inputs[0].slot
    by_axis: dict[int, tuple[int, int]] = {}
    with suppress(RunError):  # The input is worth showing though the layer cannot run.
        by_axis = margins(run, name) if is_first else {}
    sides = []
    planes = ((view.row_axis, view.rows, view.height), (view.column_axis, view.columns, view.width))
    for axis, span, size in planes:
        before, after = (0, 0) if axis is None or span.step > 1 else by_axis.get(axis, (0, 0))
        sides += [min(before, size) * (span.start == 0), min(after, size) * (span.stop == size)]
    return sides


def source_tint(site: Site, slot: str | None) -> str | None:
    """The colour that marks an input's part of the output, in a layer that joins several."""
    slots = [x.slot for x in site.data_inputs]
    if len(slots) < 2 or slot not in slots or not site.layer.moves_data():
        return None
    return SOURCE_TINTS[slots.index(slot) % len(SOURCE_TINTS)]
