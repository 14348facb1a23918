"""The Resize or Pad that does just what one of ONNX's more general layers does at a site."""

from itertools import product

import numpy as np

from armviz import layers as L
from armviz.core.inference.operand import NotKnown
from armviz.core.inference.site import Site
from armviz.core.reading import Taps
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import is_known

_LAYOUTS = (L.DataLayout.NCHW, L.DataLayout.NHWC)
_FLAGS: tuple[dict[str, bool], ...] = ({}, {"half_pixel_centers": True}, {"align_corners": True})


def plain_pad(site: Site, layer: L.PadOrCrop) -> L.Pad | None:
    if layer.mode not in ("Constant", "Reflect") or any(n and n < 0 for n in layer.pads):
        return None
    widths = layer.margins(site).widths
    pairs = [widths.get(axis, (0, 0)) for axis in range(site.input().rank)]
    return L.Pad(pad_list=pairs, padding_mode=layer.mode, pad_value=layer.pad_value)


def plain_resize(site: Site, layer: L.Interpolate) -> L.Resize | None:
    """Where one of its ways to sample an image reads the same pixels."""
    sources, targets = site.input().known_shape, site.output.shape
    if not is_known(targets):
        raise NotKnown
    if len(sources) != 4 or layer.coordinates == "TfCropAndResize":
        return None
    taps = taps_at(site)
    for layout, method, flags in product(_LAYOUTS, L.ResizeMethod, _FLAGS):
        height, width = axes = layout.spatial_axes(4)
        sizes = {"target_height": targets[height], "target_width": targets[width]}
        resize = L.Resize(method=method, data_layout=layout, **sizes, **flags)
        if taps.keys() <= {*axes} and all(
            _samples_alike(resize, taps.get(axis), sources[axis], targets[axis]) for axis in axes
        ):
            return resize
    return None


def taps_at(site: Site) -> dict[int, Taps]:
    """For each axis that is resampled, what each of its positions reads."""
    readings = site.layer.reading(site, 0)
    assert readings
    rules = readings["input"].axes
    return {rule.axis: rule for rule in rules if isinstance(rule, Taps)}


def _samples_alike(resize: L.Resize, taps: Taps | None, source: int, target: int) -> bool:
    _, lower, upper, weight = resize.sampling(source, target)
    own = _matrix(np.stack([lower, upper], 1), np.stack([1 - weight, weight], 1), source)
    wanted = _matrix(taps.positions, taps.weights, source) if taps else np.eye(source)
    return np.allclose(own, wanted, rtol=0, atol=1e-6)


def _matrix(positions: Array, weights: Array | None, size: int) -> Array:
    assert weights is not None
    matrix = np.zeros((len(positions), size), np.float32)
    np.add.at(matrix, (np.arange(len(positions))[:, None], positions), weights)
    return matrix
