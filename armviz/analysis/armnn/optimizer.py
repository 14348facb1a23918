"""Where Arm NN's optimizer changes a model's results."""

from collections.abc import Iterator

from armviz import layers as L
from armviz.analysis.armnn.findings import Finding, Rule, mistake, refusal
from armviz.analysis.armnn.neighbours import Neighbours
from armviz.core.inference.site import Site
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.tensor import TensorInfo

_SOFTMAX_BYTES = TensorInfo(None, DataType.QAsymmU8, 1 / 256)
_FOLDED_TYPES = (DataType.Float16, DataType.QAsymmS8, DataType.QSymmS8, DataType.Signed8)


def softmax_scale(site: Site) -> Iterator[Finding]:
    is_bytes = isinstance(site.layer, L.Softmax) and site.output.dtype is DataType.QAsymmU8
    if is_bytes and not site.output.same_encoding(_SOFTMAX_BYTES):
        text = f"Arm NN makes this Softmax's output {_SOFTMAX_BYTES.formula}"
        yield mistake(Rule.SOFTMAX_SCALE, f"{text}, but it is {site.output.formula}")


def unused_input() -> Finding:
    text = "Arm NN reads nothing from this input and drops it, then refuses a run that supplies it"
    return refusal(Rule.UNUSED_INPUT, text)


def folds(around: Neighbours, site: Site) -> Iterator[Finding]:
    match layer := site.layer:
        case L.Pad() if layer.padding_mode is not L.PaddingMode.Constant:
            yield from _mirror_pad(around, site, layer)
        case L.Dequantize():
            yield from _dequantize(around, site)


def _mirror_pad(around: Neighbours, site: Site, pad: L.Pad) -> Iterator[Finding]:
    after = around.only_reader(site)
    if after is None or after.errors:
        return
    padded = {axis for axis, pair in enumerate(pad.pad_list) if any(pair)}
    source = next(iter(after.node.sources()))
    if padded and source.layer == site.node.name and padded <= _axes_that_absorb_padding(after):
        yield mistake(
            Rule.MIRROR_PAD,
            f"Arm NN folds this {pad.padding_mode} padding into {after.node.name}'s own, "
            "which is zeros, so the borders are wrong",
            field="padding_mode",
        )


def _axes_that_absorb_padding(site: Site) -> set[int]:
    """A mirror Pad's unused pad value is a stored 0, which must be what the layer pads with."""
    x = site.input().info
    match layer := site.layer:
        case L.Convolution2d() | L.DepthwiseConvolution2d():
            absorbs = x.offset == 0
        case L.Pooling2d(pool_type="Max"):
            absorbs = x.dtype is DataType.QAsymmU8
        case L.Pooling2d():
            is_padded = any(window.before or window.after for window in layer.windows(site))
            absorbs = x.offset == 0 and not (is_padded and layer.padding_method == "Exclude")
        case _:
            return set()
    return set(layer.data_layout.spatial_axes(4)) if absorbs else set()


def _dequantize(around: Neighbours, site: Site) -> Iterator[Finding]:
    x = site.input()
    if x.dtype in _FOLDED_TYPES or not around.is_constant(x):
        return
    if around.only_reader(around.producer(x)):
        text = f"Arm NN folds a Dequantize into its constant, but makes zeros of {x.dtype} data"
        yield mistake(Rule.CONSTANT_DEQUANTIZE, f"{text} such as {x.name}", clashes=[x.at()])
