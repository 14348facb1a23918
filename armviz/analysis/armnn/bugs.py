"""Where Arm NN runs without a word and gives other values."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from armviz import layers as L
from armviz.analysis.armnn.findings import mistake
from armviz.core.inference.diagnostics import Fault
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import output_layers
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.tensor import TensorInfo

_SOFTMAX_BYTES = TensorInfo(None, DataType.QAsymmU8, 1 / 256)
_EXACT_IN_FLOAT32 = 2**24


def in_workloads(site: Site) -> Iterator[Fault]:
    match layer := site.layer:
        case L.Pad(padding_mode=L.PaddingMode.Constant) if site.input().rank == 5:
            yield mistake("Arm NN's Pad never copies an input with 5 axes: all is the pad value")
        case L.StridedSlice() if layer.new_axis_mask:
            yield mistake("Arm NN ignores new_axis_mask", field="new_axis_mask")
        case L.Splitter() if _overlaps(layer):
            text = "Arm NN gives an element that views share only to the first of them"
            yield mistake(text, field="view_origins")
        case L.Normalization():
            yield from _normalization(site, layer)
        case L.Softmax() if site.output.dtype is DataType.QAsymmU8:
            if not site.output.same_encoding(_SOFTMAX_BYTES):
                yield mistake("Arm NN overwrites this Softmax's scale and offset with 1/256 and 0")


def _overlaps(layer: L.Splitter) -> bool:
    boxes = zip(layer.view_origins or (), layer.view_sizes or (), strict=False)
    return any(
        all(max(p, q) < min(p + m, q + n) for p, m, q, n in zip(*a, *b, strict=True))
        for a, b in combinations(boxes, 2)
    )


def _normalization(site: Site, layer: L.Normalization) -> Iterator[Fault]:
    if layer.norm_method_type == "LocalContrast":
        yield mistake("Arm NN writes nothing for LocalContrast", field="norm_method_type")
    if layer.norm_channel_type == "Within" and layer.data_layout.channels_last:
        yield mistake("Arm NN's Within reads NHWC data as NCHW", field="data_layout")
    if not site.output.same_encoding(site.input().info):
        yield mistake("Arm NN stores this Normalization's output with its input's scale")


def in_graph(network: Network, site: Site) -> Iterator[Fault]:
    match layer := site.layer:
        case L.Pad() if layer.padding_mode is not L.PaddingMode.Constant:
            yield from _folded_mirror(network, site, layer)
        case L.Stack() | L.Concat() | L.Gather() if site.output.dtype is DataType.Signed32:
            yield from _large_integers(network, site)


def _folded_mirror(network: Network, site: Site, pad: L.Pad) -> Iterator[Fault]:
    name = site.node.name
    consumers = network.consumers(name)
    if len(consumers) != 1 or name in output_layers(network):
        return
    after = network.sites[consumers[0]]
    padded = {axis for axis, pair in enumerate(pad.pad_list) if any(pair)}
    source = next(iter(after.node.sources()))
    if padded and source.layer == name and padded <= _axes_that_absorb_padding(after.layer):
        yield mistake(
            f"Arm NN folds this {pad.padding_mode} padding into {after.node.name}'s own, "
            "which is zeros, so the borders are wrong",
            field="padding_mode",
            suggest=[{"padding_mode": L.PaddingMode.Constant}],
        )


def _axes_that_absorb_padding(layer: Layer) -> set[int]:
    if isinstance(layer, L.Convolution2d | L.DepthwiseConvolution2d) or (
        isinstance(layer, L.Pooling2d) and layer.pool_type != "Max"
    ):
        return set(layer.data_layout.spatial_axes(4))
    return set()


def _large_integers(network: Network, site: Site) -> Iterator[Fault]:
    for x in site.data_inputs:
        held = network[x.source.layer].data if x.source else None
        values = x.value if held is None else held.array
        if values is not None and np.abs(values, dtype=float).max(initial=0) > _EXACT_IN_FLOAT32:
            yield mistake(f"Arm NN moves {x.name} through float32, which rounds values above 2^24")
