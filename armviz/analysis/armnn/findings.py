"""What a check against Arm NN can find: that it refuses a layer, or computes it wrongly."""

from typing import Any

from armviz.core.inference.diagnostics import Code, Fault


def refusal(text: str, **details: Any) -> Fault:
    return Fault(Code.ARMNN_REFUSES, text, **details)


def mistake(text: str, **details: Any) -> Fault:
    return Fault(Code.ARMNN_MISCOMPUTES, text, **details)
