"""The steps between stored integers and real values, in words."""

from typing import Any

import numpy as np

from armviz.core.dtypes import Array
from armviz.core.encoding import decode, round_away
from armviz.core.formulas import factor, number, plus
from armviz.core.reading import Index
from armviz.core.tensor import TensorInfo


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
    return f"decode {name}: {number(own.scale)}·{steps} = {number(real_at(stored, info, index))}"


@np.errstate(all="ignore")
def encode_step(real: Any, stored: Array, info: TensorInfo, index: Index) -> str:
    """`encode: round(0.53 / 0.1) + 128 = 133, which stands for 0.5`."""
    own = encoding_at(info, index)
    text = f"round({number(real)} / {number(own.scale)})"
    whole = (
        round_away(np.float32(real) / np.asarray(own.scale, np.float32)).astype(np.float64)
        + own.offset
    )
    result = number(stored[index])
    if whole != stored[index]:
        result = f"{number(whole)}, clamped to {result}"
    text = plus(text, own.offset) if own.offset else text
    return f"encode: {text} = {result}, which stands for {number(real_at(stored, info, index))}"
