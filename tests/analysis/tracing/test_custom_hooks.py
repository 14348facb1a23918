"""A user's layer is told what is wrong with its tracing hooks and its per-axis lists."""

import numpy as np
import pytest

import armviz as av
from armviz.analysis.tracing import working
from armviz.core.reading import Formula, aligned
from armviz.examples import chain, ramp


class Double(av.Layer):
    def compute(self, site, x):
        return 2 * x

    def reading(self, site, output):
        return {"input": aligned(site.input().rank)}


def traced(**hooks):
    layer = type("Mine", (Double,), {**hooks, "__module__": __name__})()
    return working(chain(ramp(2, 3), mine=layer).run(), "mine", (1, 2))


def test_arithmetic_may_be_plain_text():
    assert traced(arithmetic=lambda self, site, at, x: f"2·{x.value:g}").text.endswith("2·6 = 12")


def test_arithmetic_that_disagrees_with_the_workload_is_not_printed_as_true():
    text = traced(arithmetic=lambda *_: "3·6").text
    assert text == "out[1,2] = 3·6 = 18, but in Float32 the layer gives 12"


def test_arithmetic_is_never_run_as_code(capsys):
    assert traced(arithmetic=lambda *_: "print('ran')").text == "out[1,2] = print('ran') = 12"
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("hook", "function", "words"),
    [
        ("arithmetic", lambda *_: 12, "text, a Formula or None, not 12"),
        ("arithmetic", lambda *_: Formula(12), "text, a Formula or None"),
        ("arithmetic", lambda *_: 1 / 0, "ZeroDivisionError"),
        ("arithmetic", lambda self, x: "2", "positional arguments"),
        ("arithmetic", lambda *_: Formula("2·6", {"input": np.ones(5)}), "broadcast"),
        ("reading", lambda *_: aligned(2), "a Reading for each slot"),
        ("reading", lambda *_: {"input": [0, 1]}, "AttributeError"),
    ],
)
def test_a_faulty_hook_is_named(hook, function, words):
    with pytest.raises(av.ArmvizError, match=rf"mine: tracing with Mine\.{hook} .*{words}"):
        traced(**{hook: function})


class Shift(av.Layer):
    by: list[int] = av.param((1, 1), per_axis=True)


@pytest.mark.parametrize("by", [(), (2,), (2, 2, 2)])
def test_a_per_axis_list_of_the_wrong_length_is_a_fault_with_a_fix(by):
    graph = chain(ramp(2, 3), shift=Shift(by=by))
    (error,) = graph.validate().errors
    assert f"by needs one entry for each axis, but has {len(by)}" in error.message
    graph.apply(error.fixes[0])
    assert graph.validate().ok
