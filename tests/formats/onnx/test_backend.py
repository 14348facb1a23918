from pathlib import Path

import onnx

from scripts.sweeps import onnx as sweep
from scripts.sweeps.cases import Outcome
from scripts.sweeps.harness import run_sweep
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
