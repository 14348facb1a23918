"""The harness of the differential sweeps, on a sweep whose every answer is scripted."""

import os
from types import SimpleNamespace

import numpy as np

from scripts.sweeps import isolation
from scripts.sweeps.cases import Answer, Case, Outcome
from scripts.sweeps.harness import run_sweep
from scripts.sweeps.tally import Tally

ONE, TWO = Answer(outputs={"y": np.ones(1)}), Answer(outputs={"y": np.full(1, 2.0)})
REFUSED = Answer("refused")


def spin():
    while True:
        pass


SCRIPT = [
    (lambda: REFUSED, lambda: REFUSED, Outcome.CAUGHT),
    (lambda: os._exit(3), lambda: ONE, Outcome.MISSED),
    (spin, lambda: REFUSED, Outcome.CAUGHT),
    (lambda: ONE, lambda: ONE, Outcome.AGREED),
    (lambda: ONE, lambda: TWO, Outcome.WRONG_VALUES),
    (lambda: ONE, lambda: REFUSED, Outcome.FALSE_ALARM),
    (lambda: ONE, lambda: 1 / 0, Outcome.CRASHED),
    (lambda: Answer("no kernel", aside="valid"), Answer, Outcome.MISSED),
]
SWEEP = SimpleNamespace(
    make_case=lambda rng, number: Case("Add", "type", bytes([number]), {"x": rng.random(1)}),
    ask_runtime=lambda case: SCRIPT[case.model[0]][0](),
    ask_armviz=lambda case, runtime: SCRIPT[case.model[0]][1](),
    difference=lambda case, actual, expected: "y" if actual["y"] != expected["y"] else None,
)


def test_a_sweep_outlives_crashes_and_hangs_and_tallies_each_outcome(monkeypatch):
    monkeypatch.setattr(isolation, "CPU_SECONDS", 0.1)
    results = list(run_sweep(SWEEP, 1, range(len(SCRIPT))))
    assert [result.outcome for result in results] == [outcome for *_, outcome in SCRIPT]
    assert [result.runtime.refusal for result in results[1:3]] == [
        "it crashed with exit code 3",
        "it hung",
    ]
    tally = Tally()
    for result in results:
        tally.add(result)
    assert "Caught 66.67% of refusals\nCaught 50.00% with those set aside" in str(tally)
    assert not tally.meets_targets()


def test_a_case_is_replayed_by_its_seed_and_number():
    *_, last = run_sweep(SWEEP, 7, [0, 3])
    (alone,) = run_sweep(SWEEP, 7, [3])
    assert alone.case.feeds["x"] == last.case.feeds["x"]
