"""What the normalizations share: their types, their `eps`, and their learned scale and shift."""

from typing import Any

import numpy as np

from armviz.core.formulas import factor, filled, mean_of, number, plus, product_of
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.reading import Element, Formula, Patch, Reading
from armviz.core.tensors.dtypes import REALS, Array, DataType
from armviz.core.tensors.sizes import Size
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import listing
from armviz.layers._rules.agreement import may_have


class Rescaling(Layer):
    """The output has the first input's type. Learned inputs may have any real type."""

    family = Family.Normalization

    def output_type(self, site: Site) -> TensorInfo | DataType:
        for learned in site.inputs[1:]:
            learned.require_type(REALS)
        return super().output_type(site)

    def changes_range(self) -> bool:
        return True


def eps_param(default: float) -> Any:
    return param(default, "Keeps the divisor from zero.", span=(0, 1), card=OnCard.NEVER)


def check_per_channel(site: Site, count: Size, axis: int, unit: str = "channel") -> None:
    """Report the learned inputs that are not lists of `count` values, as one fault."""
    x, *learned = site.inputs
    if wrong := [each for each in learned if not may_have(each, [count])]:
        site.report(
            Code.CHANNELS,
            f"{listing(each.slot for each in wrong)} must hold one value for each {unit}, {count} "
            f"({x}), but {listing(dict.fromkeys(map(str, wrong)))}",
            clashes=[*(each.at(0 if each.rank == 1 else None) for each in wrong), x.at(axis)],
        )


def scale_and_shift(values: Array, scale: Array | float, shift: Array | float | None) -> Array:
    """In place."""
    values *= scale
    if shift is not None:
        values += shift
    return values


def per_channel(site: Site, axis: int) -> dict[str, Reading]:
    """The readings of the learned inputs, which are lists along one axis."""
    return {learned.slot: Reading([axis]) for learned in site.inputs[1:]}


def standard_score(
    x: float, mean: float, variance: float, eps: float, gain: float, shift: float
) -> str:
    """`2·(0.5 − 0.1) / √(4 + 1e−05) + 1`, without a gain of 1 or a shift of 0."""
    text = filled("({} − {}) / √({} + {})", x, mean, variance, eps)
    text = text if gain == 1 else f"{number(gain)}·{text}"
    return plus(text, shift) if shift else text


def moments(x: Patch) -> tuple[float, float, list[str]]:
    """The mean and the variance, and the steps that give them."""
    values = x.values.astype(np.float64)
    mean, variance = (
        (float(values.mean()), float(values.var())) if values.size else (np.nan, np.nan)
    )
    squares = mean_of(values, f"({{}} − {factor(mean)})²")
    steps = [
        f"mean = {mean_of(values)} = {number(mean)}",
        f"variance = {squares} = {number(variance)}",
    ]
    return mean, variance, steps


def standardizing(at: Element, x: Patch, eps: float, gain: float, shift: float) -> Formula:
    mean, variance, steps = moments(x)
    return Formula(standard_score(x.own(at), mean, variance, eps, gain, shift), steps=steps)


def rms_formula(at: Element, x: Patch, eps: float, gain: float, shift: float) -> Formula:
    text = f"{product_of([gain, x.own(at)])} / √({plus(mean_of(x.values, '{}²'), eps)})"
    return Formula(plus(text, shift) if shift else text)
