"""The steps between stored integers and real values, in words."""

from functools import partial
from typing import Any

import numpy as np

from armviz.analysis.tracing.equations import equation
from armviz.core.formulas import factor, number, plus, written
from armviz.core.reading import Index
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import decode, round_away
from armviz.core.tensors.tensor import TensorInfo


def encoding_at(info: TensorInfo, index: Index) -> TensorInfo:
    """The one scale and offset that an element has."""
    if info.quantization_dim is None:
        return info
    at = index[info.quantization_dim]
    scale, offset = (v[at] if isinstance(v, tuple) else v for v in (info.scale, info.offset))
    return TensorInfo(None, info.dtype, scale, offset)


def real_at(stored: Array, info: TensorInfo, index: Index) -> Any:
    return decode(np.asarray(stored[index]), encoding_at(info, index))


def decode_step(name: str, stored: Array, info: TensorInfo, index: Index) -> str:
    """`decode in[0,1]: 0.1·(133 − 128) = 0.5`."""
    own, value = encoding_at(info, index), stored[index]
    steps = f"({plus(number(value), np.negative(own.offset))})" if own.offset else factor(value)
    side = partial(written, lambda: f"{number(own.scale)}·{steps}")
    return f"decode {name}: {equation(side, real_at(stored, info, index))}"


def encode_step(real: Any, stored: Array, info: TensorInfo, index: Index) -> str:
    """`encode: round(0.53 / 0.1) + 128 = 133, which stands for 0.5`."""
    own = encoding_at(info, index)

    def side() -> str:
        text = f"round({number(real)} / {number(own.scale)})"
        return plus(text, own.offset) if own.offset else text

    whole = _unclamped(real, own)
    text = equation(partial(written, side), whole)
    if whole != stored[index]:
        text += f", clamped to {number(stored[index])}"
    return f"encode: {text}, which stands for {number(real_at(stored, info, index))}"


def as_encoded(real: Any, stored: Array, info: TensorInfo, index: Index) -> str:
    """`, clamped to 46.5`: what an element holds, if that is not the result that it encodes."""
    if (held := number(real_at(stored, info, index))) == number(real):
        return ""
    is_clamped = info.is_quantized and _unclamped(real, encoding_at(info, index)) != stored[index]
    return f", {'clamped' if is_clamped else 'rounded'} to {held}"


@np.errstate(all="ignore")
def _unclamped(real: Any, info: TensorInfo) -> float:
    steps = round_away(np.float32(real) / np.asarray(info.scale, np.float32))
    whole = float(steps.astype(np.float64) + info.offset)
    return int(whole) if abs(whole) < 2**63 else whole
