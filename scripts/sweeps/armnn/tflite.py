"""Random valid .tflite models of one operator, through Arm NN's TFLite parser."""

from contextlib import suppress

import numpy as np

import armviz as av
from armviz.analysis.armnn.parsers import OPERATORS
from scripts.sweeps.armnn.contexts import as_converted, in_context
from scripts.sweeps.armnn.verdicts import ask_armviz, magnitude, meets_targets, real_verdict
from scripts.sweeps.cases import Answer, Arrays, Case
from scripts.sweeps.isolation import DiedError, Isolated, RaisedError
from scripts.sweeps.tflite.changes import change
from scripts.sweeps.tflite.generator import draw_specimen
from scripts.sweeps.tflite.seeds import SEEDS
from scripts.sweeps.tflite.specimen import Specimen
from tests.support.tflite_models import litert, litert_outputs

__all__ = ["ask_armviz", "ask_runtime", "make_case", "meets_targets"]

_TURNS = [*sorted(SEEDS), *sorted(OPERATORS["TFLite"] & SEEDS.keys()) * 4]
"""An operator that the parser lacks tells little, so the others come five times as often."""
_COPYING = {"GATHER", "GATHER_ND", "MIRROR_PAD", "PAD", "PADV2", "REVERSE_V2", "SPACE_TO_DEPTH"}
_COPYING |= {"SPLIT", "SPLIT_V", "TILE"}
"""Arm NN requantizes in these, and must still give the same integers."""
_FLOAT_TOLERANCE, _QUANTIZED_TOLERANCE = 0.001, 0.02

_isolated_litert = Isolated(litert_outputs)


def make_case(rng: np.random.Generator, number: int) -> Case:
    """Draws until both LiteRT and armviz's own TFLite rules accept the model."""
    operator = _TURNS[number % len(_TURNS)]
    while True:
        specimen = draw_specimen(operator, rng, rank=5 if rng.random() < 0.08 else None)
        kind = _vary(specimen, rng)
        with suppress(DiedError, RaisedError, av.ArmvizError):
            _declare(specimen, _isolated_litert(specimen.to_bytes(), specimen.feeds()))
            model, feeds = as_converted(specimen), specimen.feeds()
            context = in_context(model, feeds, rng)
            data = model.to_bytes()
            _isolated_litert(data, feeds)
            if av.load(data).validate().ok:
                return Case(operator, context or kind, data, feeds, f"{context} {specimen}")


def _vary(specimen: Specimen, rng: np.random.Generator) -> str:
    chance = rng.random()
    if chance < 0.04:
        for tensor in specimen.inputs:
            if tensor and tensor.role == "input":
                tensor.array = np.asarray(tensor.array.flat[0])
        return "scalars"
    return change(specimen, rng)[0] if chance < 0.75 else "none"


def _declare(specimen: Specimen, results: Arrays) -> None:
    """Arm NN needs the outputs' shapes, which converters write."""
    for tensor, name in specimen.named_tensors().items():
        if name in results:
            tensor.array, tensor.has_shape = results[name], True


def ask_runtime(case: Case) -> Answer:
    """LiteRT's integer kernels round more often than Arm NN, and its hybrid ones quantize."""
    # The reference kernel of this operator leaves out the last channel of each window.
    is_default = case.operator == "LOCAL_RESPONSE_NORMALIZATION"
    interpreter = litert(case.model, case.feeds, reference=not is_default)
    is_quantized = any(
        len(tensor["quantization_parameters"]["scales"])
        for tensor in interpreter.get_tensor_details()
    )
    is_copy, expected, tolerances = case.operator in _COPYING, {}, {}
    for output in interpreter.get_output_details():
        name, values = output["name"], interpreter.get_tensor(output["index"])
        if values.dtype.kind == "f":
            share = _QUANTIZED_TOLERANCE if is_quantized else _FLOAT_TOLERANCE
            tolerance = share * magnitude(values)
        elif output["quantization"][0] and values.dtype.itemsize <= 2 and not is_copy:
            tolerance = _QUANTIZED_TOLERANCE * 2 ** (8 * values.dtype.itemsize - 1)
        else:
            tolerance = 0
        expected[name], tolerances[name] = values, tolerance
    return real_verdict(case, ".tflite", expected, tolerances)
