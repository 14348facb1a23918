"""What is known of a tensor during inference, and how a rule reads it."""

from dataclasses import field
from typing import Any, cast

import numpy as np

from armviz.core.dims.dim import Dim, Whole
from armviz.core.dims.domain import Domain
from armviz.core.dims.inquiry import current_inquiry
from armviz.core.immutable import immutable
from armviz.core.inference.diagnostics import Clash, Code, Fault
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import Slot
from armviz.core.tensors.deferred import Held
from armviz.core.tensors.dtypes import INTEGERS, Array, DataType, describe_types
from armviz.core.tensors.shapes import MAX_RANK, Dims, format_list, format_shape, is_known
from armviz.core.tensors.sizes import AxisTerm, EntryTerm, Size
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import counted


class NotKnown(Exception):  # noqa: N818 - not an error: it ends a rule quietly
    """A rule read a rank or a type that an earlier fault, or the data, keeps unknown."""


@immutable(eq=False)
class Fact:
    """All that inference knows of one tensor."""

    info: TensorInfo
    typed: bool = True
    """False if a fault hides the type; `info.dtype` is then only a placeholder."""
    value: Held | None = None
    """The stored values, if known. An object array if some are formulas, or None.

    Rules read them through `Operand`, which records that, so that the rule cache is skipped.
    """
    certain: TensorInfo | None = None
    """Where a declaration contradicts inference upstream: what holds whichever is right."""

    domain: Domain | None = None
    """If its sizes or values hold formulas: what the layers up to here need of the names."""
    corners: Array | None = None
    """Of indices that are too many to hold: those at the ends of each long axis.

    Ranges, and sums and multiples of them, have their least and greatest values there.
    """

    likeness: Any = field(default=None, init=False, repr=False)
    """What the rule cache tells it by, once that has been worked out."""

    @property
    def array(self) -> Array | None:
        """The value. Weights that are still in their file are read for it."""
        return None if self.value is None else np.asarray(self.value)

    def with_value(self, value: Array) -> "Fact":
        return Fact(self.info, self.typed, value, self.certain, self.domain)

    def same_as(self, other: "Fact") -> bool:
        if self is other:
            return True
        if (self.info, self.typed, self.certain) != (other.info, other.typed, other.certain):
            return False
        arrays = (self.value, other.value), (self.corners, other.corners)
        return self.domain is other.domain and all(_same_array(*pair) for pair in arrays)


def _same_array(a: Held | None, b: Held | None) -> bool:
    return a is b or (a is not None and b is not None and np.array_equal(a, b))


NOTHING_KNOWN = Fact(TensorInfo(None), typed=False)


def known_dims(dims: Dims) -> tuple[Whole, ...]:
    """The sizes, if each is a number or a formula."""
    if dims is None or None in dims:
        raise NotKnown
    return cast(tuple[Whole, ...], dims)


class Operand:
    """One input, as a rule sees it. Reading what is not known raises `NotKnown`."""

    __slots__ = ("fact", "is_data", "slot", "source", "value_was_read")

    def __init__(self, slot: Slot, source: Handle | None, fact: Fact) -> None:
        self.slot, self.is_data, self.source, self.fact = slot.name, slot.data, source, fact
        self.value_was_read = False

    @property
    def name(self) -> str:
        """The producer's name, for messages. `with_short_names` shortens it there."""
        return str(self.source or self.slot)

    @property
    def info(self) -> TensorInfo:
        if not self.fact.typed:
            raise NotKnown
        return self.fact.info

    @property
    def dtype(self) -> DataType:
        if not self.fact.typed:
            raise NotKnown
        return self.fact.info.dtype

    @property
    def has_rank(self) -> bool:
        return self.fact.info.shape is not None

    @property
    def shape(self) -> tuple[int | None, ...]:
        if self.fact.info.shape is None:
            raise NotKnown
        return self.fact.info.shape

    @property
    def dims(self) -> tuple[int | Dim | None, ...]:
        """The shape, with formulas for the sizes that depend on named ones."""
        if self.fact.info.sizes is None:
            raise NotKnown
        return self.fact.info.sizes

    @property
    def known_shape(self) -> tuple[int, ...]:
        """The shape with every size known, as it always is in a workload."""
        if not is_known(self.fact.info.shape):
            raise NotKnown
        return self.fact.info.shape

    @property
    def known_dims(self) -> tuple[Whole, ...]:
        return known_dims(self.fact.info.sizes)

    @property
    def rank(self) -> int:
        if self.fact.info.shape is None:
            raise NotKnown
        return len(self.fact.info.shape)

    @property
    def sizes(self) -> list[Size]:
        return [AxisTerm(size, self.slot, axis) for axis, size in enumerate(self.dims)]

    def size_at(self, axis: int) -> Size:
        return AxisTerm(self.dims[axis], self.slot, axis)

    @property
    def value(self) -> Array | None:
        """The stored values, if constants and shapes tell all of them."""
        value = self.partial_value
        if value is None or value.dtype != object:
            return value
        if inquiry := current_inquiry():
            inquiry.read_values = True
        return None

    @property
    def partial_value(self) -> Array | None:
        """The same, or else an object array in which some are formulas, or None."""
        self.value_was_read = True
        return self.fact.array

    def entries(self) -> list[Size]:
        """The elements of a 1-D integer tensor that holds sizes or axes, known or not."""
        self.require_rank(1)
        (length,) = self.known_shape
        if length > MAX_RANK:
            text = f"{self.slot} may have at most {MAX_RANK} entries, but {self}"
            raise Fault(Code.RANK, text, clashes=[self.at(0)])
        value = self.partial_value
        known = value is not None and value.dtype.kind in "iuO" and self.fact.info.dtype in INTEGERS
        numbers = value.tolist() if known and value is not None else [None] * length
        return [EntryTerm(number, self.slot, n) for n, number in enumerate(numbers)]

    def listed_sizes(self) -> list[Size]:
        """The entries of a tensor that holds a shape."""
        sizes = self.entries()
        if any(size.is_below(0) for size in sizes):
            held = f"{self.name} holds {format_list(sizes)}"
            text = f"the sizes in {self.slot} cannot be negative, but {held}"
            raise Fault(Code.FIELD_VALUE, text, clashes=[self.at()])
        return sizes

    def require_rank(self, rank: int, meaning: str = "") -> list[Size]:
        """The sizes, if there are `rank` of them. `meaning` names the axes, as in "NHWC"."""
        if not self.has_rank:
            return [AxisTerm(None, self.slot, axis) for axis in range(rank)]
        if self.rank != rank:
            wanted = counted(rank, "axis", "axes") + (f" ({meaning})" if meaning else "")
            text = f"{self.slot} must have {wanted}, but {self}, which has {self.rank}"
            raise Fault(Code.RANK, text, clashes=[self.at()])
        return self.sizes

    def require_type(self, among: frozenset[DataType]) -> None:
        if self.fact.typed and self.dtype not in among:
            text = f"{self.slot} must be {describe_types(among)}, but {self.name} is {self.dtype}"
            raise Fault(Code.INPUT_TYPE, text, clashes=[self.at()])

    def at(self, axis: int | None = None) -> Clash:
        return Clash(self.slot, axis)

    def __str__(self) -> str:
        """`pool1 gives 1×56×56×32`."""
        return f"{self.name} gives {format_shape(self.fact.info.sizes)}"
