"""ONNX's Resize, in all its modes."""

from itertools import product

import numpy as np

from armviz import layers as L
from armviz.core.reading import Taps
from armviz.core.tensors.dtypes import Array
from armviz.rewrites.port.original import Original, Result, Rule
from armviz.rewrites.port.values import Value

_LAYOUTS = (L.DataLayout.NCHW, L.DataLayout.NHWC)
_FLAGS: tuple[dict[str, bool], ...] = ({}, {"half_pixel_centers": True}, {"align_corners": True})


def _taps(at: Original) -> dict[int, Taps]:
    """For each axis that is resampled, what each of its positions reads."""
    readings = at.site.layer.reading(at.site, 0)
    assert readings
    rules = readings["input"].axes
    return {rule.axis: rule for rule in rules if isinstance(rule, Taps)}


def _matrix(positions: Array, weights: Array | None, size: int) -> Array:
    assert weights is not None
    matrix = np.zeros((len(positions), size), np.float32)
    np.add.at(matrix, (np.arange(len(positions))[:, None], positions), weights)
    return matrix


def _samples_alike(resize: L.Resize, taps: Taps | None, source: int, target: int) -> bool:
    _, lower, upper, weight = resize.sampling(source, target)
    own = _matrix(np.stack([lower, upper], 1), np.stack([1 - weight, weight], 1), source)
    wanted = _matrix(taps.positions, taps.weights, source) if taps else np.eye(source)
    return np.allclose(own, wanted, rtol=0, atol=1e-6)


def _own_resize(at: Original, layer: L.Interpolate) -> Result:
    """Where one of Arm NN's ways to sample an image reads the same pixels."""
    x, taps = at.x, _taps(at)
    if x.rank != 4 or x.is_integer or layer.coordinates == "TfCropAndResize":
        return None
    for layout, method, flags in product(_LAYOUTS, L.ResizeMethod, _FLAGS):
        height, width = axes = layout.spatial_axes(4)
        sizes = {"target_height": at.shape[height], "target_width": at.shape[width]}
        resize = L.Resize(method=method, data_layout=layout, **sizes, **flags)
        if taps.keys() <= {*axes} and all(
            _samples_alike(resize, taps.get(axis), x.shape[axis], at.shape[axis]) for axis in axes
        ):
            return x.through(resize)
    return None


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
    taps, x = _taps(at), at.x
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
