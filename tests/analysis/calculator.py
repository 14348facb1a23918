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
    **{name: getattr(np, name) for name in ("floor", "ceil", "round", "pi", "inf", "nan")},
    "true": True,
    "false": False,
    "abs": abs,
    "erf": math.erf,
    "real": np.float64,
    "max": lambda *values: np.max(values),
    "min": lambda *values: np.min(values),
    "ReLu": lambda x: max(x, 0),
    "ReLu6": lambda x: np.clip(x, 0, 6),
    "clamp": lambda x: np.clip(x, 0, 255),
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
