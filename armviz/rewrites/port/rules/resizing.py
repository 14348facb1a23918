"""ONNX's Resize, in all its modes."""

import numpy as np

from armviz import layers as L
from armviz.core.reading import Taps
from armviz.formats.exporter.plainer import plain_resize, taps_at
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.values import Value


def _own_resize(at: Original, layer: L.Interpolate) -> Result:
    resize = None if at.x.is_integer else plain_resize(at.site, layer)
    return at.x.through(resize) if resize else None


def _blended(x: Value, taps: Taps) -> Value:
    assert taps.weights is not None
    if taps.positions.shape[1] == 1 and (taps.weights == 1).all():
        return x.take(taps.positions[:, 0], taps.axis)
    shape = (-1, *[1] * (x.rank - taps.axis - 1))
    columns = zip(taps.positions.T, taps.weights.T, strict=True)
    terms: list[Value] = [x.take(at, taps.axis) * weight.reshape(shape) for at, weight in columns]
    return sum(terms[1:], terms[0])


def _resize_by_taps(at: Original, layer: L.Interpolate | L.Resize) -> Result:
    """One axis at a time, as a weighted sum of Gathers."""
    taps, x = taps_at(at.site), at.x
    blends = any(each.weights is not None and (each.weights % 1).any() for each in taps.values())
    if x.is_integer and blends:
        return None
    inside = np.ones([1] * x.rank, bool)
    for axis, each in taps.items():
        assert each.weights is not None
        x = _blended(x, each)
        inside = inside & each.weights.any(1).reshape(-1, *[1] * (x.rank - axis - 1))
    return x if inside.all() else x + np.where(inside, 0, vars(layer)["extrapolation_value"])


RULES = [Rule(L.Interpolate, _own_resize)]
LAST_RESORTS = [Rule((L.Interpolate, L.Resize), _resize_by_taps)]
