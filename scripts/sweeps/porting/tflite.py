"""Random valid .tflite models of one operator, ported."""

from contextlib import suppress

import numpy as np

import armviz as av
from scripts.sweeps.armnn import tflite as parsed
from scripts.sweeps.cases import Arrays, Case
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
    """Draws until the model is valid at the sizes of its data."""
    while True:
        case = parsed.make_case(rng, number % len(SEEDS))
        try:
            graph = av.load(case.model, {name: x.shape for name, x in case.feeds.items()})
        except av.ArmvizError:
            continue
        if graph.validate().ok:
            return ported_case(case, graph, results_of(graph, case))


def results_of(graph: av.Graph, case: Case) -> Arrays:
    """LiteRT's, or for a quantized model, those of armviz's run."""
    # LiteRT's reference kernel of this operator leaves out the last channel of each window.
    if is_quantized(graph) or case.operator == "LOCAL_RESPONSE_NORMALIZATION":
        with suppress(av.ArmvizError):
            return dict(graph.run(case.feeds).outputs)
    results = litert_outputs(case.model, case.feeds).values()
    pairs = (np.stack([y.real, y.imag], -1) if y.dtype.kind == "c" else y for y in results)
    return dict(zip(graph.outputs, pairs, strict=True))  # As armviz holds complex numbers
