"""Determinant."""

import numpy as np

from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.traits import Family
from armviz.core.reading import Readings, reduced
from armviz.core.registry import register
from armviz.core.tensors.dtypes import FLOATS, Array
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo

__all__ = ["Determinant"]


@register
class Determinant(Layer):
    """Gives the determinant of each square matrix in the last two axes, and drops those axes."""

    family = Family.Matrix
    accepts = FLOATS
    keeps_axes = False
    in_armnn = False

    def output_shape(self, site: Site) -> Sizes:
        x = site.input()
        *batch, rows, columns = x.require_rank(max(x.rank, 2), "or more")
        if rows.differs_from(columns):
            clashes = [x.at(x.rank - 2), x.at(x.rank - 1)]
            site.report(Code.SHAPE_MISMATCH, f"a matrix must be square, but {x}", clashes=clashes)
        return site.scalar_if_empty(batch)

    def compute(self, site: Site, x: Array) -> Array:
        return np.asarray(np.linalg.det(x))

    def reading(self, site: Site, output: int) -> Readings:
        rank = site.input().rank
        return {"input": reduced(rank, (rank - 2, rank - 1), keep_dims=False)}

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"input": TensorInfo((2, 3, 3))})
