"""Fourier transforms. A complex number is two entries on a last axis: real, imaginary."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from armviz.core.inference.diagnostics import Code, Fault, Severity
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import WHOLE, AxisRule, Reading, Readings, Taps
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, Array
from armviz.core.tensors.sizes import Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.agreement import Agreement

__all__ = ["Fourier", "RealFourier2d", "ShortTimeFourier"]


class _Fourier(Layer):
    family = Family.Matrix
    accepts = FLOATS
    keeps_axes = False
    in_armnn = False


def _as_pairs(spectrum: Array) -> Array:
    return np.stack([spectrum.real, spectrum.imag], -1)


def _from_pairs(x: Array) -> Array:
    """A last axis of size 1 holds real numbers."""
    return np.asarray(x[..., 0] + 1j * x[..., 1] if x.shape[-1] == 2 else x[..., 0])


@register
class Fourier(_Fourier):
    """The discrete Fourier transform along one axis, or its inverse. The last axis holds the real
    and the imaginary part, or only a real one. A real signal's spectrum is symmetric, so with
    `onesided` only its first `length / 2 + 1` frequencies are given, or taken by the inverse."""

    keeps_axes = True

    axis: int = param(-2, "The axis of time or frequency.", is_axis=True, card=OnCard.ALWAYS)
    length: int | None = param(
        None,
        "The signal is cut or zero-padded to this. Left out, the axis decides.",
        low=1,
        is_size=True,
    )
    inverse: bool = param(False, "From the spectrum back to the signal.")
    onesided: bool = param(False, "The signal is real, and the spectrum only its first half.")

    @property
    def _gives_reals(self) -> bool:
        return self.inverse and self.onesided

    def output_shape(self, site: Site) -> Sizes:
        sizes, axis = self._signal_sizes(site), self._axis(site)
        natural = (sizes[axis] - 1) * 2 if self._gives_reals else sizes[axis]
        length = natural if self.length is None else self.term("length")
        is_fitted = self._gives_reals and self.length is not None
        if is_fitted and sizes[axis].differs_from(length // 2 + 1):
            site.report(
                Code.RUNTIME_DEPARTS,
                f"a length of {length} takes {length // 2 + 1} frequencies, but {site.input()}. "
                "armviz cuts or pads them as ONNX says, which ONNX Runtime miscomputes",
                severity=Severity.Warning,
            )
        sizes[axis] = length // 2 + 1 if self.onesided and not self.inverse else length
        return [*sizes, 1 if self._gives_reals else 2]

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        sizes = self._signal_sizes(site)
        unknown = range(len(sizes)) if "axis" in site.feeds else [self._axis(site)]
        kept = [None if axis in unknown else size for axis, size in enumerate(sizes)]
        return [[*kept, 1 if self._gives_reals else 2]]

    def _signal_sizes(self, site: Site) -> list[Size]:
        """All but the last, which holds the parts of a number."""
        x = site.input()
        *sizes, parts = x.require_rank(max(x.rank, 2), "or more")
        allowed = (1, 2) if not self.onesided else (2,) if self.inverse else (1,)
        if all(parts.differs_from(count) for count in allowed):
            wanted = " or ".join(("1 (real)", "2 (complex)")[count - 1] for count in allowed)
            text = f"the input's last size must be {wanted}, but {x}"
            site.report(Code.SHAPE_MISMATCH, text, clashes=[x.at(x.rank - 1)])
        return sizes

    def _axis(self, site: Site) -> int:
        x = site.input()
        if (axis := site.axis("axis", x)) == x.rank - 1:
            text = f"axis cannot be the last, which holds the parts, but is {self.axis} ({x})"
            raise Fault(Code.AXIS, text, field="axis", suggest=[{"axis": -2}])
        return axis

    def compute(self, site: Site, x: Array) -> Array:
        signal, axis, shape = _from_pairs(x), self._axis(site), site.known_output_shape()
        if 0 in (*shape, x.size):
            return np.zeros(shape, x.dtype)
        if self._gives_reals:
            return np.fft.irfft(signal, self.length, axis)[..., None]
        transform = np.fft.rfft if self.onesided else np.fft.ifft if self.inverse else np.fft.fft
        return _as_pairs(transform(signal, self.length, axis))

    def reading(self, site: Site, output: int) -> Readings:
        shape, axis = site.input().known_shape, self._axis(site)
        rules: list[AxisRule] = [*range(len(shape) - 1), WHOLE]
        rules[axis] = WHOLE
        length = self.length or shape[axis] * 2
        if (used := length // 2 + 1 if self._gives_reals else length) < shape[axis]:
            taps = site.known_output_shape()[axis], used
            rules[axis] = Taps(axis, np.broadcast_to(np.arange(used), taps))
        return {"input": Reading(rules)}

    @classmethod
    def example(cls) -> Example:
        wave = np.cos(np.arange(8, dtype=np.float32) * np.float32(np.pi / 2))
        return Example(cls(onesided=True), {"input": wave.reshape(1, 8, 1)})


@register
class RealFourier2d(_Fourier):
    """The Fourier transform of the last two axes, each first cut or zero-padded to its length.
    A real input's spectrum is symmetric, so only the first `fft_width / 2 + 1` frequencies of the
    last axis are kept. A new last axis holds the real and the imaginary part."""

    fft_height: int = param(1, "The length of the transform down the rows.", low=1, group="length")
    fft_width: int = param(doc="The length of the transform along each row.", low=1, group="length")

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        *batch, _, _ = x.require_rank(max(x.rank, 2), "or more")
        return [*batch, self.term("fft_height"), self.term("fft_width") // 2 + 1, 2]

    def compute(self, site: Site, x: Array) -> Array:
        return _as_pairs(np.fft.rfft2(x, (self.fft_height, self.fft_width)))

    @classmethod
    def example(cls) -> Example:
        return Example(cls(fft_width=8), {"input": TensorInfo((1, 8))})


@register
class ShortTimeFourier(_Fourier):
    """Cuts a batch × time × 1 signal into overlapping frames, multiplies each by the window, and
    takes its Fourier transform. The output is batch × frames × frequencies × 2: the real and the
    imaginary part. A signal whose last size is 2 is complex too."""

    slots = (Slot("signal"), Slot("window", optional=True))

    frame_step: int = param(doc="The distance between the starts of two frames.", low=1)
    frame_length: int | None = param(None, "Left out, it is the window's length.", low=1)
    onesided: bool = param(True, "Keep only the first half of a real signal's symmetric spectrum.")

    def output_shape(self, site: Site) -> Sizes:
        sizes, x, window = Agreement(site), site.input(), site.optional("window")
        if window is None and self.frame_length is None:
            text = "frame_length or a window must be given, but neither is"
            raise Fault(Code.FIELD_VALUE, text, field="frame_length", suggest=[{"frame_length": 1}])
        sizes.fix("frame_length", self.term("frame_length"))
        sizes.match(window, "frame_length")
        length = sizes["frame_length"]
        batch, time, *_ = self._signal_sizes(site)
        if time.is_below(length) or length.is_below(1):
            text = f"a frame must hold 1 to {time} samples, since {x}, but holds {length}"
            raise Fault(Code.WINDOW, text, field="frame_length", clashes=[x.at(1)])
        frames = (time - length) // self.term("frame_step") + 1
        return [batch, frames, length // 2 + 1 if self.onesided else length, 2]

    def _signal_sizes(self, site: Site) -> list[Size]:
        x = site.input()
        if x.has_rank and x.rank == 2:  # PyTorch exports it so, and ONNX Runtime takes it.
            return x.sizes
        sizes = x.require_rank(3, "batch × time × 1")
        if sizes[2].differs_from(1, 1 if self.onesided else 2):
            text = f"the signal's last size must be 1, or 2 without onesided, but {x}"
            raise Fault(Code.SHAPE_MISMATCH, text, clashes=[x.at(2)])
        return sizes

    def open_shapes(self, site: Site) -> Sequence[Sizes]:
        return [[None, None, None, 2]]

    def compute(self, site: Site, x: Array, window: Array | None) -> Array:
        x = _from_pairs(x) if x.ndim == 3 else x
        length = self.frame_length if window is None else len(window)
        frames = sliding_window_view(x, length or 1, axis=1)[:, :: self.frame_step]
        transform = np.fft.rfft if self.onesided else np.fft.fft
        return _as_pairs(transform(frames if window is None else frames * window))

    @classmethod
    def example(cls) -> Example:
        wave = np.cos(np.arange(16, dtype=np.float32) * np.float32(np.pi / 2))
        return Example(cls(frame_step=4, frame_length=8), {"signal": wave.reshape(1, 16, 1)})
