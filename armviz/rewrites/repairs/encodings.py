"""Proposals about data types, scales and offsets."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from armviz.analysis.causes.narration import encoding
from armviz.analysis.causes.operands import blamed_operands
from armviz.core.inference.declarations import per_axis_problem
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input
from armviz.core.ir.constants import Holder, holder_of
from armviz.core.ir.edits import Fix, Redeclare, SetData
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.ir.trial import Trial
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import FLOATS, INDICES, QUANTIZED, DataType, stored_range
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.tensor import Tensor, TensorInfo, frozen
from armviz.layers.conversion.cast import Cast, Dequantize, Quantize
from armviz.rewrites.repairs.calibration import covering, sample_of, sample_output
from armviz.rewrites.repairs.fields import set_fields
from armviz.rewrites.repairs.insertions import insertion

_USUAL_TYPES = (DataType.Float32, DataType.Signed32, DataType.Boolean, DataType.Signed64)


def rescaled(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    site = network.site(diagnostic.layer)
    if diagnostic.code is not Code.QUANTIZATION:
        return
    if not site.inputs:
        yield from _mended_boundary(network, site)
        return
    blamed = blamed_operands(site, diagnostic)
    for operand in blamed:
        if not operand.is_data:
            yield from _rescaled_constant(network, site, operand)
    if site.node.declared and not site.output.is_per_axis:  # Bring the inputs to its scale.
        for operand in blamed:
            if operand.is_data and not operand.fact.info.same_encoding(site.output):
                yield _converted(network, site, operand, site.output)
    if all(operand.is_data for operand in blamed):
        for index, info in enumerate(site.outputs):
            if info.dtype in QUANTIZED:
                options = _output_encodings(network, site, index, info.dtype)
                yield from (_declaration(network, site, index, option) for option in options)


def recast(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Have a Cast give the type that is wanted, rather than add a second one."""
    site = network.site(diagnostic.layer)
    if diagnostic.code is Code.OUTPUT_TYPE and (declared := site.node.declaration(0)):
        yield from _cast_to(network, site, declared.dtype)
    elif diagnostic.code is Code.INPUT_TYPE:
        blamed = [o for o in blamed_operands(site, diagnostic) if o.fact.typed]
        for source in filter(None, (operand.source for operand in blamed)):
            if len(network.consumers(source.layer)) == 1:
                for dtype in (*(operand.dtype for operand in blamed), *_USUAL_TYPES):
                    yield from _cast_to(network, network.site(source.layer), dtype)


def _cast_to(network: Network, site: Site, dtype: DataType) -> Iterator[Fix]:
    if isinstance(site.layer, Cast) and site.layer.to not in (None, dtype):
        fix, old = set_fields(network, site, {"to": dtype}), site.node.declaration(0)
        follows = Redeclare(site.node.name, old and TensorInfo(old.shape, dtype))
        yield replace(fix, edits=(*fix.edits, follows))


