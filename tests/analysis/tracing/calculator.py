"""Works out the arithmetic that tracing shows, as a reader with a calculator would."""

import math
import re
from contextlib import suppress

import numpy as np

_NUMBER = r"\d+(?:\.\d+)?(?:e[-+]\d+)?"
_SIGNS = {"−": "-", "·": "*", "^": "**", "²": "**2", "³": "**3", "≠": "!=", "≥": ">=", "≤": "<="}
_SIGNS |= {"⌊": "floor(", "⌋": ")", "⌈": "ceil(", "⌉": ")", "π": "pi", "∞": "inf", "NaN": "nan"}
_NAMES = {
    **{name: getattr(np, name) for name in ("exp", "log", "sin", "cos", "tanh", "sqrt", "sign")},
    **{name: getattr(np, name) for name in ("floor", "ceil", "pi", "inf", "nan")},
    "true": True,
    "false": False,
    "abs": abs,
    "erf": math.erf,
    "real": np.float64,
    "max": lambda *values: np.max(values),
    "min": lambda *values: np.min(values),
    "ReLu": lambda x: max(x, 0),
    "ReLu6": lambda x: np.clip(x, 0, 6),
    "round": lambda x: np.sign(x) * np.floor(abs(x) * (1 + 1e-14) + 0.5),
    "round_to_even": lambda x: np.round(np.round(x, 12)),
}


def calculate(text):
    """The value, or None if the text has words in it or overflows."""
    for sign, python in _SIGNS.items():
        text = text.replace(sign, python)
    text = re.sub(r"\|([^|]+)\|", r"abs(\1)", text)
    text = re.sub(rf"√({_NUMBER}|max\([^√]*\)$)", r"sqrt(\1)", text).replace("√", "sqrt")
    text = re.sub(rf"(?<![\w.]){_NUMBER}", r"real(\g<0>)", text)
    words = set(re.findall(r"\b[A-Za-z_]\w*", text)) - {"if", "else", "and", "or", "not"}
    if not words <= _NAMES.keys() or "max()" in text:
        return None
    with np.errstate(all="ignore", over="raise"), suppress(FloatingPointError):
        return eval(text, dict(_NAMES))
    return None


_EQUATION = re.compile(rf"(?:^| = |: )([^=:]+?) = (−?{_NUMBER})(?=,|$)")


def false_equations(line):
    """Those in a line whose left side does not give the right one, to its three digits."""
    for found in _EQUATION.finditer(line):
        value, shown = calculate(found[1]), calculate(found[2])
        if value is None or not np.isfinite(value):
            continue
        place = 10.0 ** (math.floor(math.log10(abs(shown))) - 2) if shown else 2e-13
        if abs(value - shown) > 0.500001 * (min(place, 1) if abs(shown) < 1e7 else place):
            yield f"{found[1]} is {value}, not {found[2]}"


def last_number(line):
    return calculate(re.findall(rf"−?(?:{_NUMBER}|∞)|NaN|true|false", line)[-1])
