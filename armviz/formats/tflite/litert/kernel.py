"""The table of kernels. Each row stands beside its operator's import entry.

    kernel("GATHER", L.Gather, "f32 i8 i32", "params indices:i32|i64")

The text after the layer lists the types that the operator works in. The inputs follow in the
file's order, each named after the layer's slot or field:

| Written | Means |
| --- | --- |
| `params` | It has the operator's type. |
| `indices:i32|i64` | It has one of these types; `any` allows all. |
| `bias?`, `input*` | It is optional; it stands for one or more. |
| `begin:i32/1`, `axis:i32/single`, `crops:i32/pairs` | It has 1 axis; holds one number; is n×2. |

`i8`, `u8` and `i16` may have a scale, and `q8`, `qu8` and `q16` must.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.tensors.dtypes import ANY, DataType
from armviz.core.tensors.shapes import Dims
from armviz.core.tensors.sizes import may_match
from armviz.core.text import counted

if TYPE_CHECKING:
    from armviz.formats.tflite.litert.file_checks import FileCheck

Types = frozenset[DataType]
Entry = TypeVar("Entry")

_WORDS = {
    "f32": "Float32",
    "f16": "Float16",
    "bf16": "BFloat16",
    "f64": "Float64",
    "bool": "Boolean",
    "q8": "QAsymmS8 QSymmS8",
    "qu8": "QAsymmU8",
    "q16": "QSymmS16",
    "i8": "QAsymmS8 QSymmS8 Signed8",
    "u8": "QAsymmU8 Unsigned8",
    "i16": "QSymmS16 Signed16",
    "i32": "Signed32",
    "i64": "Signed64",
    "u16": "Unsigned16",
    "u32": "Unsigned32",
    "u64": "Unsigned64",
    "plain_u8": "Unsigned8",
    "any": " ".join(ANY),
}
_PORT = re.compile(r"(\w+)([?*]?)(?::([\w|]+))?(?:/(\w+))?")


class Scales(Enum):
    """What a kernel does when the scale or offset of an input is not that of its output."""

    RESCALES = auto()
    REFUSES = auto()
    COPIES = auto()
    """It passes stored values on unchanged, though TFLite's int8 rules forbid the difference."""
    TOLERATES = auto()
    """It does the same, and converters have long relied on that."""
    IGNORES = auto()
    """It computes with the stored values, so the result is not the real one at any scale."""


class Port(NamedTuple):
    """An input or output of an operator."""

    name: str
    is_optional: bool
    is_many: bool
    types: Types | None
    """None for the operator's own type."""
    form: str | None

    def shape_needed(self, shape: Dims) -> str | None:
        """What the tensor must do, if this shape does not: "have 1 axis"."""
        if self.form is None or shape is None:
            return None
        if self.form == "single":
            is_single = None in shape or may_match(shape, [1] * len(shape))
            return None if is_single else "hold a single number"
        if self.form == "pairs":
            return None if may_match(shape, (None, 2)) else "hold rows of 2"
        rank = int(self.form)
        return None if len(shape) == rank else f"have {counted(rank, 'axis', 'axes')}"


@dataclass(frozen=True)
class Kernel:
    operator: str
    layer: type[Layer] | None
    """None if no layer stands for it."""
    fields: Mapping[str, Any]
    """The settings that make the layer this operator and no other. A tuple lists choices."""
    types: Mapping[DataType, Mapping[str, Types]]
    """For each type that it works in, what that asks of other inputs and of the `output`."""
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    max_rank: int | None
    scales: Mapping[DataType, Scales]
    """By type. For the others, a layer that only moves data copies, and any other rescales."""
    fixed: Mapping[DataType, tuple[float, int | None]]
    """By type, the scale and any offset that the output must have."""
    assumed: Mapping[DataType, tuple[float, int]]
    """By type, those that the output of 8-bit data has, whatever the file says."""
    symmetric: bool
    """Whether it refuses an offset on 16-bit data."""
    per_channel: Sequence[str]
    """The data inputs, or the `output`, that may have a scale for each channel."""
    checks: Sequence[Callable[[Site], None]]
    file_checks: "Sequence[FileCheck]"

    @cached_property
    def field_ports(self) -> list[tuple[int, Port]]:
        """The inputs that no slot of the layer shows if they are constants, by position."""
        slots = [slot.name for slot in self.layer.slots] if self.layer else []
        ports = enumerate(self.inputs)
        return [(n, port) for n, port in ports if port.name not in slots and not port.is_many]

    def matches(self, layer: Layer) -> bool:
        return all(
            getattr(layer, name) in (wanted if isinstance(wanted, tuple) else (wanted,))
            for name, wanted in self.fields.items()
        )


KERNELS: dict[str, Kernel] = {}


def kernel(
    operator: str,
    layer: type[Layer] | None,
    types: str | Mapping[str, str],
    inputs: str = "input",
    *,
    outputs: str = "output",
    checks: Sequence[Callable[[Site], None]] = (),
    file_checks: "Sequence[FileCheck]" = (),
    max_rank: int | None = None,
    scales: Scales | Mapping[str, Scales] | None = None,
    fixed: Mapping[str, tuple[float, int | None]] | None = None,
    assumed: Mapping[str, tuple[float, int]] | None = None,
    symmetric: bool = False,
    per_channel: str = "",
    **fields: Any,
) -> None:
    """Add a row. `types` may map each type to more rules: `{"q8": "weights:q8 bias:i32"}`."""
    forms = {
        words: {port.name: port.types or ANY for port in _ports(others)}
        for words, others in ({types: ""} if isinstance(types, str) else types).items()
    }
    KERNELS[operator] = Kernel(
        operator,
        layer,
        fields,
        _by_type(forms),
        _ports(inputs),
        _ports(outputs),
        max_rank,
        _by_type({"any": scales} if isinstance(scales, Scales) else scales or {}),
        _by_type(fixed or {}),
        _by_type(assumed or {}),
        symmetric,
        per_channel.split(),
        checks,
        file_checks,
    )


def count_needed(ports: Sequence[Port], count: int, noun: str) -> str | None:
    """How many tensors these ports take, if `count` will not do: "2 to 3 inputs"."""
    least = sum(not port.is_optional for port in ports)
    if ports and ports[-1].is_many:
        return None if count >= least else f"at least {counted(least, noun)}"
    if least <= count <= len(ports):
        return None
    return counted(least, noun) if least == len(ports) else f"{least} to {len(ports)} {noun}s"


def _by_type(by_words: Mapping[str, Entry]) -> dict[DataType, Entry]:
    return {dtype: entry for words, entry in by_words.items() for dtype in types_named(words)}


@cache
def types_named(words: str) -> Types:
    """The data types that words such as "f32 q8" stand for."""
    return frozenset(DataType(name) for word in words.split() for name in _WORDS[word].split())


@cache
def _ports(text: str) -> tuple[Port, ...]:
    return tuple(
        Port(
            name,
            mark == "?",
            mark == "*",
            types_named(types.replace("|", " ")) or None,
            form or None,
        )
        for name, mark, types, form in _PORT.findall(text)
    )