def retyped(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    site = network.site(diagnostic.layer)
    if diagnostic.code is Code.OUTPUT_TYPE:
        yield from _output_types(network, site)
    elif diagnostic.code is Code.INPUT_TYPE:
        blamed = [o for o in blamed_operands(site, diagnostic) if o.fact.typed]
        for operand in blamed:
            others = [other.info for other in blamed if not other.info.is_per_axis]
            if not operand.is_data:
                others += _bias_encodings(site, operand)
            for target in (*others, *(TensorInfo(None, dtype) for dtype in _USUAL_TYPES)):
                if target.dtype is not operand.dtype:
                    yield _converted(network, site, operand, target)
            is_real = len(blamed) == 1 and operand.dtype in FLOATS
            if is_real and operand.source and (sample := sample_of(network, operand.source)):
                yield _converted(network, site, operand, covering(sample, DataType.QAsymmS8))


def _declaration(network: Network, site: Site, index: int, info: TensorInfo) -> Fix:
    old = site.node.declaration(index)
    edit = Redeclare(site.node.name, info.with_shape(old.shape if old else None), index)
    label = short_name(network, Handle(site.node.name, index))
    return Fix(f"Declare {label} as {encoding(info)}", (edit,))


def _output_encodings(
    network: Network, site: Site, index: int, dtype: DataType
) -> Iterator[TensorInfo]:
    """An input's encoding, one that fits the sample data, and those that formats prescribe."""
    inherited = [o.fact.info for o in site.data_inputs[:4] if o.fact.info.dtype is dtype]
    if not site.layer.changes_range():
        yield from inherited
    if sample := sample_output(network, site, index):
        yield covering(sample, dtype)
    yield from inherited
    if site.node.declaration(index) or not (sample or inherited):
        low, high = stored_range(dtype)
        levels = high - low + 1
        yield TensorInfo(None, dtype, 1 / levels, low)  # probabilities
        yield TensorInfo(None, dtype, 2 / levels, low + levels // 2)  # -1 to 1
        yield TensorInfo(None, dtype, 16 / levels, high)  # logarithms of probabilities


def _output_types(network: Network, site: Site) -> Iterator[Fix]:
    bare = Trial(network)
    bare.update(replace(site.node, declared=(), claim=None))
    for index, fact in enumerate(bare.site(site.node.name).facts):
        declared = site.node.declaration(index)
        if fact.typed and declared and declared.dtype is fact.info.dtype:
            continue
        for dtype in [fact.info.dtype] if fact.typed else [DataType.QAsymmS8, *_USUAL_TYPES]:
            info = TensorInfo(None, dtype)
            if dtype in QUANTIZED:
                info = next(_output_encodings(network, site, index, dtype))
            yield _declaration(network, site, index, info)


def _converted(network: Network, site: Site, operand: Operand, target: TensorInfo) -> Fix:
    """Store a constant in another encoding; convert anything else with a layer."""
    source, name = operand.fact.info, site.node.name
    holder = holder_of(network, operand.source)
    if holder and len(network.consumers(holder.name)) == 1 and not per_axis_problem(source):
        if target.dtype in QUANTIZED and not operand.is_data:
            target = covering(holder.data, target.dtype)
        return _reencoded(network, holder, target)
    result, purpose = target.with_shape(source.shape), f"to {encoding(target)}"
    if target.is_quantized and (source.is_quantized or source.dtype in FLOATS):
        return insertion(network, name, operand, Quantize(), result, purpose)
    layer = Dequantize() if source.is_quantized and target.dtype in FLOATS else Cast()
    return insertion(network, name, operand, layer, result, purpose, not widens(source, target))


def widens(source: TensorInfo, target: TensorInfo) -> bool:
    """Whether one type holds every real value of another."""
    old = np.dtype(np.float32) if source.is_quantized else source.dtype.numpy
    new = target.dtype.numpy
    rounds = old.kind in "iu" and new.kind == "f" and old.itemsize >= new.itemsize
    return np.can_cast(old, new) and not rounds and not target.is_quantized


def _reencoded(network: Network, holder: Holder, target: TensorInfo) -> Fix:
    real = decode(holder.data.array, holder.data.info)
    info = target.with_shape(real.shape)
    stored = frozen(encode(real, info))
    slack = 1e-6 if info.is_quantized else 0  # Scales are float32, so their products round.
    is_exact = np.allclose(decode(stored, info), real, rtol=slack, atol=0, equal_nan=True)
    verb = "Requantize" if info.is_quantized and holder.data.info.is_quantized else "Convert"
    title = f"{verb} {short_name(network, holder.name)} to {encoding(info)}"
    return Fix(title, (SetData(holder.name, Tensor(info, stored)),), not is_exact)


def _relabelled(network: Network, holder: Holder, target: TensorInfo) -> Fix:
    array = holder.data.array
    title = f"Read the stored values of {short_name(network, holder.name)} as {encoding(target)}"
    return Fix(title, (SetData(holder.name, Tensor(target.with_shape(array.shape), array)),))


def _bias_encodings(site: Site, bias: Operand) -> list[TensorInfo]:
    """A bias is added to sums of products, so its scale is the input's times the weights'."""
    factors = [o.fact.info for o in site.inputs if o is not bias and o.fact.info.is_quantized]
    if len(factors) != 2 or factors[0].is_per_axis or bias is not site.inputs[-1]:
        return []
    scale = np.multiply(factors[0].scale, factors[1].scale, dtype=np.float32)
    if scale.ndim and bias.fact.info.shape != scale.shape:
        return []
    dtype = bias.fact.info.dtype if bias.fact.info.dtype in INDICES else DataType.Signed32
    return [TensorInfo(None, dtype, scale, 0, 0)]


def _rescaled_constant(network: Network, site: Site, operand: Operand) -> Iterator[Fix]:
    holder = holder_of(network, operand.source)
    if holder is None or per_axis_problem(holder.data.info):
        return
    dtype = holder.data.info.dtype
    if dtype in QUANTIZED:
        symmetric = covering(holder.data, DataType.QSymmS8)
        yield _reencoded(network, holder, covering(holder.data, dtype))
        yield _reencoded(network, holder, TensorInfo(None, dtype, symmetric.scale))
    else:
        for target in _bias_encodings(site, operand):
            yield _reencoded(network, holder, target)
            yield _relabelled(network, holder, target)


def _mended_boundary(network: Network, site: Site) -> Iterator[Fix]:
    """The nearest valid scale and offset for an Input or a Constant."""
    layer = site.layer
    given = layer if isinstance(layer, Input) else site.output
    if (dtype := given.dtype) not in QUANTIZED | INDICES:
        return
    scales = [abs(s) if 0 < abs(s) < 3e38 else 1.0 for s in np.ravel(given.scale).tolist()]
    offsets = np.clip(np.ravel(given.offset), *stored_range(dtype)).tolist()
    for scale, offset in (scales, offsets), (scales[:1], offsets[:1]):
        if isinstance(layer, Input):
            wanted = {"scale": tuple(scale), "offset": tuple(offset)}
            if changes := {f: new for f, new in wanted.items() if new != getattr(layer, f)}:
                yield set_fields(network, site, changes)
        elif holder := holder_of(network, Handle(site.node.name)):
            info = TensorInfo(None, dtype, scale, offset, given.quantization_dim)
            yield _relabelled(network, holder, info)
