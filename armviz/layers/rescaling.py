"""What the normalizations share: their types, their `eps`, and their learned scale and shift."""

from typing import Any

from armviz.core.diagnostics import Code
from armviz.core.dtypes import REALS, Array, DataType
from armviz.core.fields import Card, param
from armviz.core.layer import Family, Layer
from armviz.core.shapes import compatible
from armviz.core.site import Site
from armviz.core.sizes import Size
from armviz.core.tensor import TensorInfo
from armviz.core.text import listing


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
    return param(default, "Keeps the divisor from zero.", low=0, span=(0, 1), card=Card.NEVER)


def check_per_channel(site: Site, count: Size, axis: int, unit: str = "channel") -> None:
    """Report the learned inputs that are not lists of `count` values, as one fault."""
    x, *learned = site.inputs
    if wrong := [each for each in learned if not compatible(each.fact.info.shape, (count.value,))]:
        site.report(
            Code.CHANNELS,
            f"{listing(each.slot for each in wrong)} must hold one value for each {unit}, {count} "
            f"({x}), but {listing(dict.fromkeys(map(str, wrong)))}",
            clashes=[*(each.at(0 if each.rank == 1 else None) for each in wrong), x.at(axis)],
        )


def along(values: Array, axis: int, x: Array) -> Array:
    """A list, shaped to broadcast along one axis of `x`."""
    return values.reshape(len(values), *[1] * (x.ndim - 1 - axis))


def scale_and_shift(values: Array, scale: Array | float, shift: Array | float | None) -> Array:
    """In place."""
    values *= scale
    if shift is not None:
        values += shift
    return values
