"""How far apart two tensors' real values are, with small values apart from large ones."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from armviz.analysis.compare.results import Deviation
from armviz.core.tensors.dtypes import Array

_FAR_OCTAVES, _GAP_OCTAVES = 5, 7
_MOST_SAMPLED = 2**13


class Difference(NamedTuple):
    """How far some real values are from those of a reference."""

    largest: float
    rms: float
    signal: float
    """The root mean square of the reference's finite values."""
    low: float
    high: float
    least_range: float = 0.0

    @classmethod
    @np.errstate(all="ignore")
    def between(cls, reference: Array, other: Array, least_range: float = 0.0) -> "Difference":
        """A NaN or infinity counts as equal to its like, and as infinitely far from all else."""
        if not reference.size:
            return SAME
        finite = wanted = as_floats(reference)
        errors = wanted - other
        largest = max(float(errors.max()), -float(errors.min()))
        if not math.isfinite(largest):
            finite = wanted[np.isfinite(wanted)]
            same = (wanted == other) | (np.isnan(wanted) & np.isnan(other))
            errors = np.where(same, 0, np.where(np.isnan(errors), np.inf, np.abs(errors)))
            largest = float(errors.max())
        if not largest and reference.dtype.kind == other.dtype.kind == "i":
            errors = as_floats(reference != other)  # float64 rounds those past 2**53.
            largest = float(errors.max())
        if not largest:
            return SAME
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        return cls(largest, rms(errors), rms(finite), low, high, least_range)

    @property
    def relative(self) -> float:
        """The largest error as a share of the range; of the size, if all values are the same."""
        spread = max(self.high - self.low or abs(self.high), self.least_range)
        return self.largest / spread if spread else math.inf if self.largest else 0.0

    @property
    def snr(self) -> float:
        if not self.rms:
            return math.inf
        ratio = self.signal / self.rms
        return 20 * math.log10(ratio) if ratio > 0 else -math.inf


SAME = Difference(0.0, 0.0, 0.0, 0.0, 0.0)


class Measurement(NamedTuple):
    """The difference of a whole tensor, and of each part that holds values of one magnitude."""

    whole: Difference
    parts: Sequence[Difference] = (SAME,)
    cuts: Sequence[float] = ()
    """The magnitudes that divide the parts."""


def measure(reference: Array, other: Array) -> Measurement:
    if reference is other:
        return Measurement(SAME)
    whole = Difference.between(reference, other)
    cuts = list(_cuts(reference, max(whole.high, -whole.low)))
    if not cuts:
        return Measurement(whole, [whole])
    sizes = np.nan_to_num(np.abs(as_floats(reference)), copy=False, posinf=0)
    parts = []
    for low, high in zip([-1, *cuts], [*cuts, math.inf], strict=True):
        inside = (sizes > low) & (sizes <= high)
        values = reference[inside]
        least_range = max(float(sizes.max(where=inside, initial=0)), 1)
        parts.append(Difference.between(values, other[inside], least_range))
    return Measurement(whole, parts, cuts)


def _cuts(reference: Array, peak: float) -> Iterator[float]:
    """The magnitudes below which lie values of their own kind, such as scores beside boxes.

    Any tensor has a few small values, where large ones cancel, and those are no more exact than
    the large ones. But they thin out towards zero, while values of another kind crowd there or
    lie beyond a wide gap. All up to 1 count as one magnitude.
    """
    if peak < 2**_FAR_OCTAVES:
        return
    sample = np.abs(as_floats(reference.flat[:: reference.size // _MOST_SAMPLED | 1]))
    sample = np.append(sample[np.isfinite(sample)], peak)
    counts = np.bincount(np.ceil(np.log2(sample[sample > 0].clip(min=1))).astype(int)).tolist()
    below, has_zeros = 0, bool((sample == 0).any())
    for octave, count in enumerate(counts):
        below += count
        if 2.0 ** (octave + _FAR_OCTAVES) > peak:
            return
        above = counts[octave + 1 :]
        is_crowd = below > 1 and below > above[0] + above[1] and above[0] <= count / 2
        if is_crowd or ((below or has_zeros) and not any(above[: _GAP_OCTAVES - 1])):
            yield 2.0**octave
            below, has_zeros = 0, False


def deviation(measurements: Sequence[Measurement], step: float | None = None) -> Deviation:
    """The worst figures of several tensors, and of their parts."""
    parts = [part for each in measurements for part in each.parts] or [SAME]
    largest = max(part.largest for part in parts)
    return Deviation(
        max_error=largest,
        rms_error=max((each.whole.rms for each in measurements), default=0.0),
        relative_error=max(part.relative for part in parts),
        snr=min(part.snr for part in parts),
        step=step or None,
    )


def as_floats(values: Array) -> Array:
    return values.astype(np.result_type(np.float32, values.dtype), copy=False)


def rms(values: Array) -> float:
    flat = values.ravel("K")
    total = float(np.vdot(flat, flat))
    if not 1e-30 < total < math.inf:  # The squares are out of float32's range.
        total = float(np.square(flat, dtype=np.float64).sum())
    return math.sqrt(total / max(flat.size, 1))
