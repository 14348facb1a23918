"""Which part of each tensor a figure shows. Unlike the explorer, it has no slider for the rest."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from armviz.analysis.tracing import working
from armviz.analysis.tracing.masks import unravelled
from armviz.core.errors import UsageError
from armviz.core.execution.run import Run
from armviz.core.layer.node import Handle
from armviz.core.reading import Index
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.tensor import Tensor
from armviz.view.tensors.panels import Choices, Missing, Panel, make_panels, on_one_scale, turned
from armviz.view.tensors.slices import Role, Slice, Zoom, default_roles, looks_like_picture
from armviz.view.tensors.subjects import Subject, subjects_of

_TILES_ALONE, _TILES_IN_A_LAYER = 32, 9
_MOST_INPUTS, _MOST_OUTPUTS = 24, 12
_MOST_ELEMENTS, _LARGE = 300_000, 600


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
    masks = working(run, handle, index).masks if index is not None and site.inputs else {}
    read = {slot: unravelled(int(m.argmax()), m.shape) for slot, m in masks.items() if m.any()}
    subjects = _fitting(subjects_of(run.network, handle.layer), handle, read)
    if index is None:
        return tiled_panels(run, handle.layer, subjects, stored)
    elements = {s.caption: read[s.slot] for s in subjects if s.slot in read}
    elements |= {s.caption: index for s in subjects if s.handle == handle}
    return turned(make_panels(run, subjects, Choices(stored=stored)), elements, site.layer)


def tiled_panels(
    run: Run, name: str, subjects: list[Subject], stored: bool
) -> list[Panel | Missing]:
    panels = make_panels(run, subjects, Choices(stored=stored))
    tiled = [_tiled(p, _TILES_IN_A_LAYER) if isinstance(p, Panel) else p for p in panels]
    return on_one_scale(tiled, run.network[name].layer)


def _fitting(subjects: list[Subject], handle: Handle, read: Container[str]) -> list[Subject]:
    """As many as a figure has room for, always with this output and the inputs that it reads."""
    inputs = sorted((s for s in subjects if s.slot), key=lambda s: s.slot not in read)
    outputs = sorted((s for s in subjects if not s.slot), key=lambda s: s.handle != handle)
    kept = {*inputs[:_MOST_INPUTS], *outputs[:_MOST_OUTPUTS]}
    return [subject for subject in subjects if subject in kept]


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
