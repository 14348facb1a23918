"""For every layer in the registry, inference on formulas agrees with inference on numbers."""

from random import Random

import pytest
from hypothesis import given, note, strategies as st

import armviz as av
from tests.support.drafts import BUILT_IN, seeded
from tests.support.sizes.named_drafts import assert_agrees_with_numbers, named_drafts, settings_near

# Their sizes decide a rank, or their values a count, and no formula tells either.
BEYOND_FORMULAS = {"Squeeze", "GatherNd", "ScatterNd", "BroadcastShape", "NonZero"}


@pytest.mark.parametrize("name", [name for name, layer in BUILT_IN.items() if layer.slots])
@seeded(2)
@given(st.data())
def test_formulas_and_conditions_agree_with_numbers(name, data):
    named = data.draw(named_drafts(name))
    note(repr(named))
    assert_agrees_with_numbers(
        named.build,
        settings_near(named.sizes, Random(0), 3),
        in_full=named.names_only_sizes and name not in BEYOND_FORMULAS,
    )


def test_a_list_of_scales_fixes_its_axis():
    g = av.Graph()
    g.input("x", av.TensorInfo(("n", 4), "QSymmS8", [0.5, 0.25], quantization_dim=0))
    assert [str(each) for each in g.conditions()] == ["n is 2"]


def test_an_input_cannot_have_a_negative_size():
    g = av.Graph()
    g.input("x", av.TensorInfo(("n - 3", 4)))
    assert [str(each) for each in g.conditions()] == ["n is at least 3"]
