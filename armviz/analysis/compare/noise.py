"""Telling a real difference from what rounding explains."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from armviz.analysis.compare.differences import differences
from armviz.analysis.compare.feeding import reencoded
from armviz.analysis.compare.pairing import original
from armviz.analysis.replaying import Replay
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import FLOATS, DataType
from armviz.core.tensors.tensor import Tensor, TensorInfo

_HALF_FLOATS = (DataType.Float16, DataType.BFloat16)

# Shares of a tensor's range.
_ROUNDING = 1e-5
_OTHER_KERNELS = 1e-3
_OTHER_KERNELS_IN_FEW_BITS = 2e-2
# Shares of its root mean square.
_HALF_FLOAT_NOISE = 1e-2
_QUANTIZATION_NOISE = 0.1
_SPOILT_INPUT = 0.25

_NEGLIGIBLE = 1e-6
"""Fast approximations, as of Sigmoid, are this far off however small their result is."""


def differ(ours: Sequence[Tensor], theirs: Sequence[Tensor]) -> bool:
    """Whether values differ by more than reordering float arithmetic would explain."""
    is_float = all(tensor.info.dtype in FLOATS for tensor in ours)
    return any(found.relative > _ROUNDING * is_float for found in differences(ours, theirs))


def differ_from_runtime(
    network: Network, name: str, ours: Sequence[Tensor], theirs: Sequence[Tensor]
) -> bool:
    """Whether values differ by more than two correct kernels may, given the same inputs."""
    infos = _encodings(network, name)
    share = _OTHER_KERNELS if ours[0].info.dtype in FLOATS else 0.0
    if any(info.is_quantized or info.dtype in _HALF_FLOATS for info in infos):
        share = _OTHER_KERNELS_IN_FEW_BITS
    least = 1.01 * _step(theirs) + _NEGLIGIBLE
    return any(d.largest > least and d.relative > share for d in differences(ours, theirs))


def differ_beyond_noise(first: Replay, second: Replay, name: str, pairs: Mapping[str, str]) -> bool:
    """Noise piles up from layer to layer, so judge a pair of layers on the same input values."""
    a, b, other = first.network, second.network, pairs[name]
    ours, theirs = {}, {}
    for slot, twin in b[other].inputs.items():
        if (source := a[name].inputs.get(slot)) and twin:
            root, twin_root = original(a, source).layer, original(b, twin).layer
            x, y = first.run.tensor(source), second.run.tensor(twin)
            is_paired = pairs.get(source.layer) == twin.layer or pairs.get(root) == twin_root
            if is_paired and source.layer not in first.constants and x.array.shape == y.array.shape:
                theirs[slot] = reencoded(x, y.info)
                ours[slot] = reencoded(theirs[slot], x.info)
    expected, results = first.replayed(name, ours), second.replayed(other, theirs)
    if isinstance(expected, str) or isinstance(results, str):
        return True
    if not a[name].inputs and _spoils(expected, results):
        return True
    unlike = [
        info.dtype
        for pair in zip(_encodings(a, name), _encodings(b, other), strict=False)
        for info in pair
        if not pair[0].same_encoding(pair[1])
    ]
    return exceeds_noise(expected, results, unlike) if unlike else differ(expected, results)


def exceeds_noise(
    ours: Sequence[Tensor], theirs: Sequence[Tensor], dtypes: Sequence[DataType] = ()
) -> bool:
    """Whether values differ by more than rounding to these types (or their own) explains."""
    dtypes = dtypes or [tensor.info.dtype for tensor in (*ours, *theirs)]
    share = _HALF_FLOAT_NOISE if FLOATS.issuperset(dtypes) else _QUANTIZATION_NOISE
    step = _step([*ours, *theirs])
    return any(d.rms > step + share * d.signal for d in differences(ours, theirs))


def conversion_loses(side: Replay, handle: Handle) -> bool:
    """Whether a tensor is further from its original than the conversions between them explain."""
    network, source = side.network, original(side.network, handle)
    dtypes = [info.dtype for info in _encodings(network, handle.layer)]
    return exceeds_noise([side.run.tensor(source)], [side.run.tensor(handle)], dtypes)


def _spoils(data: Sequence[Tensor], stored: Sequence[Tensor]) -> bool:
    """Whether quantizing wiped out most of the data, as a scale that is far too large does."""
    return any(d.rms > _SPOILT_INPUT * d.signal for d in differences(data, stored))


def _encodings(network: Network, name: str) -> list[TensorInfo]:
    """The infos of a layer's outputs and inputs, and of what the inputs were converted from."""
    site = network.sites[name]
    infos = site.outputs
    for operand in site.inputs:
        root = original(network, operand.source).layer if operand.source else name
        infos += [operand.fact.info, network.info(Handle(root))]
    return infos


def _step(tensors: Iterable[Tensor]) -> float:
    return max((float(np.max(t.info.scale)) for t in tensors if t.info.is_quantized), default=0.0)
