"""A layer's place in a graph: its name, its sources and what is declared of its outputs."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

import numpy as np

from armviz.core.errors import UsageError
from armviz.core.immutable import immutable
from armviz.core.layer.base import Layer
from armviz.core.layer.record import Record
from armviz.core.layer.traits import Slot
from armviz.core.tensors.shapes import Shape
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import counted, suggestion

Source = TypeVar("Source")

MAX_SLOTS = 10_000


@dataclass(frozen=True, slots=True)
class Handle:
    """One output of a layer."""

    layer: str
    index: int = 0

    def __str__(self) -> str:
        return f"{self.layer}:{self.index}" if self.index else self.layer


@immutable()
class Origin:
    """Where in its file a layer came from."""

    operator: str
    index: int
    subgraph: int = 0
    tensors: tuple[str, ...] = ()
    """The file's names for the layer's outputs, in their order. Empty for one that it lacks."""
    subgraph_count: int = 1
    """How many subgraphs a .tflite file has, used or not."""
    scope: tuple[str, ...] = ()
    """The modules or function calls around the operator, where the file states them."""
    field_tensors: tuple[tuple[str, str], ...] = ()
    """The fields that the file gives as constant tensors, each with that tensor's data type."""
    has_options: bool = True
    """False if a .tflite operator leaves out its table of options."""
    open_axes: tuple[int, ...] | None = ()
    """The first output's axes whose sizes the file leaves open. None if it states no shape."""

    def is_of(self, other: "Origin | None") -> bool:
        """Whether both come from one operator, which a reader has split into several layers."""
        return other is not None and (self.operator, self.index) == (other.operator, other.index)


class FileClaim:
    """Marks declared shapes as read from a file, so that they give way when the graph is edited.

    A claim holds while its premises, the layer's descriptor and input shapes, are as inference
    first found them. A `Network` sees to it that this happens before any edit.
    """

    __slots__ = ("_premises",)

    def __init__(self) -> None:
        self._premises: Any = None

    @property
    def is_bound(self) -> bool:
        return self._premises is not None

    @property
    def descriptor(self) -> Layer | None:
        """The layer as the file has it, which is the first premise."""
        return self._premises[0] if self._premises else None

    def holds(self, premises: object) -> bool:
        """Whether these are the file's premises. The first call binds the claim to its own."""
        if self._premises is None:
            self._premises = premises
        return bool(premises == self._premises)


@immutable(eq=False)
class Node:
    name: str
    layer: Layer
    inputs: Mapping[str, Handle | None] = field(default_factory=dict)
    """By slot. A slot named after a field feeds that field."""
    declared: tuple[TensorInfo | None, ...] = ()
    claim: FileClaim | None = None
    """None if the declared shapes are the user's, and so pinned."""
    data: Tensor | None = None
    """A Constant's tensor, or the sample data of an Input."""
    origin: Origin | None = None
    made_up: bool = False
    """The data is weights that armviz invented, which it may make again in another shape."""
    record: Record | None = None
    made_for: Layer | None = None
    """For a model's Input: how it was read or last resized, which the later layers expect."""

    @property
    def operator(self) -> str:
        """The file's name for it. Empty if an edit added it, or made it another operator."""
        claimed = self.claim.descriptor if self.claim else None
        original = self.record.layer if self.record else claimed
        is_another = original is not None and original.title != self.layer.title
        return self.origin.operator if self.origin and not is_another else ""

    def sources(self) -> Iterator[Handle]:
        return filter(None, self.inputs.values())

    def wiring(self) -> dict[str, Handle]:
        """The slots that are connected."""
        return {slot: source for slot, source in self.inputs.items() if source}

    def same_as(self, other: "Node") -> bool:
        """Whether the descriptors are equal, and all else is the very same."""
        others = (name for name in Node.__match_args__ if name != "layer")
        shared = all(getattr(self, name) is getattr(other, name) for name in others)
        return shared and self.layer == other.layer

    def output(self, index: int = 0) -> Handle:
        """The handle of an output, if the layer has it."""
        if not 0 <= index < self.layer.output_count():
            raise UsageError(f"{self.name} has no output {index}.")
        return Handle(self.name, index)

    def declaration(self, index: int) -> TensorInfo | None:
        return self.declared[index] if index < len(self.declared) else None

    def holding(self, data: Tensor) -> "Node":
        """With other data, of which nothing is declared."""
        return replace(self, data=data, declared=(), claim=None)

    def pinned_shapes(self) -> dict[int, Shape]:
        """By output, the shapes that the user declared. Unlike a file's, no edit releases them."""
        declared = () if self.claim else self.declared
        return {n: info.shape for n, info in enumerate(declared) if info and info.shape is not None}

    def declared_types(self) -> dict[int, TensorInfo]:
        return {n: info for n, info in enumerate(self.without_shapes().declared) if info}

    def without_shapes(self) -> "Node":
        """With only the types of its outputs declared. No shape is left for a file to claim."""
        types = tuple(info and info.with_shape(None) for info in self.declared)
        return replace(self, declared=types, claim=None)

    def slots(self) -> tuple[Slot, ...]:
        """The layer's slots, with a `many` slot spelled out as far as it is used."""
        slots = self.layer.slots
        if not (slots and slots[-1].many):
            return slots
        *fixed, many = slots
        used = [n for name in self.inputs if (n := _position(many, name)) is not None]
        count = max(used, default=-1 if many.optional else 0) + 1
        return (*fixed, *_spelled_out(many, count))


