"""Descriptor fields. A field's annotation and `param` drive its checks, form, card and docs."""

import dataclasses
import inspect
import numbers
import typing
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import MISSING, dataclass
from enum import Enum, auto
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from armviz.core.choice import Choice
from armviz.core.dims.dim import Dim
from armviz.core.errors import UsageError
from armviz.core.tensors.dtypes import DataType, data_type
from armviz.core.tensors.shapes import parse_numbers
from armviz.core.tensors.tensor import Tensor
from armviz.core.text import suggestion

Ints: TypeAlias = tuple[int, ...]
OpenInts: TypeAlias = tuple[int | None, ...]
"""Whole numbers, any of which may be unknown until the run."""
Floats: TypeAlias = tuple[float, ...]
Pairs: TypeAlias = tuple[tuple[int, int], ...]
Rows: TypeAlias = tuple[tuple[int, ...], ...]


class OnCard(Enum):
    """Where a field shows on its layer's card."""

    IF_SET = auto()  # in the summary, unless it has its default
    ALWAYS = auto()
    NEVER = auto()
    TITLE = auto()  # in place of the class name: "Add" for an ElementwiseBinary
    BAND = auto()  # as a second band, unless it has its default: a fused activation


@dataclass(frozen=True, slots=True)
class Param:
    """What an annotation cannot say about a field."""

    doc: str = ""
    low: float | None = None
    """The least valid value, of the field or of each entry. The engine reports what is below."""
    span: tuple[float, float] | None = None
    """The slider's ends, where the usual ones do not fit. It limits nothing."""
    choices: tuple[Choice, ...] = ()
    """The valid members of an enum, where not all are. The engine reports the others."""
    per_axis: bool = False
    """A list with one entry for each axis of the first input."""
    is_axis: bool = False
    """A number, or a list of numbers, that names an axis."""
    is_size: bool = False
    """A size, or a list of them, which a tensor may feed with formulas. An open list is one."""
    stored: bool = False
    """A stored value of the output's type. The form shows the real value beside it."""
    group: str = ""
    """Fields of one group share a line on the card: `stride 2×2`."""
    card: OnCard = OnCard.IF_SET
    extra: bool = False
    """Arm NN's descriptor has no such field: it keeps what a file format says."""
    advanced: bool = False
    """Folded away in the form while it has its default."""


_OPTIONS = [option.name for option in dataclasses.fields(Param)]


def param(default: Any = MISSING, doc: str = "", **options: Any) -> Any:
    """Declare a field; `options` are those of `Param`. Without a default it is required."""
    for name in options.keys() - _OPTIONS:
        raise UsageError(f"param has no option {name!r}. {suggestion(name, _OPTIONS)}")
    return dataclasses.field(default=default, metadata={"param": Param(doc, **options)})


@dataclass(frozen=True, slots=True)
class Field:
    """One field of a layer class, with its annotation taken apart."""

    name: str
    default: Any
    param: Param
    base: type
    """The type of a single value: `int`, `float`, `bool`, `str`, a `Choice` or any other class."""
    depth: int = 0
    """0 for a single value, 1 for a list, 2 for a list of lists."""
    pairs: bool = False
    optional: bool = False
    open_entries: bool = False

    @property
    def required(self) -> bool:
        return self.default is MISSING

    @property
    def expectation(self) -> str:
        one, many = _NOUNS.get(self.base, (f"a {self.base.__name__}", f"{self.base.__name__}s"))
        rows = "(before, after) pairs of" if self.pairs else "lists of"
        wanted = (one, f"a list of {many}", f"a list of {rows} {many}")[self.depth]
        return f"{wanted} or None" if self.optional else wanted

    @property
    def takes_formulas(self) -> bool:
        """Whether it holds sizes, so that a tensor may feed it formulas."""
        return self.open_entries or self.param.is_size

    def coerce(self, value: Any, *, is_fed: bool = False) -> Any:
        """The value in its one immutable form. Raises if it is of another type."""
        if value is None and self.optional:
            return None
        try:
            return self._coerce(value, self.depth, is_fed)
        except UsageError as error:
            raise UsageError(f"{self.name}: {error}") from None
        except (TypeError, ValueError, OverflowError):
            raise UsageError(f"{self.name} takes {self.expectation}, not {value!r}.") from None

    def _coerce(self, value: Any, depth: int, is_fed: bool) -> Any:
        if depth == 0:
            if is_fed and isinstance(value, Dim) and self.takes_formulas:
                return value
            return None if value is None and self.open_entries else _single(value, self.base)
        if isinstance(value, str) and self.base is int and self.depth == 1:
            value = parse_numbers(value)
        elif isinstance(value, str | bytes | dict | set):
            raise TypeError
        elif self.depth == 1 and isinstance(value, numbers.Number):
            value = (value,)
        items = tuple([self._coerce(item, depth - 1, is_fed) for item in value])
        if self.pairs and depth == 1 and len(items) != 2:
            raise ValueError
        return items


