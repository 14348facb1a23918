"""The `onnx` sweep for `validate("onnxruntime")`, which must also know what has no kernel."""

from dataclasses import replace
from functools import partial

from scripts.sweeps import onnx
from scripts.sweeps.cases import Answer, Case
from scripts.sweeps.onnx import difference, excuse, make_case

__all__ = ["ask_armviz", "ask_runtime", "difference", "excuse", "make_case"]

ask_armviz = partial(onnx.ask_armviz, target="onnxruntime")


def ask_runtime(case: Case) -> Answer:
    answer = onnx.ask_runtime(case)
    return answer if answer.refusal is None else replace(answer, aside=None)
