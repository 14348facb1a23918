"""The tensors around a layer, coloured and worded: what the explorer and the figures both draw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from armviz.analysis.explain.axes import axis_labels
from armviz.core.errors import BlockedError, RunError
from armviz.core.execution.run import Run
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.reading import Index
from armviz.core.tensors.dtypes import ALL_FLOATS, Array, DataType
from armviz.core.tensors.quantization import decode
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.view.colours import Scale
from armviz.view.tensors.slices import Role, Slice, Zoom, assign, default_roles, looks_like_picture
from armviz.view.tensors.subjects import Subject
from armviz.view.wording import number

_MOST_NUMBERS = 1200
_FEW_ELEMENTS = 16


@dataclass
class Choices:
    """How the user wants tensors shown. Axes go by label and rank, so like axes move together."""

    roles: dict[tuple[str, int], Role] = field(default_factory=dict)
    index: dict[tuple[str, int], int] = field(default_factory=dict)
    zoom: dict[str, Zoom] = field(default_factory=dict)
    planes: dict[str, Index] = field(default_factory=dict)
    """By caption, where tracing has turned a panel away from `index`."""
    shown: dict[str, bool] = field(default_factory=dict)
    """By caption, the tensors that the user has opened or closed."""
    stored: bool = False


@dataclass(frozen=True)
class Panel:
    subject: Subject
    tensor: Tensor
    labels: list[str]
    view: Slice
    stored: bool
    shared_scale: Scale | None = None

    @cached_property
    def values(self) -> Array:
        """What is in view, real or stored, as tile × row × column × colour."""
        info, array = self.tensor
        if self.stored and info.is_quantized:
            return self.view.take(array)
        if info.is_per_axis:  # The scales fit the whole tensor's axes, not the view's.
            return self.view.take(decode(array, info))
        return decode(self.view.take(array), info)

    @cached_property
    def scale(self) -> Scale:
        return self.shared_scale or Scale.of(self.values)

    @property
    def units(self) -> DataType | None:
        """The type of the integers that are shown, or None for real values."""
        info = self.tensor.info
        is_real = info.dtype in ALL_FLOATS or (info.is_quantized and not self.stored)
        return None if is_real else info.dtype

    @property
    def is_picture(self) -> bool:
        return self.view.colour_axis is not None

    @cached_property
    def uniform(self) -> str | None:
        """The value of all that is in view, if it has only one."""
        first = self.values.flat[0]
        return number(first.item()) if (self.values == first).all() else None

    def rgba(self) -> Array:
        values = self.values.astype(np.float64 if self.values.itemsize > 4 else np.float32)
        return self.scale.picture(values) if self.is_picture else self.scale.heat(values[..., 0])

    def numbers(self) -> list[str] | None:
        if self.is_picture or self.values.size > _MOST_NUMBERS:
            return None
        return [number(value) for value in self.values.ravel().tolist()]

    def notes(self) -> list[str]:
        view, notes = self.view, []
        if (step := max(view.rows.step, view.columns.step)) > 1:
            notes.append(f"1 in {step} shown")
        if view.tile_count > len(view.tiles):
            notes.append(f"first {len(view.tiles)} of {view.tile_count} tiles")
        info, array = self.tensor
        if array.size == view.width > _FEW_ELEMENTS:  # In scores, one looks for the winner.
            real = decode(array, info).ravel()
            top = real.max().item()
            is_top = np.isnan(real) if math.isnan(top) else real == top
            notes.append(f"max {number(top)} at {is_top.argmax()}")  # `real.argmax` would copy it.
        if self.values.size > _MOST_NUMBERS and self.uniform:
            notes.append(f"all {self.uniform} in view")
        if self.scale.clipped:
            notes.append("outliers clipped")
        if self.values.dtype.kind == "f" and np.isnan(self.values).any():
            notes.append("NaN is magenta")
        return notes


@dataclass(frozen=True)
class Missing:
    """A tensor that has nothing to show, and why."""

    subject: Subject
    info: TensorInfo
    reason: str


def on_one_scale(panels: Sequence[Panel | Missing], layer: Layer) -> list[Panel | Missing]:
    """Where a layer's output holds its inputs' values, or nearly, they keep their colours."""
    if not (layer.moves_data() or layer.keeps_values):
        return [*panels]
    data = [p for p in panels if isinstance(p, Panel) and p.subject.is_data]
    scales = {
        units: Scale.of(*(panel.values for panel in data if panel.units == units))
        for units in {panel.units for panel in data}
    }
    return [
        replace(p, shared_scale=scales[p.units])
        if isinstance(p, Panel) and p.subject.is_data
        else p
        for p in panels
    ]


def turned(
    panels: Sequence[Panel | Missing], elements: Mapping[str, Index], layer: Layer
) -> list[Panel | Missing]:
    """Some panels, by caption, turned to the plane that holds an element."""
    panels = [
        replace(p, view=p.view.turned_to(elements[p.subject.caption]))
        if isinstance(p, Panel) and p.subject.caption in elements
        else p
        for p in panels
    ]
    return on_one_scale(panels, layer)


def make_panels(run: Run, subjects: list[Subject], choices: Choices) -> list[Panel | Missing]:
    found = [_read(run, subject) for subject in subjects]
    labels = [_labels(run, s, t) for s, t in zip(subjects, found, strict=True)]
    pictures = any(
        isinstance(tensor, Tensor)
        and subject.is_data
        and looks_like_picture(tensor.array.shape, names)
        for subject, tensor, names in zip(subjects, found, labels, strict=True)
    )
    return [
        _panel(subject, tensor, names, choices, pictures) if isinstance(tensor, Tensor) else tensor
        for subject, tensor, names in zip(subjects, found, labels, strict=True)
    ]


def _read(run: Run, subject: Subject) -> Tensor | Missing:
    info = run.network.info(subject.handle)
    if subject.handle.index >= len(run.network.site(subject.handle.layer).facts):
        return Missing(subject, info, f"{subject.handle.layer} has no such output.")
    try:
        tensor = run.tensor(subject.handle)
    except BlockedError as error:
        return Missing(subject, info, _blocked_by(run.network, subject.handle.layer) or str(error))
    except RunError as error:
        return Missing(subject, info, str(error))
    return tensor if tensor.array.size else Missing(subject, tensor.info, "It has no elements.")


def _blocked_by(network: Network, name: str) -> str | None:
    """The fault itself is in the list of problems, so this only says where it is."""
    faulty = [found.layer for found in network.errors()]
    upstream = {name} if name in faulty else network.ancestors(name)
    first = next((layer for layer in faulty if layer in upstream), None)
    return first and f"No value until the fault in {short_name(network, first)} is repaired."


def _labels(run: Run, subject: Subject, tensor: Tensor | Missing) -> list[str]:
    labels = axis_labels(run.network, subject.handle)
    rank = tensor.info.rank or 0
    return labels if len(labels) == rank else [str(axis) for axis in range(rank)]


def _panel(
    subject: Subject, tensor: Tensor, labels: list[str], choices: Choices, pictures: bool
) -> Panel:
    shape = tensor.array.shape
    roles = default_roles(shape, labels, pictures=pictures and subject.is_data)
    for (label, rank), role in choices.roles.items():
        if rank == len(shape) and label in labels:
            axis = labels.index(label)
            if role is not Role.RGB or shape[axis] == 3:
                assign(roles, axis, role)
    index = [choices.index.get((label, len(shape)), 0) for label in labels]
    view = Slice(shape, roles, index, choices.zoom.get(subject.caption, Zoom()))
    if len(plane := choices.planes.get(subject.caption, ())) == len(shape):
        view = view.turned_to(plane)
    return Panel(subject, tensor, labels, view, choices.stored and tensor.info.is_quantized)
