"""TFLite's own rules of quantization, on top of each layer's."""

import math

import numpy as np

from armviz.core.inference.diagnostics import Code, Severity
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.dialect import Dialect
from armviz.core.tensors.dtypes import QUANTIZED, Array, DataType, stored_range
from armviz.core.tensors.tensor import TensorInfo

U8, S8, S16 = DataType.QAsymmU8, DataType.QAsymmS8, DataType.QSymmS16

# Besides the layers that only move data, these work on stored values, whatever their scale.
_SCALE_BLIND = frozenset(
    {"Pooling2d Max", "Pooling2d Average", "Resize", "Select", "Reduce Max", "Reduce Min"}
)
# Converters have long given these two different scales, so there it is never more than a warning.
_EXTREMES = frozenset({"ElementwiseBinary Maximum", "ElementwiseBinary Minimum"})
# LiteRT refuses any difference in these, and in an int8 Concat. The others run regardless.
_EXACT = frozenset(
    {
        *("Stack", "ExpandDims", "SpaceToBatchNd", "BatchToSpaceNd"),
        *("Pad Reflect", "Pad Symmetric", "Reduce Max", "Reduce Min"),
    }
)
_FIXED_OUTPUTS: dict[tuple[str, DataType], tuple[float, int | None]] = {
    ("Softmax", S8): (1 / 256, -128),
    ("Softmax", S16): (1 / 32768, 0),
    ("LogSoftmax", U8): (1 / 16, 255),
    ("LogSoftmax", S8): (1 / 16, 127),
    ("Activation Sigmoid", U8): (1 / 256, None),
    ("Activation Sigmoid", S8): (1 / 256, None),
    ("Activation Sigmoid", S16): (1 / 32768, 0),
    ("Activation TanH", S16): (1 / 32768, 0),
    ("L2Normalization", U8): (1 / 128, 128),
    ("L2Normalization", S8): (1 / 128, 0),
}
_VARIANT_FIELDS = {
    "Activation": "function",
    "ElementwiseBinary": "operation",
    "Pad": "padding_mode",
    "Pooling2d": "pool_type",
    "Reduce": "reduce_operation",
}
_BIAS_DRIFT = 0.02
"""How far LiteRT lets a bias scale stray, in steps of the output."""


def _check(site: Site) -> None:
    if not site.facts or site.output.dtype not in QUANTIZED or not site.inputs:
        return
    if _ignores_scales(site):
        _check_kept(site)
    elif (expected := _bias_scales(site)) is not None:
        _check_bias(site, expected)
    elif fixed := _FIXED_OUTPUTS.get((_variant(site), site.output.dtype)):
        _check_fixed(site, *fixed)


def _reads_as(site: Site, operand: Operand) -> TensorInfo:
    """What LiteRT takes an input's stored values to mean, whatever the file says."""
    info = operand.fact.info
    if not site.facts or (output := site.output).dtype not in QUANTIZED or output.is_per_axis:
        return info
    if operand.is_data and info.dtype is output.dtype and _ignores_scales(site):
        return output.with_shape(info.shape)
    if operand.slot == "bias" and (scales := _bias_scales(site)) is not None:
        stated = np.asarray(info.scale)
        if stated.shape != scales.shape or not np.allclose(stated, scales, 1e-6, 0):
            return TensorInfo(info.shape, info.dtype, scales, 0, 0)
    return info


def _variant(site: Site) -> str:
    """The kind of layer, with the setting that picks TFLite's operator: `Pooling2d Max`."""
    kind = site.layer.kind
    field = _VARIANT_FIELDS.get(kind)
    return f"{kind} {getattr(site.layer, field)}" if field else kind


def _ignores_scales(site: Site) -> bool:
    if site.layer.moves_data():
        return site.layer.kind != "Concat" or site.output.dtype is not U8
    return (variant := _variant(site)) in _SCALE_BLIND or variant in _EXTREMES


def _check_kept(site: Site) -> None:
    pairs = ((x, output) for output in dict.fromkeys(site.outputs) for x in site.data_inputs)
    for x, output in pairs:
        if x.dtype is not output.dtype or x.info.same_encoding(output):
            continue
        refused = _breaks_the_model(site, x.info, output)
        effect = "" if refused else "; LiteRT passes the stored values on unchanged"
        site.report(
            Code.QUANTIZATION,
            f"in TFLite, {site.layer.title} must keep its input's scale and offset, but {x.name} "
            f"is {x.info.formula} and the output is {output.formula}{effect}",
            clashes=[x.at()],
            severity=Severity.Error if refused else Severity.Warning,
        )
        return


def _breaks_the_model(site: Site, given: TensorInfo, output: TensorInfo) -> bool:
    """Whether LiteRT refuses it or, against the int8 specification, misreads by over a step."""
    variant = _variant(site)
    if variant in _EXACT or (variant == "Concat" and output.dtype is S8):
        return True
    if output.dtype is U8 or variant in _EXTREMES or given.is_per_axis or output.is_per_axis:
        return False
    ends = np.array(stored_range(output.dtype))
    misread = (ends - given.offset) * given.scale - (ends - output.offset) * output.scale
    return bool(np.abs(misread).max() > output.scale)


def _bias_scales(site: Site) -> Array | None:
    """The input's scale times the weights', if the layer adds an integer bias to such products."""
    weights, bias = site.operands.get("weights"), site.operands.get("bias")
    if weights is None or bias is None or bias.fact.info.dtype.numpy.kind != "i":
        return None
    x, w = site.input().fact.info, weights.fact.info
    if x.dtype not in QUANTIZED or x.is_per_axis or w.dtype not in QUANTIZED:
        return None
    scales = np.asarray(w.scale) * x.scale
    return scales if not w.is_per_axis or scales.size == bias.fact.info.size else None


def _check_bias(site: Site, expected: Array) -> None:
    bias = site.input("bias")
    stated = np.asarray(bias.info.scale)
    if not bias.info.is_quantized or site.output.is_per_axis:
        return
    if stated.size not in (1, bias.info.size):
        return  # The bias has a fault of its own.
    stated, expected = np.broadcast_arrays(stated.ravel(), expected.ravel())
    drift = np.abs(stated - expected) / site.output.scale
    wrong = drift > _BIAS_DRIFT
    if (far := np.abs(stated - expected) > 0.01 * expected).any() and bias.value is not None:
        wrong = wrong | (far & (drift * np.abs(bias.value.ravel().astype(float)) > 1))
    if wrong.any():
        at = int(wrong.argmax()) % len(stated)
        x, product = site.input().info.scale, expected[at]
        site.report(
            Code.QUANTIZATION,
            "in TFLite, a bias scale must equal the input's scale times the weights', "
            f"{x:.6g} × {product / x:.6g} = {product:.6g}, but {bias.name} has {stated[at]:.6g}"
            + (f" in channel {at}" if len(stated) > 1 else ""),
            clashes=[bias.at()],
        )


def _check_fixed(site: Site, scale: float, offset: int | None) -> None:
    output = site.output
    if isinstance(output.scale, tuple) or site.input().dtype is not output.dtype:
        return
    if not math.isclose(output.scale, scale, rel_tol=1e-3) or offset not in (None, output.offset):
        needed = f"scale 1/{1 / scale:g}" + ("" if offset is None else f" and offset {offset}")
        site.report(
            Code.QUANTIZATION,
            f"in TFLite, a {output.dtype} {site.layer.title} must give {needed}, "
            f"but the output is {output.formula}",
        )


TFLITE = Dialect("TFLite", _check, _reads_as, stale_claims=True)
