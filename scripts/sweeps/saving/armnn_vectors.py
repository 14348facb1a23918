"""Each valid conformance vector, saved as .armnn, against its own outputs in the real Arm NN."""

import numpy as np

from scripts.sweeps.cases import Arrays, Case
from scripts.sweeps.saving.armnn import (
    ask_armviz,
    ask_runtime,
    saved,
    valid_vectors,
    vector_graph,
)
from scripts.sweeps.saving.cases import Saved, all_agree
from tests.support.vectors import array_of, assert_matches

__all__ = ["ask_armviz", "ask_runtime", "difference", "make_case", "meets_targets"]


def make_case(rng: np.random.Generator, number: int) -> Saved:
    case = valid_vectors()[number % len(valid_vectors())]
    graph = vector_graph(case)
    feeds = {name: array_of(case["inputs"][int(name[2:])]) for name in graph.inputs}
    expected = {name: array_of(case["outputs"][int(name[3:])]) for name in graph.outputs}
    return saved(case["layer"], "none", case["id"], graph, feeds, expected)


def difference(case: Case, actual: Arrays, expected: Arrays) -> str | None:
    vector = next(each for each in valid_vectors() if each["id"] == case.about)
    try:
        for name, array in expected.items():
            assert_matches(
                array, vector["outputs"][int(name[3:])], exact=vector.get("exact", False)
            )
    except AssertionError as error:
        return str(error)
    return None


meets_targets = all_agree
