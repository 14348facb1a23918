"""A seeded slice of what scripts/fuzz.py runs."""

import pytest

from tests.support.fuzzing import KINDS, exercise


@pytest.mark.parametrize("kind", KINDS)
def test_damaged_model_gives_a_result_or_an_armviz_error(kind):
    outcomes = {exercise(kind, seed, writes=seed < 25) for seed in range(300)}
    assert outcomes == {"refused", "faulty", "valid"}
