"""Each public and exported model, saved unedited, against its own file in its runtime.

The results must agree in every bit, and an .onnx or .tflite file in every field. The second round
stops in .armviz first. Arm NN needs ARMNN_PYTHON.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema

import armviz as av
from scripts.sweeps.armnn.runtime import run_in_armnn
from scripts.sweeps.cases import Answer, Arrays, Case
from scripts.sweeps.editing import random_feeds
from scripts.sweeps.saving.cases import written
from scripts.sweeps.saving.onnx import sized_models
from scripts.sweeps.saving.tflite import meets_targets, opened
from tests.support.models import PUBLIC
from tests.support.onnx_models import onnxruntime_outputs
from tests.support.tflite_models import every_field, litert_outputs

__all__ = ["ask_armviz", "ask_runtime", "difference", "make_case", "meets_targets"]

_NOT_RUN = "posenet_custom_decoder_int8.tflite"
"""LiteRT lacks its decoder, so only its fields are compared."""


@dataclass(frozen=True)
class Unedited(Case):
    saved: bytes = b""


@cache
def _models() -> list[tuple[Path, av.Graph]]:
    """Each with a graph whose sizes are set, to make inputs for."""
    tflite = [(path, opened(path)) for path in sorted(PUBLIC.glob("tflite/*.tflite"))]
    armnn = [(path, av.load(path)) for path in sorted(PUBLIC.glob("armnn/*.armnn"))]
    return [*sized_models(), *tflite, *armnn]


def make_case(rng: np.random.Generator, number: int) -> Unedited:
    turn, position = divmod(number, len(_models()))
    path, sized = _models()[position]
    change = "a stop in .armviz" if turn % 2 else "none"
    saved, refusal = written(av.load(path), path.suffix, stops=turn % 2 == 1)
    assert refusal is None, refusal
    return Unedited(path.name, change, path.read_bytes(), random_feeds(sized, rng), saved=saved)


def ask_runtime(case: Unedited) -> Answer:
    return Answer(outputs=dict(_results(case, case.model)))


def ask_armviz(case: Unedited, runtime: Answer) -> Answer:
    return Answer(outputs=dict(_results(case, case.saved)))


def _results(case: Unedited, model: bytes) -> Iterator[tuple[str, np.ndarray]]:
    if case.operator.endswith(".onnx"):
        yield "its fields", _digest((proto := onnx.load_from_string(model)).SerializeToString())
        yield from onnxruntime_outputs(proto, case.feeds).items()
    elif case.operator.endswith(".tflite"):
        fields = every_field(schema.ModelT.InitFromPackedBuf(model, 0))
        yield "its fields", _digest(repr(fields).encode())
        yield from litert_outputs(model, case.feeds).items() if case.operator != _NOT_RUN else ()
    else:
        answer = run_in_armnn(model, ".armnn", case.feeds, av.load(case.model).outputs)
        assert answer.refusal is None, answer.refusal
        yield from answer.outputs.items()


def _digest(data: bytes) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(data).digest(), np.uint8)


def _bits(array: np.ndarray) -> tuple[object, ...]:
    return array.dtype, array.shape, array.tobytes()


def difference(case: Case, actual: Arrays, expected: Arrays) -> str | None:
    if [*actual] != [*expected]:
        return f"the outputs are {[*actual]}, not {[*expected]}"
    for name, array in actual.items():
        if _bits(array) != _bits(expected[name]):
            return f"{name} changed"
    return None
