"""Works out printed arithmetic as its reader would: in decimal, from the digits that are shown."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from functools import lru_cache
from typing import Any

_CONTEXT = Context(traps=[])
_NUMBER = re.compile(r"(?<![\w.])\d+(\.\d+)?(e[-+]\d+)?")
_SIGNS = {"−": "-", "·": "*", "^": "**", "²": "**2", "³": "**3", "√": "~", "π": str(math.pi)}
_SIGNS |= {"⌊": "floor(", "⌋": ")", "⌈": "ceil(", "⌉": ")", "∞": "'inf'"}
_PYTHON = str.maketrans(_SIGNS)
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Invert: Decimal.sqrt,  # `~` stands for `√`, which binds as tightly.
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in ("floor", "ceil", "sin", "cos", "tanh", "erf")},
    "exp": Decimal.exp,
    "log": Decimal.ln,
    "abs": abs,
    "max": lambda *values: max(values),
    "min": lambda *values: min(values),
    "ReLu": lambda x: max(x, 0),
    "ReLu6": lambda x: min(max(x, 0), 6),
    "ReLuN1To1": lambda x: min(max(x, -1), 1),
}


@lru_cache(maxsize=1024)  # Neighbouring cells share most of their steps.
def calculate(text: str, ties: str = ROUND_HALF_UP) -> Decimal | None:
    """None if the text is not plain arithmetic, or has no finite value. `ties` is for `round`."""
    source = re.sub(r"\|([^|]+)\|", r"abs(\1)", re.sub(r"(?<=\d),(?=\d{3})", "", text))
    source = _NUMBER.sub(r"'\g<0>'", source.translate(_PYTHON))
    functions = {**_FUNCTIONS, "round": lambda x: x.to_integral_value(ties)}
    try:
        with localcontext(_CONTEXT):
            value = _value(ast.parse(source, mode="eval").body, functions)
    except (SyntaxError, LookupError, ValueError, TypeError, ArithmeticError, RecursionError):
        return None
    return value if math.isfinite(value) else None


def _value(node: ast.expr, functions: Mapping[str, Callable[..., Any]]) -> Decimal:
    match node:
        case ast.Constant(str(digits)):
            return Decimal(digits)
        case ast.UnaryOp(sign, operand):
            apply, operands = _OPERATORS[type(sign)], [operand]
        case ast.BinOp(left, sign, right):
            apply, operands = _OPERATORS[type(sign)], [left, right]
        case ast.Call(ast.Name(name), operands):
            apply = functions[name]
        case _:
            raise SyntaxError
    return Decimal(apply(*(_value(each, functions) for each in operands)))
