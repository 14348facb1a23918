"""Spectra and noise."""

import numpy as np

from armviz import layers as L
from armviz.formats.onnx.layer_writer import LayerWriter, Results, export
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
    seed = np.float32(op.attribute("seed", op.place)).view(np.uint32)
    fields = {name: op.attribute(name) for name in ("mean", "scale")}
    use = op.layer(L.RandomNormal, op[0], seed=seed, **fields)
    return use.declaring(op.type_attribute("dtype") or (op[0].dtype if op.declared() else None))


# Writing


@export(L.Fourier)
def write_dft(w: LayerWriter) -> Results:
    return w.op("DFT", w.x, **w.fields("axis", "inverse", "onesided", dft_length="length"))


@export(L.ShortTimeFourier)
def write_stft(w: LayerWriter) -> Results:
    settings = w.fields("frame_step", "frame_length", "onesided")
    return w.op("STFT", w.x, window=w.optional("window"), **settings)


@export(L.RandomNormal)
def write_random_normal(w: LayerWriter) -> Results:
    seed = np.uint32(w.layer.seed % 2**32).view(np.float32)
    settings = w.fields("mean", "scale")
    return w.op("RandomNormalLike", w.x, seed=seed, dtype=w.site.output.dtype, **settings)
