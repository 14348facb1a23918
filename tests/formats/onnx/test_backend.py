from dataclasses import replace
from pathlib import Path

import onnx

from scripts.sweeps import onnx as sweep
from scripts.sweeps.cases import Outcome
from scripts.sweeps.harness import run_sweep
from tests.formats.onnx.writer.judging import layers_alone, saved
from tests.support.onnx_backend import cases, outcome

_LINES = Path(__file__).with_name("onnx_backend_cases.txt").read_text().splitlines()
PINNED = dict(line.split() for line in _LINES)
"""Each single-node case's outcome. Cases that a later onnx adds are not judged."""
RECORDED_WITH = PINNED.pop("onnx")


def test_each_pinned_case_has_its_pinned_outcome():
    outcomes = {case.name: outcome(case) for case in cases() if case.name in PINNED}
    assert {name: how for name, how in outcomes.items() if how[0] != PINNED[name]} == {}
    absent = PINNED.keys() - outcomes.keys()
    renamed_at_most = 0 if onnx.__version__ == RECORDED_WITH else len(PINNED) // 10
    assert len(absent) <= renamed_at_most, absent


def test_a_slice_of_the_sweep_agrees_with_onnx_runtime():
    """It stands here because its seeds are the same cases, which are slow to load."""
    results = [*run_sweep(sweep, 1, range(0, 240, 4))]
    failures = [result for result in results if result.is_failure]
    assert [result for result in failures if result.outcome is not Outcome.MISSED] == []
    assert len(failures) <= 1
    assert sum(result.outcome is Outcome.CAUGHT for result in results) >= 20


def test_backend_cases_are_written_from_their_layers_alone():
    """One of each operator. `python -m tests.formats.onnx.writer.judging` tries them all."""
    single = (case for case in cases() if len(case.model.graph.node) == 1)
    one_each = {case.model.graph.node[0].op_type: case for case in single}
    passing = [case for case in one_each.values() if outcome(case)[0] == "pass"]
    assert len(passing) > 150
    for case in passing:
        model = saved(layers_alone(case.model))
        assert outcome(replace(case, model=model)) == ("pass", ""), case.name
