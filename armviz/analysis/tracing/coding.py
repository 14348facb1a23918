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


class StoredElement:
    """One element of a tensor. Only a quantized one has steps of decoding and encoding."""

    def __init__(self, name: str, info: TensorInfo, stored: Array, index: Index) -> None:
        self.name, self.info, self.value = name, info, stored[index]
        self._own = _encoding_at(info, index)
        self.real: Any = decode(np.asarray(self.value), self._own)

    def decoding(self) -> list[str]:
        """`decode in[0,1]: 0.1·(133 − 128) = 0.5`."""
        if not self.info.is_quantized:
            return []
        own, value = self._own, self.value
        steps = f"({plus(number(value), np.negative(own.offset))})" if own.offset else factor(value)
        side = partial(written, lambda: f"{number(own.scale)}·{steps}")
        return [f"decode {self.name}: {equation(side, self.real)}"]

    def encoding(self, real: Any) -> list[str]:
        """`encode: round(0.53 / 0.1) + 128 = 133, which stands for 0.5`."""
        if not self.info.is_quantized:
            return []

        def side() -> str:
            text = f"round({number(real)} / {number(self._own.scale)})"
            return plus(text, self._own.offset) if self._own.offset else text

        whole = _unclamped(real, self._own)
        text = equation(partial(written, side), whole)
        if whole != self.value:
            text += f", clamped to {number(self.value)}"
        return [f"encode: {text}, which stands for {number(self.real)}"]

    def as_encoded(self, real: Any) -> str:
        """`, clamped to 46.5`: what the element holds, if that is not the result it encodes."""
        if (held := number(self.real)) == number(real):
            return ""
        is_clamped = self.info.is_quantized and _unclamped(real, self._own) != self.value
        return f", {'clamped' if is_clamped else 'rounded'} to {held}"


def _encoding_at(info: TensorInfo, index: Index) -> TensorInfo:
    """The one scale and offset that an element has."""
    if info.quantization_dim is None:
        return info
    at = index[info.quantization_dim]
    scale, offset = (v[at] if isinstance(v, tuple) else v for v in (info.scale, info.offset))
    return TensorInfo(None, info.dtype, scale, offset)


@np.errstate(all="ignore")
def _unclamped(real: Any, info: TensorInfo) -> float:
    steps = round_away(np.float32(real) / np.asarray(info.scale, np.float32))
    whole = float(steps.astype(np.float64) + info.offset)
    return int(whole) if abs(whole) < 2**63 else whole
