"""Random valid .tflite models of one operator, ported."""

from contextlib import suppress

import numpy as np

import armviz as av
from scripts.sweeps.armnn import tflite as parsed
from scripts.sweeps.cases import Arrays
from scripts.sweeps.porting.judging import (
    PortedCase,
    ask_armviz,
    ask_runtime,
    difference,
    is_quantized,
    meets_targets,
    ported_case,
)
from scripts.sweeps.tflite.seeds import SEEDS
from tests.support.tflite_models import litert_outputs

__all__ = ["ask_armviz", "ask_runtime", "difference", "make_case", "meets_targets"]


def make_case(rng: np.random.Generator, number: int) -> PortedCase:
    """The results are LiteRT's, or for a quantized model, those of armviz's run of the original."""
    case = parsed.make_case(rng, number % len(SEEDS))
    graph = av.load(case.model, {name: x.shape for name, x in case.feeds.items()})
    # LiteRT's reference kernel of this operator leaves out the last channel of each window.
    is_own = is_quantized(graph) or case.operator == "LOCAL_RESPONSE_NORMALIZATION"
    expected: Arrays = {}
    with suppress(av.ArmvizError):  # Then the check refuses the model.
        run = graph.run(case.feeds)
        results = run.outputs if is_own else litert_outputs(case.model, case.feeds)
        expected = dict(zip(graph.outputs, results.values(), strict=True))
    return ported_case(case, graph, expected)
