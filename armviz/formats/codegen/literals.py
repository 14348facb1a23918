"""Values as Python source. Text from a file only ever appears in a string literal."""

import base64
import io
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.tensors.dtypes import NOT_IN_NUMPY, Array, DataType
from armviz.core.tensors.quantization import decode
from armviz.core.tensors.shapes import as_literal
from armviz.core.tensors.tensor import Tensor, TensorInfo

WIDTH, INDENT = 100, "    "
_LONGEST_LITERAL, _MOST_SCALES = 64, 8


class Group(NamedTuple):
    """A call or a list, which is spread over lines if it does not fit on one."""

    opening: str
    items: "list[Expression]"
    closing: str = ")"


Expression: TypeAlias = str | Group


def call(function: str, /, *arguments: Expression, **keywords: Expression) -> Group:
    named = [prefixed(f"{key}=", value) for key, value in keywords.items()]
    return Group(f"{function}(", [*arguments, *named])


def listed(items: Iterable[Expression]) -> Group:
    return Group("[", list(items), "]")


def prefixed(prefix: str, expression: Expression) -> Expression:
    if isinstance(expression, str):
        return prefix + expression
    return expression._replace(opening=prefix + expression.opening)


def render(expression: Expression, indent: str = "", ending: str = "") -> list[str]:
    line = indent + _flat(expression) + ending
    if isinstance(expression, str) or len(line) <= WIDTH:
        return [line]
    inner, lines = indent + INDENT, [indent + expression.opening]
    is_plain_list = expression.closing == "]" and all(isinstance(i, str) for i in expression.items)
    for item in expression.items:
        if is_plain_list and len(lines) > 1 and len(longer := f"{lines[-1]} {item},") <= WIDTH:
            lines[-1] = longer
        else:
            lines += render(item, inner, ",")
    return [*lines, indent + expression.closing + ending]


def _flat(expression: Expression) -> str:
    if isinstance(expression, str):
        return expression
    return expression.opening + ", ".join(map(_flat, expression.items)) + expression.closing


def text(value: str) -> str:
    literal = str.__repr__(value)
    return literal if '"' in value else f'"{literal[1:-1]}"'


class Literals:
    """Writes values. Arrays too long to read are set aside, for one packed block."""

    def __init__(self) -> None:
        self.packed: dict[str, Array] = {}

    def value(self, value: Any) -> Expression:
        match value:
            case str():
                return text(value)
            case float():
                return _number(value)
            case None | int():
                return repr(value)
            case TensorInfo():
                return self.info(value)
            case tuple() if len(value) > _MOST_SCALES and type(value[0]) is float:
                return self._pack(np.array(value))
            case tuple():
                return listed(map(self.value, value))
        raise FormatError(f"A {type(value).__name__} cannot be written as code.")

    def keywords(self, values: Mapping[str, Any]) -> dict[str, Expression]:
        return {name: self.value(value) for name, value in values.items()}

    def info(self, info: TensorInfo) -> Expression:
        quantization: dict[str, Any] = {}
        if info.scale != 1 or info.offset != 0:
            quantization = {"scale": info.scale, "offset": info.offset}
        if info.is_per_axis:
            quantization["quantization_dim"] = info.quantization_dim
        shape = repr(as_literal(info.sizes))
        return call("av.TensorInfo", shape, text(info.dtype), **self.keywords(quantization))

    def tensor(self, tensor: Tensor) -> list[Expression]:
        """The arguments that give it: an array, and its info unless the array implies that."""
        info, array = tensor
        if info.dtype in NOT_IN_NUMPY:
            array = decode(array, TensorInfo(None, info.dtype))
        is_plain = info == TensorInfo(array.shape, array.dtype)
        implied = is_plain and info.dtype is not DataType.Float64  # That is read as Float32.
        return [self.array(array)] if implied else [self.array(array), self.info(info)]

    def array(self, array: Array) -> Expression:
        dtype = f"np.{array.dtype.name}"
        if array.size == 0 or (array.size > 8 and not array.view(f"u{array.itemsize}").any()):
            return call("np.zeros", repr(array.shape), dtype)
        if array.size > 8 and array.min() == array.max() != 0:
            return call("np.full", repr(array.shape), _number(array.flat[0]), dtype)
        if array.size > _LONGEST_LITERAL:
            return self._pack(array)
        return call("np.array", _nested(array), dtype)

    def unpacking(self) -> list[str]:
        """The lines that define `arrays`."""
        packed: dict[str, Any] = self.packed
        np.savez(file := io.BytesIO(), **packed)
        return [
            "# The long arrays, as an .npz file in Base64.",
            'PACKED = """',
            base64.encodebytes(file.getbuffer()).decode() + '"""',
            "arrays = np.load(io.BytesIO(base64.b64decode(PACKED)))",
        ]

    def _pack(self, array: Array) -> str:
        key = f"a{len(self.packed)}"
        self.packed[key] = array
        return f'arrays["{key}"]'


def _nested(array: Array) -> Expression:
    return _number(array[()]) if array.ndim == 0 else listed(map(_nested, array))


def _number(value: Any) -> str:
    """The shortest text that reads back as the same value in its own type."""
    if not isinstance(value, float | np.floating):
        return str(value)
    if not math.isfinite(value):
        return "np.nan" if math.isnan(value) else "np.inf" if value > 0 else "-np.inf"
    short = float(str(value))
    return repr(short if type(value)(short) == value else float(value))
