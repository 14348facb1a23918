"""Random .tflite models of one operator that the check faults, after its fixes, through the parser.

A model that no fix brings through the check counts as caught.
"""

import numpy as np

import armviz as av
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from scripts.sweeps.armnn import tflite as parsed
from scripts.sweeps.armnn.runtime import run_in_armnn
from scripts.sweeps.cases import Answer
from scripts.sweeps.porting.judging import PortedCase, ask_armviz, difference, meets_targets
from scripts.sweeps.porting.tflite import results_of
from scripts.sweeps.tflite.seeds import SEEDS

__all__ = ["ask_armviz", "ask_runtime", "difference", "make_case", "meets_targets"]

_MOST_FIXES = 100


def apply_fixes(graph: av.Graph) -> list[av.Diagnostic]:
    """Take the first fix on offer while there is one. Returns the errors that are left."""
    for _ in range(_MOST_FIXES):
        errors = graph.validate("armnn").errors
        if (fix := next((fix for error in errors for fix in error.fixes), None)) is None:
            break
        graph.apply(fix)
    return list(errors)


def make_case(rng: np.random.Generator, number: int) -> PortedCase:
    while True:
        case = parsed.make_case(rng, int(rng.integers(3 * len(SEEDS))))
        graph = av.load(case.model)
        is_as_fed = all(info.shape == case.feeds[n].shape for n, info in graph.inputs.items())
        if is_as_fed and graph.validate("armnn").errors:
            break
    expected, network = results_of(graph, case), graph.snapshot()
    steps = {name: float(network.info(end).is_quantized) for name, end in graph.outputs.items()}
    left = apply_fixes(graph)
    model = b"" if left else to_bytes(graph.snapshot(), ".tflite", validate)
    obstacle = str(left[0]) if left else None
    return PortedCase(
        case.operator, case.change, model, case.feeds, case.about, expected, steps, obstacle
    )


def ask_runtime(case: PortedCase) -> Answer:
    if case.obstacle:
        return Answer(case.obstacle)
    return run_in_armnn(case.model, ".tflite", case.feeds, case.expected)
