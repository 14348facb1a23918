"""Settling what a layer's rules infer for an output with what is declared for it."""

import math
from collections.abc import Sequence

import numpy as np

from armviz.core.dims.domain import ANY_SIZES
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import NOTHING_KNOWN, Fact
from armviz.core.inference.site import Site
from armviz.core.layer.dialect import ShapeInferenceMethod
from armviz.core.layer.traits import Values
from armviz.core.tensors.dtypes import QUANTIZED, DataType, stored_range
from armviz.core.tensors.shapes import (
    Dims,
    Shape,
    agreement,
    clashing_axes,
    compatible,
    format_shape,
    is_known,
    merge,
    numbers_of,
    without_ones,
)
from armviz.core.tensors.sizes import Size, plainest
from armviz.core.tensors.tensor import TensorInfo

_PLAIN = {dtype: TensorInfo(None, dtype) for dtype in DataType}


class ImposedEncoding(TensorInfo):
    """What a type rule returns if its scale and offset replace the declared ones."""

    __slots__ = ()


def settle_output(site: Site, index: int, inferred_type: TensorInfo | DataType | None) -> Fact:
    """The fact that later layers see. Reports each way in which the declaration is wrong."""
    encoding, typed = _settle_type(site, index, inferred_type)
    shape, certain = _settle_shape(site, index)
    info = encoding.with_shape(shape)
    if info.is_quantized and (site.node.declaration(index) or not site.inputs):
        _check_quantization(site, index, info)
    doubt = None if certain == shape else info.with_shape(certain)
    domain = site.domain or ANY_SIZES if info.has_formulas else None
    return Fact(info, typed, certain=doubt, domain=domain)


def declared_shape(site: Site, index: int = 0) -> Shape:
    """The shape that an output is held to. A file's lapses once an edit outdates it."""
    declaration = site.node.declaration(index)
    return declaration.shape if declaration and site.claim_holds else None


def declarations_in_force(site: Site) -> list[TensorInfo | None]:
    """One for each output, without the shapes that have lapsed."""
    node = site.node if site.claim_holds else site.node.without_shapes()
    return [*map(node.declaration, range(len(site.facts)))]


def _label(site: Site, index: int) -> str:
    return "the output" if len(site.sizes) == 1 else f"output {index}"


def _settle_type(
    site: Site, index: int, inferred: TensorInfo | DataType | None
) -> tuple[TensorInfo, bool]:
    declared = site.node.declaration(index)
    if inferred is None:
        return declared or NOTHING_KNOWN.info, False
    if isinstance(inferred, DataType):
        inferred = _PLAIN[inferred]
    if isinstance(inferred, ImposedEncoding):
        inferred = TensorInfo(None, inferred.dtype, inferred.scale, inferred.offset)
        if declared is None or declared.dtype is inferred.dtype:
            return inferred, True
    if declared is None:
        if inferred.dtype in QUANTIZED and site.data_inputs:
            _check_inheritance(site, index, inferred)
        return inferred, True
    if declared.dtype is not inferred.dtype:
        label = _label(site, index)
        text = f"{label} must be {inferred.dtype}, but is declared {declared.dtype}"
        site.report(Code.OUTPUT_TYPE, text)
    return declared, declared.dtype is inferred.dtype


def _check_inheritance(site: Site, index: int, inherited: TensorInfo) -> None:
    if site.layer.changes_range():
        reason = f"{site.layer.title} changes the range of its values"
    elif inherited.is_per_axis:
        reason = "per-axis scales do not carry over"
    else:
        return
    text = f"{_label(site, index)} is {inherited.dtype} and needs a declared scale and offset"
    site.report(Code.QUANTIZATION, f"{text}, since {reason}")


def _settle_shape(site: Site, index: int) -> tuple[Dims, Dims]:
    """The shape to go on with, and the part of it that is beyond doubt."""
    dims, declared = site.inferred_dims(index), declared_shape(site, index)
    strict = site.options.shape_inference_method is ShapeInferenceMethod.ValidateOnly
    if not strict and (declared is None or (declared == dims and None not in declared)):
        return dims, dims
    inferred = numbers_of(dims)
    if strict and not site.layer.is_boundary and not is_known(declared):
        state = "has none" if declared is None else f"is declared {format_shape(declared)}"
        site.report(
            Code.UNDECLARED_SHAPE,
            f"ValidateOnly needs every output shape declared in full, but {_label(site, index)} "
            f"{state} (inference gives {format_shape(inferred)})",
        )
    if compatible(declared, inferred):
        return _settle_formulas(site, index)
    assert declared is not None
    assert inferred is not None
    if strict and site.options.allow_expanded_dims and _same_but_for_ones(declared, inferred):
        return declared, declared
    axes = clashing_axes(declared, inferred) if len(declared) == len(inferred) else []
    _report_mismatch(site, index, declared, axes)
    return declared, agreement(declared, inferred)


