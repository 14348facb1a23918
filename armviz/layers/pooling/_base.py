"""What pools make of the elements in a window."""

from enum import auto

import numpy as np

from armviz.core.choice import Choice
from armviz.core.formulas import call, norm_of, sum_of
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.reading import Formula
from armviz.core.tensors.dtypes import NUMBERS, REALS, Array, DataType
from armviz.core.tensors.tensor import TensorInfo
from armviz.kernels.pooling import averaged, window_max, window_sum
from armviz.kernels.windows import Window


class PoolingAlgorithm(Choice):
    Max = auto()
    Average = auto()
    L2 = auto()
    Lp = auto()


class Summarizing(Layer):
    """A layer that gives one number for each window on each channel."""

    family = Family.Pooling
    accepts = NUMBERS
    keeps_values = True

    pool_type: PoolingAlgorithm = param(
        PoolingAlgorithm.Max,
        "L2 is the root of the mean square. Lp, which Arm NN lacks, is the p-norm.",
        card=OnCard.ALWAYS,
    )
    p: int = param(2, "The power in Lp.", low=1, span=(1, 4), extra=True)

    def idle_fields(self) -> set[str]:
        return super().idle_fields() | (set() if self.pool_type is PoolingAlgorithm.Lp else {"p"})

    def changes_range(self) -> bool:
        return self.pool_type is PoolingAlgorithm.Lp

    def output_type(self, site: Site) -> TensorInfo | DataType:
        is_max = self.pool_type is PoolingAlgorithm.Max
        return site.common_type(site.data_inputs, self.accepts if is_max else REALS)

    def summarize(self, x: Array, windows: list[Window], with_padding: bool = False) -> Array:
        match self.pool_type:
            case PoolingAlgorithm.Max:
                return window_max(x, windows)
            case PoolingAlgorithm.Average:
                return averaged(window_sum(x, windows), windows, with_padding)
            case PoolingAlgorithm.L2:
                squares = window_sum(np.square(x), windows)
                return np.asarray(np.sqrt(averaged(squares, windows, with_padding)))
            case PoolingAlgorithm.Lp:
                return np.asarray(window_sum(abs(x) ** float(self.p), windows) ** (1 / self.p))

    def summary_formula(self, values: Array, count: int) -> Formula:
        """The arithmetic of one window, whose mean divides by `count`."""
        match self.pool_type:
            case PoolingAlgorithm.Max:
                return Formula(call("max", values))
            case PoolingAlgorithm.Average:
                return Formula(f"({sum_of(values)}) / {count:,}", {"input": 1 / max(count, 1)})
            case PoolingAlgorithm.L2:
                return Formula(f"√(({sum_of(values, '{}²')}) / {count:,})")
            case PoolingAlgorithm.Lp:
                return Formula(norm_of(values, self.p))
