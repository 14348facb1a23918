"""How far apart the values of two layers are."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from armviz.analysis.compare.results import Row
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import decode
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.tensor import Tensor
from armviz.core.text import counted

Outputs = list[Tensor]

_GAP = 7
"""Values are of another order of magnitude if they are this many powers of two from all others."""


class Difference(NamedTuple):
    """How far some real values are from those of a reference."""

    largest: float
    rms: float
    range: float
    """Of the reference's finite values; their size, if they are all the same."""
    signal: float
    """The root mean square of the reference."""

    @classmethod
    def between(cls, reference: Array, other: Array, least_range: float = 0.0) -> "Difference":
        """A NaN or infinity counts as equal to its like, and as infinitely far from all else."""
        finite = wanted = _as_floats(reference)
        with np.errstate(all="ignore"):
            errors = np.abs(wanted - other)
        if not np.isfinite(errors).all():
            finite = wanted[np.isfinite(wanted)]
            same = (wanted == other) | (np.isnan(wanted) & np.isnan(other))
            errors = np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))
        if reference.dtype.kind == other.dtype.kind == "i":  # float64 rounds those past 2**53.
            errors = np.maximum(errors, reference != other)
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        spread = max(high - low or abs(high), least_range)
        return cls(float(errors.max(initial=0)), _rms(errors), spread, _rms(finite))

    @property
    def relative(self) -> float:
        return self.largest / self.range if self.range else np.inf if self.largest else 0.0


def differences(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> list[Difference]:
    """One for each pair of tensors, or for each order of magnitude in one that has several."""
    return [
        found
        for x, y in zip(ours, theirs, strict=True)
        for found in _by_magnitude(decode(x.array, x.info).ravel(), decode(y.array, y.info).ravel())
    ]


def _by_magnitude(reference: Array, other: Array) -> Iterator[Difference]:
    """A mask of -1e9 would otherwise stretch the range, and hide any error in the other values.

    All below 1 count as one order: such values are often what is left when larger ones cancel.
    """
    low, high = float(reference.min(initial=0)), float(reference.max(initial=0))
    if not high - low < 2 ** (_GAP - 1):  # Also if there is a NaN.
        sizes = np.nan_to_num(np.abs(_as_floats(reference)), copy=False, posinf=0).clip(min=1)
        exponents = np.frexp(sizes)[1]
        present = np.flatnonzero(np.bincount(exponents))
        if (starts := present[1:][np.diff(present) >= _GAP]).size:
            orders = np.digitize(exponents, starts)
            for part in (orders == order for order in range(starts.size + 1)):
                yield Difference.between(reference[part], other[part], float(sizes[part].max()))
            return
    yield Difference.between(reference, other)


def _as_floats(values: Array) -> Array:
    return values.astype(np.result_type(np.float32, values.dtype), copy=False)


def _rms(values: Array) -> float:
    return float(np.sqrt(np.square(values, dtype=np.float64).sum() / max(values.size, 1)))


def row_of(
    name: str,
    other: str,
    ours: Outputs | str,
    theirs: Outputs | str,
    diverges: Callable[[Outputs, Outputs], bool],
    notes: list[str],
) -> Row:
    """Each side is a layer's outputs, or the reason that it has none."""
    if isinstance(ours, str) or isinstance(theirs, str):
        reason = ours if isinstance(ours, str) else str(theirs)
        one_has_values = type(ours) is not type(theirs)
        note = "; ".join([f"no value: {reason}", *notes])
        return Row(name, other, None, None, note, one_has_values, "" if one_has_values else reason)
    if mismatch := next(_mismatches(ours, theirs), None):
        return Row(name, other, None, None, "; ".join([mismatch, *notes]), diverges=True)
    found = differences(ours, theirs)
    largest = max((each.largest for each in found), default=0.0)
    if notes and not largest and not any(map(_has_numbers, ours)):
        reason = f"{name} has changed, but this data gives it no numbers to compare."
        return Row(name, other, None, None, "; ".join(["no numbers", *notes]), obstacle=reason)
    relative = max((each.relative for each in found), default=0.0)
    return Row(
        name, other, largest, relative, "; ".join(notes), bool(largest) and diverges(ours, theirs)
    )


def _mismatches(ours: Outputs, theirs: Outputs) -> Iterator[str]:
    if len(ours) != len(theirs):
        yield f"{counted(len(ours), 'output')} against {len(theirs)}"
    for x, y in zip(ours, theirs, strict=False):
        if x.array.shape != y.array.shape:
            yield f"{format_shape(x.array.shape)} against {format_shape(y.array.shape)}"


def _has_numbers(tensor: Tensor) -> bool:
    return not np.isnan(decode(tensor.array, tensor.info)).all()
