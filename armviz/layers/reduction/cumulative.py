"""Running sums and products."""

from enum import auto

import numpy as np

from armviz.core.choice import Choice
from armviz.core.formulas import product_of, sum_of
from armviz.core.inference.site import Site
from armviz.core.layer.fields import OnCard, param
from armviz.core.reading import NO_TAP, Element, Formula, Patch, Reading, Readings, Taps, aligned
from armviz.core.registry import alias, register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Sizes
from armviz.kernels.elementwise import as_float
from armviz.layers.reduction._base import AlongAxis

__all__ = ["CumSum", "Cumulative", "CumulativeOperation"]


class CumulativeOperation(Choice):
    Sum = auto()
    Prod = auto()
    LogSumExp = auto()


_LONGEST_TRACED = 2048
"""A table of all that each total reads grows with the square of the axis."""


_STEPS: dict[CumulativeOperation, np.ufunc] = {
    CumulativeOperation.Sum: np.add,
    CumulativeOperation.Prod: np.multiply,
    CumulativeOperation.LogSumExp: np.logaddexp,
}


@register
class Cumulative(AlongAxis):
    """Keeps a running total along an axis, so the shape stays: the Sum of 1 2 3 is 1 3 6. An
    exclusive total leaves out the element's own value (0 1 3), and a reverse one starts from the
    far end (6 5 3)."""

    in_armnn = False

    operation: CumulativeOperation = param(
        CumulativeOperation.Sum, "How each element joins the total.", card=OnCard.ALWAYS
    )
    exclusive: bool = param(False, "Leave each element out of its own total.")
    reverse: bool = param(False, "Run from the end of the axis to its start.")

    def changes_range(self) -> bool:
        return True

    def output_shape(self, site: Site) -> Sizes:
        site.axis("axis", site.input())
        return site.input().sizes

    def open_shapes(self, site: Site) -> list[Sizes]:
        return [site.input().sizes]

    def compute(self, site: Site, x: Array) -> Array:
        step = _STEPS[self.operation]
        if self.operation is CumulativeOperation.LogSumExp:
            x = as_float(x)
        totals = np.full_like(x, step.identity)
        source, target = (np.moveaxis(each, self.axis, 0) for each in (x, totals))
        if self.reverse:
            source, target = source[::-1], target[::-1]
        if self.exclusive:
            source, target = source[:-1], target[1:]
        step.accumulate(source, dtype=x.dtype, out=target)
        return totals

    def reading(self, site: Site, output: int) -> Readings:
        x = site.input()
        axis = site.axis("axis", x)
        if (size := x.known_shape[axis]) > _LONGEST_TRACED:
            return {"input": aligned(x.rank, whole=[axis])._replace(exact=False)}
        counts = np.tri(size, k=-self.exclusive, dtype=bool)
        taps = Taps(axis, np.where(counts.T if self.reverse else counts, np.arange(size), NO_TAP))
        return {"input": Reading([taps if n == axis else n for n in range(x.rank)])}

    def arithmetic(self, site: Site, at: Element, x: Patch) -> Formula:
        if self.operation is CumulativeOperation.Sum:
            return Formula(sum_of(x.values), {"input": 1})
        if self.operation is CumulativeOperation.Prod:
            return Formula(product_of(x.values))
        return Formula(f"log({sum_of(x.values, 'exp({})')})")


CumSum = alias("CumSum", Cumulative, operation=CumulativeOperation.Sum)
