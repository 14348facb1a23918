"""Layers that turn scores into probabilities."""

import numpy as np

from armviz.core.cache import cached_on_site
from armviz.core.formulas import call, filled, number, sum_of
from armviz.core.inference.declarations import ImposedEncoding
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import param
from armviz.core.layer.traits import Family
from armviz.core.reading import Element, Formula, Patch, Readings, aligned
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.statistics import max_over, sum_over

__all__ = ["Hardmax", "LogSoftmax", "Softmax"]

_PROBABILITIES = {
    DataType.QAsymmU8: TensorInfo(None, DataType.QAsymmU8, 1 / 256, 0),
    DataType.QAsymmS8: TensorInfo(None, DataType.QAsymmS8, 1 / 256, -128),
    DataType.QSymmS8: TensorInfo(None, DataType.QSymmS8, 1 / 128, 0),
    DataType.QSymmS16: TensorInfo(None, DataType.QSymmS16, 1 / 32768, 0),
}


class _Scores(Layer):
    family = Family.Normalization

    axis: int = param(-1, "The axis that holds the scores.", is_axis=True)
    flatten: bool = param(
        False,
        "Take this axis and all later ones as one, as ONNX does before opset 13.",
        extra=True,
        advanced=True,
    )

    def output_type(self, site: Site) -> TensorInfo:
        """Undeclared, a quantized output spans 0..1."""
        common = site.common_type(site.inputs, self.accepts)
        return _PROBABILITIES.get(common.dtype, common)

    def output_shape(self, site: Site) -> Sizes:
        self._axes(site)
        return site.input().sizes

    @cached_on_site
    def _axes(self, site: Site) -> range:
        axis = site.axis("axis", site.input())
        return range(axis, site.input().rank if self.flatten else axis + 1)

    def reading(self, site: Site, output: int) -> Readings:
        return {"input": aligned(site.input().rank, whole=self._axes(site))}


class _Exponential(_Scores):
    beta: float = param(1.0, "Multiplies the scores first: higher is sharper.", span=(0, 5))

    def _below_peak(self, x: Array, axes: range) -> Array:
        """The scores less their greatest, which changes no result and keeps `exp` finite."""
        if self.beta != 1:
            x = x * self.beta
        return np.asarray(x - max_over(x, axes))

    @property
    def _score(self) -> str:
        """A template for one score."""
        return "{}" if self.beta == 1 else f"{number(self.beta)}·{{}}"


@register
class Softmax(_Exponential):
    """Turns the scores along one axis into probabilities: `exp(beta·x)`, divided by its sum, so
    each is between 0 and 1 and together they make 1. The shape and the order stay. A large `beta`
    gives nearly all to the winner, and 0 gives every entry the same. As in Arm NN, a QAsymmU8
    output has scale 1/256 and offset 0, whatever is declared."""

    def output_type(self, site: Site) -> TensorInfo:
        usual = super().output_type(site)
        if site.dialect.fixed_encodings and usual.dtype is DataType.QAsymmU8:
            return ImposedEncoding(None, usual.dtype, usual.scale, usual.offset)
        declared = site.node.declaration(0)
        may_widen = site.dialect.mixed_types and usual.is_quantized
        if may_widen and declared and declared.dtype is DataType.QSymmS16:
            return declared  # TFLite gives finer probabilities from 8-bit scores.
        return usual

    def compute(self, site: Site, x: Array) -> Array:
        axes = self._axes(site)
        weights = self._below_peak(x, axes)
        np.exp(weights, out=weights)
        weights /= sum_over(weights, axes)
        return weights

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        weight = f"exp({self._score})"
        return Formula(f"{filled(weight, x.own(at))} / ({sum_of(x.values, weight)})")


@register
class LogSoftmax(_Exponential):
    """The logarithm of Softmax, computed in one step so that tiny probabilities do not vanish:
    `beta·x − log Σ exp(beta·x)` along one axis. Every result is at most 0, and the shape stays."""

    def changes_range(self) -> bool:
        return True

    def compute(self, site: Site, x: Array) -> Array:
        axes = self._axes(site)
        scores = self._below_peak(x, axes)
        # The winner's weight is 1. Summing the rest apart keeps what 1 + 1e-8 would round away.
        wins = (scores == 0).astype(scores.dtype)
        rest = sum_over(np.exp(scores) - wins, axes) + (sum_over(wins, axes) - 1)
        scores -= np.log1p(rest)
        return scores

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        total = sum_of(x.values, f"exp({self._score})")
        return Formula(f"{filled(self._score, x.own(at))} − log({total})")


@register
class Hardmax(_Scores):
    """Puts a 1 at the greatest score along one axis, and 0 everywhere else: what Softmax tends to
    as its `beta` grows. Of equal scores, the first wins. The shape stays."""

    in_armnn = False

    def compute(self, site: Site, x: Array) -> Array:
        if not x.size:
            return x
        axes = self._axes(site)
        scores = x.reshape(*x.shape[: axes.start], -1, *x.shape[axes.stop :])
        marks = np.zeros_like(scores)
        np.put_along_axis(marks, scores.argmax(axes.start, keepdims=True), 1, axes.start)
        return marks.reshape(x.shape)

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        return Formula(f"({number(x.own(at))} is the first {call('max', x.values)})")