@lru_cache(maxsize=256)
def _spelled_out(many: Slot, count: int) -> list[Slot]:
    return [Slot(f"{many.name}{n}", data=many.data) for n in range(count)]


@lru_cache(maxsize=1024)
def _position(many: Slot, name: str) -> int | None:
    number = name.removeprefix(many.name)
    if number != name and number.isdecimal() and number == str(int(number[:9])):
        return int(number) if int(number) < MAX_SLOTS else None
    return None


@cache
def _slot_names(layer_class: type[Layer]) -> tuple[list[str], Slot | None]:
    """Those of the slots that take one input, and the slot that takes many, if there is one."""
    slots = layer_class.slots
    return [x.name for x in slots if not x.many], next((x for x in slots[-1:] if x.many), None)


def slot_name(layer: Layer, slot: str | int) -> str:
    """The name of a slot that is given by name or position. Raises if there is no such slot."""
    fixed, many = _slot_names(cast(type, type(layer)))
    if isinstance(slot, (int, np.integer)):
        if 0 <= slot < len(fixed):
            return fixed[slot]
        if many and len(fixed) <= slot < MAX_SLOTS:
            return f"{many.name}{slot - len(fixed)}"
        most = counted(MAX_SLOTS if many else len(fixed), "input")
        raise UsageError(f"{layer.kind} takes at most {most}, so it has no slot {slot}.")
    if slot in fixed or slot in layer.fields() or slot in layer.extra_feeds:
        return slot
    if many and _position(many, slot) is not None:
        return slot
    known = [*fixed, f"{many.name}0"] if many else fixed
    raise UsageError(f"{layer.kind} has no input slot {slot!r}. {suggestion(str(slot), known)}")


def by_slot(
    layer: Layer, positional: Iterable[Source | None], named: Mapping[str, Source | None]
) -> dict[str, Source]:
    """Inputs given by position and by name, under their slots' names. None leaves a slot free."""
    fixed, _ = _slot_names(cast(type, type(layer)))
    inputs: dict[str, Source] = {}
    for position, source in enumerate(positional):
        name = fixed[position] if position < len(fixed) else slot_name(layer, position)
        if source is not None:
            inputs[name] = source
    for name, source in named.items():
        if slot_name(layer, name) in inputs:
            raise UsageError(f"{layer.kind}'s slot {name!r} is given twice.")
        if source is not None:
            inputs[name] = source
    return inputs
