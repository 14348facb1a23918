"""FullyConnected."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from armviz.core.dims.dim import Whole
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.reading import WHOLE, Element, Formula, Patch, Reading, Readings, listed
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Size, Sizes, product
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.agreement import clashes_in
from armviz.layers._rules.weights import Weighted

__all__ = ["FullyConnected"]


@register
class FullyConnected(Weighted):
    """Connects every input to every output: each output is a weighted sum of all the inputs, plus
    a bias. The input is flattened into rows, one for each item of the batch, and multiplied by
    the weights, which are `[inputs, outputs]`."""

    family = Family.Matrix
    keeps_axes = False

    transpose_weight_matrix: bool = param(
        False, "The weights are [outputs, inputs].", card=OnCard.NEVER
    )
    constant_weights: bool = param(
        True,
        "Tells an Arm NN backend that the weights never change. The result is the same.",
        card=OnCard.NEVER,
        advanced=True,
    )
    keep_num_dims: bool = param(
        False, "Work on the last axis alone, and keep the axes before it.", extra=True
    )

    def axis_letters(self, slot: str) -> str | None:
        return ("OI" if self.transpose_weight_matrix else "IO") if slot == "weights" else None

    def weight_sizes(self, site: Site) -> dict[str, int]:
        (weights := site.input("weights")).require_rank(2)
        return {"outputs": weights.known_shape[not self.transpose_weight_matrix]}

    def weight_shapes(self, site: Site, sizes: Mapping[str, int]) -> dict[str, tuple[int, ...]]:
        x, outputs = site.input(), sizes["outputs"]
        row = x.sizes[-1:] if self.keep_num_dims or x.rank < 2 else x.sizes[1:]
        shape = product(row).value or 1, outputs
        return {
            "weights": shape[::-1] if self.transpose_weight_matrix else shape,
            "bias": (outputs,),
        }

    def output_shape(self, site: Site) -> Sizes:
        x, weights = site.input(), site.input("weights")
        axis = int(self.transpose_weight_matrix)
        sizes = weights.require_rank(2, "outputs, inputs" if axis else "inputs, outputs")
        inputs, outputs = sizes[axis], sizes[1 - axis]
        if (rows := self._rows(site, x, inputs)) is None:
            # The weights may be the wrong way round, so their other size is in doubt too.
            return [*x.sizes[:-1], None] if self.keep_num_dims else [None, None]
        self.check_channels(site, outputs, 1 - axis)
        return [*rows, outputs]

    def _rows(self, site: Site, x: Operand, inputs: Size) -> list[Size] | None:
        """The output's leading sizes, or None if the input cannot be cut into such rows."""
        if not (x.has_rank or self.keep_num_dims):
            return [Size(None)]
        sizes = x.require_rank(max(x.rank, 1))
        if self.keep_num_dims:
            rows, length = sizes[:-1], sizes[-1]
        elif not site.dialect.flexible_ranks:
            rows, length = (sizes[:1], product(sizes[1:])) if x.rank > 1 else ([Size(1)], sizes[0])
        elif inputs.dim is not None and sizes[-1].dim == inputs.dim and x.rank > 1:
            rows, length = [product(sizes[:-1])], sizes[-1]
        else:  # TFLite makes as many rows as the elements fill.
            rows, length = [product(sizes) // inputs], product(sizes)
            if inputs.dim and not (rows[0] * inputs).differs_from(length):
                return rows
        if not length.differs_from(inputs):
            return rows
        weights = site.input("weights")
        site.report(
            Code.CHANNELS,
            f"the weights expect rows of {inputs} inputs, but {x}, so a row has {length.working} "
            f"({weights})",
            clashes=clashes_in(length, inputs),
            suggest=[
                {"transpose_weight_matrix": not self.transpose_weight_matrix},
                {"keep_num_dims": not self.keep_num_dims},
            ],
        )
        return None

    def compute(self, site: Site, x: Array, weights: Array, bias: Array | None) -> Array:
        matrix = weights.T if self.transpose_weight_matrix else weights
        shape = site.known_output_shape()
        rows = x.reshape(math.prod(shape[:-1]), len(matrix))
        sums = rows @ matrix.astype(x.dtype, copy=False)
        return self.finish(site, sums, bias).reshape(shape)

    def macs(self, site: Site) -> Whole:
        rows = math.prod(site.known_output_dims()[:-1])
        return rows * math.prod(site.input("weights").known_dims)

    def reading(self, site: Site, output: int) -> Readings:
        *rows, outputs = site.known_output_shape()
        inputs = site.input("weights").known_shape[self.transpose_weight_matrix]
        last = len(rows)
        return {
            "input": Reading([*range(last), WHOLE], (*rows, inputs)),
            "weights": Reading([last, WHOLE] if self.transpose_weight_matrix else [WHOLE, last]),
            "bias": listed(outputs, last),
        }

    def arithmetic(
        self, site: Site, at: Element, x: Patch, weights: Patch, bias: Patch | None
    ) -> Formula:
        return self.weighted_formula(x, weights.values.ravel(), bias)

    @classmethod
    def example(cls) -> Example:
        total_and_first = np.array([[1, 1], [1, 0], [1, 0]], np.float32)
        inputs: dict[str, Any] = {"input": TensorInfo((2, 3)), "weights": total_and_first}
        return Example(cls(), {**inputs, "bias": np.array([0, 10], np.float32)})
