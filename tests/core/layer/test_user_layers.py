"""A user's own layer: the manual's example, and the mistakes that its author would make."""

import re
from pathlib import Path
from typing import Literal

import numpy as np
import pytest

import armviz as av
from armviz.core.registry import LAYERS, lookup
from tests.support.graphs import assert_same, compute, only_error, single

MANUAL = Path(__file__).parents[3] / "docs" / "custom-layers.md"


@pytest.fixture(autouse=True)
def forget_registered_layers():
    yield
    for name in [name for name, layer in LAYERS.items() if not layer.is_built_in()]:
        del LAYERS[name]


def test_the_example_in_the_manual():
    definition, use, *_ = re.findall(r"```python\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)
    names = {"__name__": "__main__"}
    for cell in (definition, definition, use):
        exec(cell, names)
    graph, error = names["g"], names["error"]
    assert f"# {error.message}" in use
    assert lookup("Subsample") is names["Subsample"]
    graph.apply(error.fixes[0])
    assert_same(graph.run()["thin"], [[10]])
    graph.edit("thin", step=2)
    assert_same(graph.run()["thin"], [[10, 30, 50]])
    assert graph.snapshot().site("thin").sizes[0][1].working == "⌈5 / 2⌉ = 3"


def test_plain_annotations_and_slot_names():
    class Blend(av.Layer):
        slots = ("a", "b")
        family = "elementwise"
        accepts = ["Float32", np.int32]  # noqa: RUF012

        shares: list[float] = [1, 2]  # noqa: RUF012
        mode: Literal["sum", "difference"] = "sum"
        limit: int | None = None

        def compute(self, site, a, b):
            return a * self.shares[0] + b * self.shares[1] * (1 if self.mode == "sum" else -1)

    assert (Blend().shares, Blend.in_armnn, Blend.explanation()) == ((1.0, 2.0), False, "")
    assert repr(Blend(mode="Difference")) == "Blend(mode='difference')"
    assert_same(compute(Blend(mode="difference"), np.int32([9]), np.int32([2])), [5], np.int32)
    with pytest.raises(av.ArmvizError, match="Choose from sum or difference"):
        Blend(mode="product")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("def compute(self, x): ...", r"Mine.compute must take \(self, site, input\)"),
        ("def output_shape(self): ...", r"Mine.output_shape must take \(self, site\)"),
        ("def ouput_shape(self, site): ...", "Did you mean output_shape"),
        ("def __init__(self, size): ...", "needs no __init__"),
        ("size = av.param(3)", "Mine.size needs a type"),
        ("size: int = av.param(3, lwo=1)", "Did you mean 'low'"),
        ("size: int = 2.5", "size takes a whole number, not 2.5"),
        ("sizes: list = [1]", r"sizes cannot be a list\. .*list\[int\]"),
        ("weights: np.ndarray = np.ones(3)", "A tensor is not a field"),
        ("table: dict = {}", "number, flag, text or list"),
        ("values: int = 3", "cannot have a field named values"),
        ("slots = ('a', 'a')", "distinct names"),
    ],
)
def test_a_mistake_in_the_class_is_named_at_once(body, message):
    with pytest.raises(av.ArmvizError, match=message):
        exec(f"class Mine(av.Layer):\n    {body}", {"av": av, "np": np, "__name__": "__main__"})


def test_mistakes_in_using_the_class():
    class Pad(av.Layer):
        size = 3
        width: int

    with pytest.raises(av.ArmvizError, match="give it a type in the class"):
        Pad(size=4, width=1)
    with pytest.raises(av.ArmvizError, match="Give width a default"):
        Pad.example()
    with pytest.raises(av.ArmvizError, match="already has a layer named Pad"):
        av.register(Pad)
    with pytest.raises(av.ArmvizError, match=r"subclass of av\.Layer"):
        av.register(dict)


def test_a_crash_in_a_rule_or_a_workload_names_the_layer():
    class Halve(av.Layer):
        divisor: int = 2

        def output_shape(self, site):
            return [site.input().shape[0] // self.divisor]

        def compute(self, site, x):
            return x

    x = np.zeros(4, np.float32)
    assert "ZeroDivisionError" in only_error(single(Halve(divisor=0), x)).message
    with pytest.raises(
        av.ArmvizError, match="layer: the workload gave 4, but the shape rule gave 2"
    ):
        compute(Halve(), x)
