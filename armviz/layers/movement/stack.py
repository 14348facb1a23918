"""Stack."""

import numpy as np

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example
from armviz.core.layer.fields import Ints, OnCard, param
from armviz.core.layer.traits import Slot
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import clashing_axes, format_shape
from armviz.core.tensors.sizes import FieldTerm, Size, Sizes
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import listing
from armviz.layers._rules.agreement import may_have, shared_sizes
from armviz.layers.movement._base import Moving

__all__ = ["Stack"]


@register
class Stack(Moving):
    """Joins tensors of one shape along a new axis, so the rank grows by one. The new axis is
    inserted at `axis`, and its size is the number of inputs: three 2×4 tensors stack to 3×2×4 on
    axis 0, and to 2×4×3 on axis 2. To join along an axis that exists, use Concat."""

    slots = (Slot("input", many=True),)
    keeps_axes = False

    axis: int = param(
        0, "Where the new axis goes: 0 to the rank.", is_axis=True, card=OnCard.ALWAYS
    )
    num_inputs: int | None = param(
        None, "Checked against the connected inputs, if given.", card=OnCard.NEVER
    )
    input_shape: Ints | None = param(
        None, "Checked against every input, if given.", low=0, per_axis=True, card=OnCard.NEVER
    )

    def output_shape(self, site: Site) -> Sizes:
        inputs = site.inputs
        site.repeats("num_inputs", len(inputs), "the number of connected inputs")
        ranked = [x for x in inputs if x.has_rank]
        if not ranked:
            raise NotKnown
        sizes = (
            shared_sizes(site, ranked) if self.input_shape is None else self._given(site, ranked)
        )
        axis = site.axis("axis", ranked[0], added=1, signed=False)
        count = len(inputs) if self.num_inputs in (None, len(inputs)) else None
        return [*sizes[:axis], FieldTerm(count, "num_inputs"), *sizes[axis:]]

    def _given(self, site: Site, inputs: list[Operand]) -> list[Size]:
        """The inputs' sizes, checked against `input_shape`."""
        wanted = self.input_shape or ()
        wrong = [x for x in inputs if not may_have(x, wanted)]
        if not wrong:
            sizes = shared_sizes(site, inputs)
            return [
                self.term("input_shape", a) if s.value is None else s for a, s in enumerate(sizes)
            ]
        first = wrong[0]
        axes = clashing_axes(first.shape, wanted) if first.rank == len(wanted) else []
        raise Fault(
            Code.SHAPE_MISMATCH,
            f"every input must have the shape input_shape, {format_shape(wanted)}, "
            f"but {listing(dict.fromkeys(map(str, wrong[:3])))}",
            field="input_shape",
            clashes=[first.at(next(iter(axes), None))],
            suggest=[{"input_shape": None}],
        )

    def compute(self, site: Site, *inputs: Array) -> Array:
        return np.stack(inputs, self.axis)

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"input0": TensorInfo((3, 4)), "input1": TensorInfo((3, 4))})
