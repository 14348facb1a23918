"""Single numbers that a file holds in tensors and a layer holds in fields."""

from armviz.core.tensors.dtypes import Array
from armviz.formats.importer.entries import FileTensor, Unsupported


def single_number(value: Array) -> float:
    """The one number in an array of any type. An integer stays exact."""
    if value.size != 1:
        raise Unsupported(f"it has {value.size} values where it needs one")
    return int(value.item()) if value.dtype.kind in "biu" else float(value.item())


def number_or_feed(operand: FileTensor | None) -> float | FileTensor | None:
    """What to give a float field: a constant's stored value, or else the tensor that feeds it."""
    return operand if operand is None or operand.value is None else single_number(operand.value)
