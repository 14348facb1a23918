"""Reading a formula as people type it, and as `Dim` writes it: `2*seq + 1`, `⌈height/2⌉`."""

import ast
import operator
import re
from collections.abc import Callable

from armviz.core.dims.dim import Whole, is_unwieldy, maximum, minimum, named, terms_of
from armviz.core.errors import UsageError
from armviz.core.text import shorten

_MOST_CHARACTERS = 4000
_LARGEST = 2**48
"""Of a number in a formula, which is solved by trying it on arrays of int64."""

_NAME = re.compile(r"“([^”]+)”|(?<![\w.])([^\W\d]\w*)")
_SPELLINGS = str.maketrans(
    {"·": "*", "−": "-", "⌊": "floor(", "⌈": "ceil(", "⌋": ")", "⌉": ")", "\n": " "}
)
_OPERATORS: dict[type, Callable[[Whole, Whole], Whole]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_FUNCTIONS = ("min", "max", "floor", "ceil")


def parse_formula(text: str) -> Whole:
    """The text is only parsed, never run."""
    names: list[str] = []

    def numbered(match: re.Match[str]) -> str:
        """A size may be called `in` or `“batch size”`, which Python's parser would not take."""
        word = match[1] or match[2]
        if match[2] in _FUNCTIONS and text[match.end() :].lstrip().startswith("("):
            return word
        names.append(word)
        return f"n{len(names) - 1}"

    try:
        if len(text) > _MOST_CHARACTERS:
            raise ValueError
        source = _NAME.sub(numbered, text).translate(_SPELLINGS).strip()
        return _read(ast.parse(source, mode="eval").body, names)
    except (SyntaxError, ValueError, TypeError, ZeroDivisionError, RecursionError, MemoryError):
        raise UsageError(
            f"{shorten(text, 60)!r} is not a size, a name or a formula like 2*seq + 1."
        ) from None


def _read(node: ast.expr, names: list[str]) -> Whole:
    size = _read_node(node, names)
    if is_unwieldy(size) or max(map(abs, terms_of(size).values()), default=0) > _LARGEST:
        raise ValueError
    return size


def _read_node(node: ast.expr, names: list[str]) -> Whole:
    match node:
        case ast.Constant(int(number)):
            return number
        case ast.Name(key):
            return named(names[int(key[1:])])
        case ast.UnaryOp(ast.USub(), operand):
            return -_read(operand, names)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_read(left, names), _read(right, names))
        case ast.Call(ast.Name("min" | "max" as kind), [a, b], []):
            return (minimum if kind == "min" else maximum)(_read(a, names), _read(b, names))
        case ast.Call(ast.Name("floor" | "ceil" as kind), [ast.BinOp(a, ast.Div(), b)], []):
            sense = 1 if kind == "floor" else -1
            return sense * (sense * _read(a, names) // _read(b, names))
    raise ValueError
