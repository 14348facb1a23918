from pathlib import Path

import onnx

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