_NOUNS: dict[type, tuple[str, str]] = {
    int: ("a whole number", "whole numbers"),
    float: ("a number", "numbers"),
    bool: ("True or False", "flags"),
    str: ("text", "texts"),
}


def _single(value: Any, base: type) -> Any:
    if base is int and type(value) is int and abs(value) <= 2**63:
        return value
    if base is DataType:
        return data_type(value)
    if issubclass(base, Choice):
        return base(value)
    if isinstance(value, np.generic | np.ndarray):
        value = value.item()
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if base is int:
        if is_number and value == int(value) and abs(value) <= 2**63:
            return int(value)
    elif base is float and is_number:
        is_long = isinstance(value, int) and 2**53 < abs(value) < 2**64
        return value if is_long and float(value) != value else float(value)
    elif base is bool and value in (0, 1):
        return bool(value)
    elif isinstance(value, base):
        return value
    raise TypeError


@cache
def fields_of(layer_class: type) -> dict[str, Field]:
    """The fields of a layer class, by name."""
    fields = dataclasses.fields(layer_class)
    hints: dict[str, Any] = {field.name: field.type for field in fields}
    if not layer_class.__module__.startswith("armviz."):  # A user's annotations may be text.
        hints = typing.get_type_hints(layer_class)
    return {field.name: _describe(field, hints[field.name]) for field in fields}


def _describe(field: "dataclasses.Field[Any]", hint: Any) -> Field:
    hint, optional = _without_none(hint)
    depth, pairs, open_entries = 0, False, False
    while typing.get_origin(hint) in (tuple, list, Sequence):
        arguments = typing.get_args(hint)
        depth, pairs = depth + 1, len(arguments) == 2 and arguments[1] is not ...
        hint, open_entries = _without_none(arguments[0])
    hint = _base_type(hint)
    if hint is None or depth > 2:
        raise UsageError(
            f"The field {field.name} cannot be a {inspect.formatannotation(field.type)}. Use int, "
            'float, bool, str, Literal["a", "b"], or a list of one, such as list[int]. '
            "A tensor is not a field: add it to the layer's slots."
        )
    options = field.metadata.get("param", Param())
    described = Field(
        field.name, field.default, options, hint, depth, pairs, optional, open_entries
    )
    if described.required:
        return described
    return dataclasses.replace(described, default=described.coerce(field.default))


def _base_type(hint: Any) -> type | None:
    """The class of a single value, if forms and saved files can hold it."""
    options = typing.get_args(hint)
    if typing.get_origin(hint) is Literal and all(isinstance(each, str) for each in options):
        return cast(type, cast(Any, Choice)("choice", {option: option for option in options}))
    if not isinstance(hint, type):
        return None
    is_ours = hint.__module__.startswith("armviz.") and hint is not Tensor
    return hint if hint in _NOUNS or issubclass(hint, Choice) or is_ours else None


def _without_none(hint: Any) -> tuple[Any, bool]:
    if typing.get_origin(hint) in (UnionType, typing.Union):
        others = [option for option in typing.get_args(hint) if option is not NoneType]
        if len(others) == 1:
            return others[0], True
    return hint, False


def entries(value: Any, index: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    """Each single value in a field's value, with its index."""
    if isinstance(value, tuple | list):
        for position, item in enumerate(value):
            yield from entries(item, (*index, position))
    else:
        yield index, value


def with_entry(value: Any, index: Iterable[int], entry: Any) -> Any:
    """A field's value with the entry at `index` replaced."""
    position, *rest = [*index] or [-1]
    if position < 0:
        return entry
    return (*value[:position], with_entry(value[position], rest, entry), *value[position + 1 :])
