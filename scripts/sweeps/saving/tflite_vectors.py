"""Each float conformance vector, saved as .tflite, against its own outputs in LiteRT."""

from functools import cache

import numpy as np

from scripts.sweeps.cases import Answer
from scripts.sweeps.saving.armnn import (
    ask_armviz,
    valid_vectors,
    vector_graph,
)
from scripts.sweeps.saving.armnn_vectors import difference, meets_targets
from scripts.sweeps.saving.cases import Saved, written
from tests.support.tflite_models import litert
from tests.support.vectors import array_of

__all__ = ["ask_armviz", "ask_runtime", "difference", "make_case", "meets_targets"]


@cache
def float_vectors() -> list[dict]:
    def is_float(case: dict) -> bool:
        types = [tensor["dtype"] for tensor in (*case["inputs"], *case["outputs"])]
        return any("Float" in name for name in types) and not any("Q" in name for name in types)

    return [*filter(is_float, valid_vectors())]


def make_case(rng: np.random.Generator, number: int) -> Saved:
    case = float_vectors()[number % len(float_vectors())]
    graph = vector_graph(case)
    if case["layer"] == "Lstm":
        graph.remove_output("out0")  # Its scratch, which holds whatever a backend leaves there.
    feeds = {name: array_of(case["inputs"][int(name[2:])]) for name in graph.inputs}
    expected = {name: array_of(case["outputs"][int(name[3:])]) for name in graph.outputs}
    model, refusal = written(graph, ".tflite")
    return Saved(case["layer"], "none", model, feeds, case["id"], refusal, expected)


def ask_runtime(case: Saved) -> Answer:
    if case.refusal:
        return Answer(case.refusal)
    # The reference kernel of this operator leaves out the last channel of each window.
    try:
        interpreter = litert(case.model, case.feeds, reference=case.operator != "Normalization")
    except (RuntimeError, ValueError) as error:
        return Answer(str(error))
    details = interpreter.get_output_details()
    outputs = {each["name"]: interpreter.get_tensor(each["index"]) for each in details}
    if case.operator == "DetectionPostProcess":  # It leaves the rows past its count unwritten.
        unused = np.s_[:, int(outputs["out3"][0]) :]
        for name in ("out0", "out1", "out2"):
            outputs[name][unused] = case.expected[name][unused]
    return Answer(outputs=outputs)
