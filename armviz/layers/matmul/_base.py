"""What ONNX Runtime's attention layers share."""

from collections.abc import Sequence

from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family, Slot
from armviz.core.tensors.dtypes import FLOATS, INDICES, DataType
from armviz.core.tensors.sizes import Size
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers._rules.agreement import clashes_in
from armviz.layers._rules.broadcasting import stretches_to
from armviz.layers._rules.divisibility import divided, nearest_divisors


def optional_slots(*names: str, data: bool = True) -> tuple[Slot, ...]:
    return tuple(Slot(name, optional=True, data=data) for name in names)


class FusedAttention(Layer):
    """Its data inputs share a float type, and the others hold positions or masks."""

    family = Family.Matrix
    accepts = FLOATS
    keeps_axes = False
    in_armnn = False

    num_heads: int = param(1, "The query's heads.", low=1, card=OnCard.ALWAYS)
    scale: float | None = param(None, "The factor on the scores. Left out, it is 1 / √size.")

    def output_type(self, site: Site) -> TensorInfo | DataType:
        for operand in site.inputs:
            if not operand.is_data:
                operand.require_type(INDICES)
        return super().output_type(site)


def head_size(site: Site, width: Size, heads: Size, slot: str | None = None, axis: int = 2) -> Size:
    """The share that each head has of a width, which is that axis of that input."""
    divisors = nearest_divisors(width.value, heads.value or 1) if not heads.operands else []
    return divided(
        site,
        width,
        heads,
        rule="the heads must be of one size",
        field="num_heads",
        slot=slot,
        axis=axis,
        suggest=[{"num_heads": count} for count in divisors],
    )


def require_together(site: Site, first: str, second: str) -> None:
    if (site.optional(first) is None) != (site.optional(second) is None):
        missing = second if site.optional(first) else first
        text = f"{first} and {second} must be connected together, but {missing} is not"
        raise Fault(Code.INPUT_COUNT, text, slot=missing)


def check_attention_bias(site: Site, scores: Sequence[Size]) -> None:
    """It has the shape of the scores, though one may serve the whole batch, or every head."""
    if (bias := site.optional("attention_bias")) is None:
        return
    *shared, queries, keys = bias.require_rank(4, "batch, heads, queries, keys")
    differs = queries.differs_from(scores[2]) or keys.differs_from(scores[3])
    if differs or not stretches_to(shared, [*scores[:2]]):
        site.report(
            Code.SHAPE_MISMATCH,
            f"attention_bias must fit the scores, {'×'.join(map(str, scores))}, but {bias}",
            clashes=[bias.at(), *clashes_in(*scores[2:])],
        )