def _settle_formulas(site: Site, index: int) -> tuple[Dims, Dims]:
    """Where no two numbers clash. A file's note of a size does not hold a formula to it."""
    inferred, declaration = site.inferred_dims(index), site.node.declaration(index)
    declared = declaration.sizes if declaration and site.claim_holds else None
    if declared and inferred and declared != inferred and site.node.claim is None:
        pairs = [*zip(site.sizes[index] or (), map(Size, declared), strict=True)]
        if axes := [axis for axis, (size, own) in enumerate(pairs) if size.differs_from(own)]:
            _report_mismatch(site, index, declared, axes)
            return declared, agreement(declared, inferred)
        inferred = tuple(plainest(pair).dim for pair in pairs)
    is_stale = site.node.claim and site.dialect.stale_claims and not site.errors
    shape = inferred if is_stale and inferred is not None else merge(inferred, declared)
    return shape, shape


def _same_but_for_ones(declared: tuple[int | None, ...], inferred: tuple[int | None, ...]) -> bool:
    if not is_known(inferred):
        return True  # An unknown size may be 1; the run will tell.
    return without_ones(declared) == without_ones(inferred)


def _report_mismatch(site: Site, index: int, declared: Sequence[object], axes: list[int]) -> None:
    """With no axes to blame, the ranks differ."""
    if any(found.code is not Code.DECLARED_SHAPE for found in site.errors):
        return
    sizes, inferred = site.sizes[index] or [], site.inferred_dims(index)
    detail = "; ".join(f"axis {axis} is {sizes[axis].working}" for axis in axes)
    detail = detail or f"rank {len(sizes)}, not {len(declared)}"
    site.report(
        Code.DECLARED_SHAPE,
        f"a declared shape must equal the inferred one, but {_label(site, index)} is declared "
        f"{format_shape(declared)} and inference gives {format_shape(inferred)} ({detail})",
    )


def _check_quantization(site: Site, index: int, info: TensorInfo) -> None:
    only_decoded = bool(site.operands) and not site.inputs  # a Constant
    if problem := _scale_problem(info, only_decoded) or _axis_problem(site, info):
        site.report(Code.QUANTIZATION, problem.format(output=_label(site, index)))


def _scale_problem(info: TensorInfo, only_decoded: bool) -> str | None:
    # Weights of a dead channel have scale 0 in real files, and nothing divides by theirs.
    least = 0 if only_decoded else float(np.finfo(np.float32).smallest_subnormal)
    scales = info.scale if isinstance(info.scale, tuple) else (info.scale,)
    if min(scales) < least or max(scales) > 3e38 or math.isnan(sum(scales)):
        bad = next(scale for scale in scales if not least <= scale <= 3e38)
        return f"a quantized tensor needs a positive, finite scale, but {{output}} has {bad:g}"
    low, high = stored_range(info.dtype)
    offsets = info.offset if isinstance(info.offset, tuple) else (info.offset,)
    for offset in offsets:
        if not low <= offset <= high:
            return f"a {info.dtype} offset must be in {low}..{high}, but {{output}} has {offset}"
    return None


def _axis_problem(site: Site, info: TensorInfo) -> str | None:
    axis = info.quantization_dim
    if axis is not None and site.layer.values is Values.REQUANTIZED:
        return f"{site.layer.kind} needs one scale for {{output}}, not one for each of axis {axis}"
    return per_axis_problem(info)


def per_axis_problem(info: TensorInfo) -> str | None:
    """How per-axis scales fail to fit the shape, with `{output}` for the tensor's name."""
    axis, shape = info.quantization_dim, info.sizes
    if axis is None or shape is None:
        return None
    if not -len(shape) <= axis < len(shape):
        return f"quantization_dim is {axis}, but {{output}} is {format_shape(shape)}"
    for name, given in (("scale", info.scale), ("offset", info.offset)):
        if isinstance(given, tuple) and Size(shape[axis]).differs_from(len(given)):
            return (
                f"axis {axis} needs one {name} for each entry, but {{output}} is "
                f"{format_shape(shape)} and has {len(given)}"
            )
    return None
