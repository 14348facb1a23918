"""Colours, safe for colour-blind readers. Red is kept for errors."""

from typing import NamedTuple

import numpy as np

from armviz.core.layer.traits import Family
from armviz.core.tensors.dtypes import Array

FAMILY_COLOURS = {
    Family.Boundary: "#5f6b7a",
    Family.Convolution: "#35618f",
    Family.Matrix: "#3d5a9e",
    Family.Pooling: "#3a7550",
    Family.Activation: "#8a6420",
    Family.Elementwise: "#4b5563",
    Family.Normalization: "#2b7474",
    Family.Reduction: "#5a7233",
    Family.Shape: "#74604a",
    Family.Movement: "#67549a",
    Family.Conversion: "#3b6f85",
    Family.Recurrent: "#4a4f96",
    Family.Detection: "#2f6f62",
    Family.Control: "#6b6b6b",
    Family.Custom: "#7d4f86",
}

SOURCE_TINTS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8c7a00")
"""For the inputs of a Stack or Concat, from Okabe and Ito's palette."""

DIVERGING = ("#123f73", "#3b7fbd", "#a5c9e6", "#f7f7f5", "#f6cd8b", "#de8a24", "#7f4308")
SEQUENTIAL = ("#e3e6ea", "#f3d27a", "#ee9b3a", "#c9569b", "#7d34ea")
"""From grey to vivid, which reads the same way on a light page and on a dark one."""
_NAN, _INFINITY = (200, 0, 200), (20, 20, 20)
_MOST_SAMPLES, _MOST_READ_BY_EYE = 20_000, 600
_MILDEST_MASK, _MASK_GAP = -5000, 50  # Models add from −10,000 to the least float.
_LEVELS = 255  # odd, so that zero has a level of its own


def _lookup_table(anchors: tuple[str, ...]) -> Array:
    rgb = np.array([list(bytes.fromhex(anchor[1:])) for anchor in anchors])
    at, stops = np.linspace(0, 1, _LEVELS), np.linspace(0, 1, len(anchors))
    channels = [np.interp(at, stops, rgb[:, channel]) for channel in range(3)]
    return np.stack([*channels, np.full(_LEVELS, 255)], axis=-1).round().astype(np.uint8)


_DIVERGING, _SEQUENTIAL = _lookup_table(DIVERGING), _lookup_table(SEQUENTIAL)


class Scale(NamedTuple):
    """The values that the colours span. A few outliers may lie beyond them."""

    low: float
    high: float
    clipped: bool = False
    neutral: float = 0.0
    """The value that is white: zero, unless a large tensor lies all to one side of it."""

    @classmethod
    def of(cls, *arrays: Array) -> "Scale":
        flats = [array.ravel() for array in arrays]
        sample = np.concatenate([flat[:: flat.size // _MOST_SAMPLES * 2 + 1] for flat in flats])
        sample = sample[np.isfinite(sample)].astype(np.float64)
        if not sample.size:
            return cls(0, 1)
        unmasked = _unmasked(sample)
        sample, is_masked = unmasked, unmasked.size < sample.size
        low, high = float(sample.min()), float(sample.max())
        if sample.size <= _MOST_READ_BY_EYE:
            return cls(low, high, is_masked)
        near_low, near_high = np.percentile(sample, (0.5, 99.5)).tolist()
        clipped = 0 < 1.5 * (near_high - near_low) < high - low
        low, high = (near_low, near_high) if clipped else (low, high)
        return cls(low, high, clipped or is_masked, min(max(low, 0), high) if low < high else 0)

    @property
    def limit(self) -> float:
        return max(self.neutral - self.low, self.high - self.neutral) or 1.0

    def heat(self, values: Array) -> Array:
        """RGBA: blue below the neutral value, orange above."""
        with np.errstate(all="ignore"):
            level = ((values - self.neutral) / self.limit + 1) * ((_LEVELS - 1) / 2) + 0.5
            rgba: Array = _DIVERGING[np.nan_to_num(level).clip(0, _LEVELS - 1).astype(np.uint8)]
        return _marked(rgba, values)

    def picture(self, values: Array) -> Array:
        """RGBA from three channels in the last axis."""
        low, high = self.picture_range
        with np.errstate(all="ignore"):
            rgb = np.nan_to_num((values - low) * (255 / (high - low or 1))).clip(0, 255).round()
            rgba = np.full((*values.shape[:-1], 4), 255, np.uint8)
            rgba[..., :3] = rgb
            return _marked(rgba, values.sum(axis=-1))

    @property
    def picture_range(self) -> tuple[float, float]:
        """The usual pixel range that the values fill, or else their own."""
        for low, high in ((0, 1), (-1, 1), (0, 255)):
            if low <= self.low and self.high <= high and self.high > high / 4:
                return low, high
        return self.low, self.high if self.high > self.low else self.low + 1

    def bar(self) -> tuple[float, float, list[str]]:
        """A colour bar's ends and its colours between them."""
        low = self.neutral - self.limit * (self.low < self.neutral)
        high = self.neutral + self.limit * (self.high > self.neutral or low == self.neutral)
        return low, high, [as_hex(rgba) for rgba in self.heat(np.linspace(low, high, 7))]


def _unmasked(values: Array) -> Array:
    """Without the huge negative numbers that masks add. They may be most of the values."""
    if values.min() > _MILDEST_MASK:
        return values
    rest = values[values > _MILDEST_MASK]
    reach = np.abs(rest).max(initial=0)
    stands_apart = 0 < _MASK_GAP * reach < -values[values <= _MILDEST_MASK].max()
    return rest if stands_apart else values


def _marked(rgba: Array, values: Array) -> Array:
    if not np.isfinite(values).all():
        rgba[np.isnan(values), :3] = _NAN
        rgba[np.isinf(values), :3] = _INFINITY
    return rgba


def shade(share: float) -> str:
    """A colour from grey at 0 to vivid at 1."""
    return as_hex(_SEQUENTIAL[round(min(max(share, 0), 1) * (_LEVELS - 1))])


def as_hex(rgba: Array) -> str:
    return "#" + rgba[:3].tobytes().hex()
