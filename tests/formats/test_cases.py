import json

import numpy as np
import pytest

import armviz as av
from tests.support.models import CASES
from tests.support.oracles import assert_outputs_match

ALL = json.loads((CASES / "cases.json").read_text())


def each(valid):
    cases = [pytest.param(case, id=case["file"]) for case in ALL if case["valid"] == valid]
    return pytest.mark.parametrize("case", cases)


@each(valid=True)
def test_valid_case_gives_its_shapes_and_values(case):
    path = CASES / case["file"]
    graph = av.load(path)
    shapes = {name: list(graph[h].outputs[h.index].shape) for name, h in graph.outputs.items()}
    assert shapes == case["output_shapes"]
    with np.load(path.with_suffix(".npz")) as arrays:
        stored = {name.partition(":")[2]: arrays[name] for name in arrays}
    feeds = {name: stored[name] for name in graph.inputs}
    assert_outputs_match(graph, feeds, {name: stored[name] for name in graph.outputs})


@each(valid=False)
def test_faulty_case_has_errors_on_exactly_its_faulty_layers(case):
    errors = av.load(CASES / case["file"]).validate().errors
    assert {error.layer for error in errors} == set(case["faulty"])
