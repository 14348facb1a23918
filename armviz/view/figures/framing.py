"""Which part of each tensor a figure shows. Unlike the explorer, it has no slider for the rest."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from armviz.analysis.tracing import working
from armviz.core.errors import UsageError
from armviz.core.execution import Run
from armviz.core.node import Handle
from armviz.core.shapes import format_shape
from armviz.core.tensor import Tensor
from armviz.view.panels import (
    Choices,
    Missing,
    Panel,
    Subject,
    make_panels,
    on_one_scale,
    subjects_of,
)
from armviz.view.slices import Index, Role, Slice, Zoom, default_roles, looks_like_picture

_TILES_ALONE, _TILES_IN_A_LAYER = 32, 9
_MOST_INPUTS, _MOST_ELEMENTS, _LARGE = 4, 300_000, 600


def tensor_panel(tensor: Tensor, labels: Sequence[str] | None, stored: bool) -> Panel | Missing:
    shape, subject = tensor.array.shape, Subject("", Handle(""))
    numbered = [str(axis) for axis in range(len(shape))]
    given = numbered if labels is None else labels
    names = [str(label) for label in given] if isinstance(given, Iterable) else None
    if names is None or len(names) != len(shape) or not all(names):
        raise UsageError(f"labels needs a name for each axis of {format_shape(shape)}: {labels!r}.")
    if not tensor.array.size:
        return Missing(subject, tensor.info, "It has no elements.")
    guide = names if {"H", "W"} <= set(names) else numbered
    if labels is None and len(shape) == 4 and shape[1] == shape[2] != shape[3]:
        guide = list("NHWC") if tensor.array.size > _LARGE else guide  # square feature maps
    roles = default_roles(shape, guide, pictures=looks_like_picture(shape, guide))
    view = Slice(shape, roles, [0] * len(shape), Zoom())
    return _tiled(Panel(subject, tensor, names, view, stored), _TILES_ALONE)


def layer_panels(
    run: Run, handle: Handle, index: Index | None, stored: bool
) -> list[Panel | Missing]:
    """With an index, the planes that hold that element and what it reads; else the first few."""
    site = run.network.site(handle.layer)
    found = None if index is None or not site.inputs else working(run, handle, index)
    panels = []
    for panel in make_panels(run, _subjects(run, handle), Choices(stored=stored)):
        if isinstance(panel, Panel):
            slot = panel.subject.slot
            mask = found.masks.get(slot) if found and slot else None
            if index is None:
                panel = _tiled(panel, _TILES_IN_A_LAYER)
            elif panel.subject.handle == handle:
                panel = _turned_to(panel, index)
            elif mask is not None:
                panel = _turned_to(panel, np.unravel_index(mask.argmax(), mask.shape))
        panels.append(panel)
    return on_one_scale(panels, site.layer)


def _subjects(run: Run, handle: Handle) -> list[Subject]:
    """The explorer's, with room for one more input, and always the output that is asked for."""
    subjects = subjects_of(run.network, handle.layer)
    inputs, outputs = [s for s in subjects if s.slot], [s for s in subjects if not s.slot]
    data = run.network.site(handle.layer).data_inputs[:_MOST_INPUTS]
    if len(data) > len(inputs):
        inputs = [Subject(x.slot, x.source, x.slot) for x in data if x.source]
    if handle.index >= len(outputs) > 0:
        outputs[-1] = Subject(f"output {handle.index}", handle)
    return inputs + outputs


def _tiled(panel: Panel, most: int) -> Panel:
    """A tile for each of the first few planes, where the explorer would show one at a time."""
    view = panel.view
    shape, roles = list(view.shape), list(view.roles)
    room = min(most, max(_MOST_ELEMENTS // (view.height * view.width), 4)) // view.tile_count
    for axis in reversed(range(len(shape))):
        if roles[axis] is Role.One and room > 1:
            roles[axis], shape[axis] = Role.All, min(shape[axis], room)
            room //= shape[axis]
    return replace(panel, view=Slice(shape, roles, view.index, Zoom()))


def _turned_to(panel: Panel, index: Sequence[int | np.integer]) -> Panel:
    view = panel.view
    return replace(panel, view=Slice(view.shape, view.roles, [int(n) for n in index], Zoom()))


def axis_name(label: str) -> str:
    return f"axis {label}" if label.isdigit() else label


def left_out(panel: Panel) -> list[str]:
    """`C = 5 (size 16)`: a phrase for each axis that is shown only in part."""
    view, phrases = panel.view, []
    for axis, size in enumerate(panel.tensor.array.shape):
        is_one = view.roles[axis] is Role.One
        if (1 if is_one else view.shape[axis]) < size:
            part = view.index[axis] if is_one else f"0–{view.shape[axis] - 1}"
            phrases.append(f"{axis_name(panel.labels[axis])} = {part} (size {size})")
    return phrases
