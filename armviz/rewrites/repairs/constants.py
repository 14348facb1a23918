"""Proposals that change the data of a constant."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from armviz.core.errors import UsageError
from armviz.core.execution.paths import network_in
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.ir.constants import holder_of
from armviz.core.ir.edits import Fix, SetData
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.tensors.dtypes import INDICES
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.tensor import Tensor, TensorInfo, frozen
from armviz.kernels.vectors import along
from armviz.rewrites.made_up import chosen_sizes, fit_weights, made_up_inputs
from armviz.rewrites.repairs.placing import placed
from armviz.rewrites.repairs.sizes import all_adjustments

_LARGEST_REFIT = 2**24


def clamped(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Bring constant indices, axes or sizes into range, trying the widest range first."""
    if diagnostic.code not in (Code.OUT_OF_BOUNDS, Code.AXIS, Code.FIELD_VALUE):
        return
    site = network.site(diagnostic.layer)
    shapes = [operand.fact.info.shape or () for operand in site.data_inputs]
    limits = sorted({n for shape in shapes for n in (*shape, len(shape)) if n}, reverse=True)
    for operand in site.inputs:
        holder = holder_of(network, operand.source)
        if operand.is_data or not (holder and holder.data.info.dtype in INDICES):
            continue
        info, array = holder.data
        for low, high in [*((-n, n - 1) for n in limits), *((0, n - 1) for n in limits), (1, None)]:
            edit = SetData(holder.name, Tensor(info, frozen(np.array(array.clip(low, high)))))
            span = f"at least {low}" if high is None else f"{low}..{high}"
            yield Fix(f"Clamp the values of {short_name(network, holder.name)} to {span}", (edit,))


def counted_from_end(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Negative indices, as the positions that they stand for in Python and ONNX."""
    if diagnostic.code is not Code.OUT_OF_BOUNDS or diagnostic.slot != "indices":
        return
    site = network.site(diagnostic.layer)
    holder = holder_of(network, site.input("indices").source)
    axes = [clash for clash in diagnostic.clashes if clash.axis is not None]
    sizes = [site.input(slot).shape[axis or 0] for slot, axis in axes if site.input(slot).has_rank]
    if holder and sizes and None not in sizes and (holder.data.array < 0).any():
        info, array = holder.data
        counted = (array + (array < 0) * np.array(sizes).squeeze()).astype(array.dtype)
        title = f"Count the negative values of {short_name(network, holder.name)} from the end"
        yield Fix(title, (SetData(holder.name, Tensor(info, frozen(np.array(counted)))),))


def made_up_again(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Weights that armviz invented hold nothing worth keeping."""
    name = diagnostic.layer
    if old := made_up_inputs(network, name).values():
        with suppress(UsageError):  # There would be too many.
            fit_weights(fitted := network.clone(), name, chosen_sizes(network, name))
        new = [fitted[node.name] for node in old if fitted[node.name] is not node]
        edits = tuple(SetData(node.name, node.data) for node in new if node.data)
        yield Fix(f"Make up weights that fit {short_name(network, name)}", edits)


def refitted(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Cut weights down, or fill them up with zeros, to the size that is needed."""
    for adjustment in all_adjustments(network, diagnostic):
        inner = network_in(network, prefix := adjustment[0].prop.prefix)
        holder = holder_of(inner, adjustment[0].prop.handle)
        if holder is None or inner[holder.name].made_up or inner.site(holder.name).errors:
            continue
        wanted = {lever.prop.axis: lever.value for lever in adjustment}
        old = holder.data.array.shape
        shape = tuple(wanted.get(axis, size) for axis, size in enumerate(old))
        if min(shape) > 0 and math.prod(shape) <= _LARGEST_REFIT:
            grows = any(map(int.__gt__, shape, old))
            verb = "Pad {} with zeros to {}" if grows else "Cut {} down to {}"
            edit = SetData(holder.name, _resized(holder.data, shape))
            title = verb.format(short_name(inner, holder.name), format_shape(shape))
            yield placed(network, prefix, Fix(title, (edit,)))


def _resized(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    info, array = tensor
    scale: ArrayLike = info.scale
    offset: ArrayLike = info.offset
    zero, axis, resized = offset, info.quantization_dim, np.empty(shape, array.dtype)
    if axis is not None:
        scale, offset = (np.resize(part, shape[axis]) for part in (scale, offset))
        zero = along(np.asarray(offset), axis, resized)
        offset = offset if isinstance(info.offset, tuple) else info.offset
    resized[...] = np.asarray(zero)
    kept = tuple(slice(min(sizes)) for sizes in zip(shape, array.shape, strict=True))
    resized[kept] = array[kept]
    return Tensor(TensorInfo(shape, info.dtype, scale, offset, axis), frozen(resized))
