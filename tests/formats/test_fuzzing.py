"""A seeded slice of what scripts/fuzz.py runs."""

import pytest

from tests.support.fuzzing import FORMATS, exercise, mutant


@pytest.mark.parametrize("kind", FORMATS)
def test_damaged_file_gives_a_graph_or_an_armviz_error(kind):
    outcomes = {exercise(mutant(kind, seed)) for seed in range(300)}
    assert outcomes == {"refused", "faulty", "valid"}
