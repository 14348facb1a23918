"""The rules that a whole graph follows, on top of each layer's own."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from enum import auto
from typing import TYPE_CHECKING, SupportsBytes

from armviz.core.choice import Choice
from armviz.core.tensors.deferred import Held
from armviz.core.tensors.tensor import TensorInfo

if TYPE_CHECKING:
    from armviz.core.inference.operand import Operand
    from armviz.core.inference.site import Site
    from armviz.core.layer.base import Layer
    from armviz.core.layer.node import Node
    from armviz.core.layer.record import Record


class ShapeInferenceMethod(Choice):
    InferAndValidate = auto()
    ValidateOnly = auto()


@dataclass(frozen=True, slots=True)
class Dialect:
    """The format whose rules a graph follows, on top of each layer's own.

    Where formats disagree about a layer, the layer reads a policy here, never the dialect's name.
    The defaults are the most permissive rules, and each dialect states where it departs from them.
    """

    name: str
    check: "Callable[[Site], None] | None" = None
    """Runs on each layer once its outputs are inferred, and reports on the site."""
    reads_as: "Callable[[Site, Operand], TensorInfo] | None" = None
    """The encoding in which a workload reads an input, for runtimes that ignore some scales."""
    writes_as: "Callable[[Site, TensorInfo], TensorInfo] | None" = None
    """Likewise, the encoding in which it writes an output."""
    check_record: "Callable[[Site, Record], None] | None" = None
    """Runs last on each layer that is still its file's operator."""
    record_key: "Callable[[Node], Hashable] | None" = None
    """All that `check_record` reads of a node beyond what its rules do, so that like layers can
    share a check. It gives None for one that needs its own."""
    operator_of: "Callable[[Layer], str] | None" = None
    """The format's operator for a layer, or "" if it has no single one."""
    channels_last: bool = True
    """Where a tensor's channels usually stand, if no layer says."""

    # What is valid

    negative_indices: bool = True
    """Any axis or index may be negative, and then counts from the end."""
    negative_positions: bool = True
    """So may the indices of a gather or scatter, which are data."""
    scalars: bool = True
    """A result may have rank 0. Otherwise it keeps one axis of size 1."""
    flexible_ranks: bool = True
    """A layer takes other ranks than its usual one: a vector as a matrix, a 1×1×N bias."""
    mixed_types: bool = True
    """Weights, a bias, an exponent or probabilities may have another type than the input."""
    exact_fit: bool = False
    """Fields and inputs must fit exactly: no axis, column or window is short, spare or repeated."""
    empty_pools: bool = False
    """A pool whose window just fails to fit gives an empty tensor, and only a warning."""
    empty_crops: bool = False
    """A BatchToSpaceNd may crop an axis to nothing."""
    unknown_shapes: bool = True
    """An output whose shape no rule can give may be left undeclared."""
    stale_claims: bool = False
    """Where the rules leave a size open, the one that a file declares is only a placeholder."""

    # What is computed

    fixed_encodings: bool = False
    """Where a kernel cannot rescale, the layer decides its output's scale, not the declaration."""
    rescales_parts: bool = True
    """A Splitter brings each part to its output's scale. Otherwise it copies stored values."""
    float32_arithmetic: bool = False
    """Fills, quantized casts and quantized means round as a plain float32 loop does."""
    float64_ranges: bool = False
    """A range's length is worked out in float64, not in the type of its bounds."""
    clamps_shifts: bool = False
    """A right shift by a negative amount changes nothing. NumPy's shifts every bit out."""
    clamps_slice_start: bool = False
    """A backward slice from before the first element takes that one. Python's takes nothing."""

    def __str__(self) -> str:
        return self.name


ARMNN = Dialect(
    "ArmNN",
    negative_indices=False,
    scalars=False,
    flexible_ranks=False,
    mixed_types=False,
    exact_fit=True,
    unknown_shapes=False,
    fixed_encodings=True,
    float32_arithmetic=True,
)


@dataclass(frozen=True, slots=True)
class Options:
    shape_inference_method: ShapeInferenceMethod = ShapeInferenceMethod.InferAndValidate
    allow_expanded_dims: bool = False
    dialect: Dialect = ARMNN
    header: SupportsBytes = field(default=b"", repr=False, compare=False)
    """What the file says of the whole model, such as its opsets. Only that format reads it."""
    spare_data: tuple[Held, ...] = field(default=(), repr=False, compare=False)
    """Large blocks of bytes that the header refers to and no layer holds."""
