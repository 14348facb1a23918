"""How a tensor's real values are held, also where ONNX keeps the scale apart from the tensor."""

from typing import NamedTuple

import numpy as np

from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import Values
from armviz.core.tensors.dtypes import ALL_FLOATS, FLOATS, DataType, stored_range
from armviz.core.tensors.tensor import TensorInfo

HALF_FLOATS = (DataType.Float16, DataType.BFloat16)

_WITH_SCALE = {DataType.Unsigned8: DataType.QAsymmU8, DataType.Signed8: DataType.QAsymmS8}
_FURTHEST = 64
"""How many layers away a scale is looked for. They may form a cycle."""


class Grid(NamedTuple):
    """The real values that a quantized tensor can hold. With many scales, the widest."""

    step: float
    low: float
    high: float

    @classmethod
    def of(cls, encoding: TensorInfo) -> "Grid | None":
        if not encoding.is_quantized or encoding.dtype in ALL_FLOATS:
            return None
        scale, offset = encoding.scale, encoding.offset
        step = max(scale) if isinstance(scale, tuple) else scale
        offsets = offset if isinstance(offset, tuple) else (offset,)
        low, high = stored_range(encoding.dtype)
        return cls(step, step * (low - max(offsets)), step * (high - min(offsets)))


def has_few_bits(info: TensorInfo) -> bool:
    return info.dtype in HALF_FLOATS or (info.dtype.bits <= 8 and info.dtype != DataType.Boolean)


def step_of(encoding: TensorInfo) -> float:
    return grid.step if (grid := Grid.of(encoding)) else 0.0


def encoding_of(network: Network, handle: Handle) -> TensorInfo:
    """The encoding of a tensor's values. For a float that was dequantized or widened, it is
    that of the tensor before; for ONNX's plain integers, it has the scale that goes with them."""
    own = network.info(handle).with_shape(None)
    if own.is_quantized:
        return own
    if own.dtype in FLOATS:
        return _dequantized(network.sites[handle.layer]) or own
    if handle.index or own.dtype.bits > 16 or own.dtype is DataType.Boolean:
        return own
    return _as_written(network, handle, own.dtype) or _as_read(network, handle, own.dtype) or own


def _as_written(network: Network, handle: Handle, dtype: DataType) -> TensorInfo | None:
    """The encoding that plain integers were given, before the layers that only pass them on."""
    for _ in range(_FURTHEST):
        site = network.sites[handle.layer]
        if found := _stated(site, dtype, "output_") or _stated(site, dtype):
            return found
        if not (_passes_on(site) and (source := site.inputs[0].source)):
            break
        handle = source
    return None


def _as_read(network: Network, handle: Handle, dtype: DataType) -> TensorInfo | None:
    """The encoding that plain integers are taken to have, as rows of a quantized table are."""
    for _ in range(_FURTHEST):
        readers = [network.sites[name] for name in network.consumers(handle.layer)]
        for site in readers:
            for slot in (x.slot for x in site.inputs if x.source == handle):
                prefix = "" if site.layer.converts_type else f"{slot}_"
                if not slot.endswith("zero_point") and (found := _stated(site, dtype, prefix)):
                    return found
        if (mover := next(filter(_passes_on, readers), None)) is None:
            break
        handle = Handle(mover.node.name)
    return None


def _passes_on(site: Site) -> bool:
    is_mover = site.layer.moves_data() or site.layer.keeps_values
    return bool(is_mover and site.inputs and site.inputs[0].fact.info.dtype is site.output.dtype)


def _dequantized(site: Site) -> TensorInfo | None:
    """The narrower encoding that a conversion to floats reads."""
    if not (site.layer.converts_type and site.inputs and site.output.dtype in FLOATS):
        return None
    source = site.inputs[0].fact.info.with_shape(None)
    if source.dtype in HALF_FLOATS or (source.is_quantized and site.layer.values is Values.REAL):
        return source
    return _stated(site, source.dtype)


def _stated(site: Site, dtype: DataType, prefix: str = "") -> TensorInfo | None:
    """The encoding that a layer's scale and zero point inputs give, if it has one of each."""
    scale, zero_point = (site.operands.get(prefix + part) for part in ("scale", "zero_point"))
    if scale is None or dtype in ALL_FLOATS or f"{prefix}zero_point" not in site.operands:
        return None
    scales, offsets = scale.fact.array, zero_point.fact.array if zero_point else np.zeros(1, int)
    if scales is None or offsets is None or object in (scales.dtype, offsets.dtype):
        return None
    if scales.size != 1 or offsets.size != 1 or not 0 < float(scales.item()) < np.inf:
        return None
    return TensorInfo(
        None, _WITH_SCALE.get(dtype, dtype), float(scales.item()), int(offsets.item())
    )
