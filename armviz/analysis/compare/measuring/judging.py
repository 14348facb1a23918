"""Whether two layers, given the same inputs, differ by more than their precision explains."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from armviz.analysis.compare.matching.layouts import Link
from armviz.analysis.compare.measuring import noise
from armviz.analysis.compare.measuring.differences import Measurement, measure
from armviz.analysis.compare.measuring.encodings import HALF_FLOATS, Grid
from armviz.analysis.compare.measuring.noise import Results
from armviz.analysis.compare.measuring.storage import storage_fault
from armviz.analysis.compare.measuring.trials import Trial
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import PRODUCTS, Family
from armviz.core.tensors.dtypes import FLOATS, Array
from armviz.core.tensors.tensor import TensorInfo

_MOST_GAIN = 3
"""Rounding can double a value, but no more."""
_BOUNDED = (Family.Activation, Family.Normalization)
"""The families of Sigmoid and Softmax."""


@dataclass(frozen=True)
class Judge:
    is_conversion: bool
    is_requantized: bool
    """Both graphs are quantized, each with its own scales."""

    def is_exact(self, first: Trial, second: Trial, link: Link) -> bool:
        """Whether the two have the same precision, so that no rounding can part them."""
        dtypes = first.dtypes(link.ours)
        if self.is_conversion or self.is_requantized:
            return dtypes | second.dtypes(link.theirs) <= FLOATS.difference(HALF_FLOATS)
        return dtypes == second.dtypes(link.theirs)

    def differ(self, error: Measurement, encoding: TensorInfo) -> bool:
        """Whether values of one precision differ by more than reordering their sums explains."""
        share = noise.OTHER_FORMULAS if self.is_conversion else noise.REORDERED_SUMS
        return noise.differ(error, share if encoding.dtype in FLOATS else 0.0)

    def fault(self, first: Trial, second: Trial, link: Link, results: Results) -> str | None:
        """None if rounding explains the error. Otherwise what is wrong, or "" if not plain."""
        if not results.error.whole.largest:
            return None
        if self.is_exact(first, second, link):
            if not self.differ(results.error, results.encodings[0]):
                return None
            return noise.described(results) if self.is_conversion else ""
        why = _unsuited_scale(first, second, link, results) or _misscaled_constant(first, second)
        if why:
            return why
        clipped = results.within_both_ranges()
        return noise.described(clipped) if _exceeds_noise(first, second, link, clipped) else None


def _misscaled_constant(first: Trial, second: Trial) -> str:
    """A bias with a wrong scale may move the result by less than the noise."""
    ours, theirs = first.constants(), second.constants()
    for slot in (each for each in ours if each in theirs):
        x, y = first.side.real(ours[slot]), second.side.real(theirs[slot])
        gain = noise.gain_between(x, y) if x.shape == y.shape else None
        if gain and not 1 / _MOST_GAIN < gain < _MOST_GAIN:
            return f"{slot} is {gain:.3g} times as large"
    return ""


def _unsuited_scale(first: Trial, second: Trial, link: Link, results: Results) -> str:
    """Each encoding is judged by the other graph's values."""
    ours, theirs = map(Grid.of, results.encodings)
    is_bounded = any(t.unit.core.layer.family in _BOUNDED for t in (first, second))
    sides: list[tuple[Grid | None, Trial, Handle, Callable[[], Array]]] = [
        (theirs, first, link.ours, lambda: results.ours),
        (ours, second, link.theirs, lambda: second.real(link.theirs)),
    ]
    for grid, other, handle, values in sides if ours != theirs else ():
        next_layer = partial(other.through_next_layer, handle)
        if grid and (why := storage_fault(values(), grid, is_bounded, next_layer)):
            return why
    return ""


def _exceeds_noise(first: Trial, second: Trial, link: Link, results: Results) -> bool:
    ours, theirs = first.rounded(link.ours), second.rounded(link.theirs)
    # Two quantized graphs with other scales cannot be given quite the same inputs.
    if not (ours or theirs or (first.reads_quantized and second.reads_quantized)):
        if (first.dtypes(link.ours) | second.dtypes(link.theirs)).isdisjoint(HALF_FLOATS):
            return noise.differ(results.error, noise.OTHER_FORMULAS, results.rounding)
        return noise.exceeds_noise(results, noise.HALF_FLOAT_NOISE)
    axis = _channel_axis(first, results.ours.ndim)
    if not noise.exceeds_noise(results, noise.QUANTIZATION_NOISE, axis):
        return False
    moved = np.zeros(results.ours.shape, np.float32)  # Only now, as it takes another run.
    if ours:
        moved = np.hypot(moved, first.rounding_noise(link.ours))
    if theirs:
        moved = np.hypot(moved, link.as_ours(second.rounding_noise(link.theirs)))
    return noise.exceeds_noise(results, noise.QUANTIZATION_NOISE, axis, moved)


def _channel_axis(trial: Trial, rank: int) -> int | None:
    """The axis of a result along which a product's weights may have a scale each."""
    layers = (trial.side.network[name].layer for name in reversed(trial.region.layers))
    if (product := next((each for each in layers if each.family in PRODUCTS), None)) is None:
        return None
    layout = getattr(product, "data_layout", None)
    return layout.channel_axis(rank) if layout else -1


def results_of(first: Trial, second: Trial, link: Link) -> Results:
    ours, theirs = first.real(link.ours), link.as_ours(second.real(link.theirs))
    encodings = first.side.encoding(link.ours), second.side.encoding(link.theirs)
    return Results(ours, theirs, encodings, measure(ours, theirs))
