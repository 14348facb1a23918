"""Spectra and noise."""

import numpy as np

from armviz import layers as L
from armviz.formats.onnx.operators import OnnxOperator, Use, operator


@operator("DFT")
def dft(op: OnnxOperator) -> Use:
    flags = {name: bool(op.attribute(name)) for name in ("inverse", "onesided")}
    axis = op.optional(2) or op.attribute("axis")
    return op.layer(L.Fourier, op[0], length=op.optional(1), axis=axis, **flags)


@operator("STFT")
def stft(op: OnnxOperator) -> Use:
    fields = {"frame_step": op[1], "frame_length": op.optional(3)}
    onesided = op.attribute("onesided")
    return op.layer(L.ShortTimeFourier, op[0], op.optional(2), onesided=onesided, **fields)


@operator("RandomNormalLike")
def random_normal(op: OnnxOperator) -> Use:
    """Without a seed, each node gets noise of its own."""
    seed = np.float32(op.attribute("seed", op.origin.index)).view(np.uint32)
    fields = {name: op.attribute(name) for name in ("mean", "scale")}
    use = op.layer(L.RandomNormal, op[0], seed=seed, **fields)
    return use.declaring(op.type_attribute("dtype") or (op[0].dtype if op.declared() else None))
