"""Formulas and conditions through If, Loop and Scan, against what ONNX Runtime runs."""

import numpy as np
import onnx
import onnxruntime
import pytest

import armviz as av
from scripts.sweeps import sizes
from scripts.sweeps.harness import failures
from tests.support.sizes.formulas import grid

HEAD = """<ir_version: 10, opset_import: ["" : 21]>
model (float[a, b] x) => (float[] y)
<int64[1] zero = {0}, int64[1] one = {1}, int64[1] four = {4}, int64[2] pairs = {-1, 2},
 int64[2] triples = {-1, 3}, bool yes = {1}, float[3] three = {1, 2, 3}, float nought = {0}> {
  a = Shape <end = 1> (x)
  b = Shape <start = 1> (x)
"""


def branches(then, otherwise):
    first, second = f"t () => (float[] p) {{ {then} }}", f"e () => (float[] q) {{ {otherwise} }}"
    return f"If <then_branch = {first}, else_branch = {second}> (c)"


SQUEEZE = branches("p = Squeeze(x, one)", "q = Identity(x)")
MODELS = {
    "a squeeze whose result must be a list": (
        f"c = Equal(b, one) s = {SQUEEZE} y = Concat <axis = 0> (s, three)",
        None,
        None,
    ),
    "a branch that needs something": (
        "c = Greater(b, four) y = " + branches("p = Add(x, three)", "q = Identity(x)"),
        "a×b",
        ["b is at most 4"],
    ),
    "branches of two sizes": (
        "d = Less(b, four) c = Not(d) y = "
        + branches("p = Slice(x, zero, four, one)", "q = Identity(x)"),
        "a×min(b, 4)",
        [],
    ),
    "a condition that is settled": (
        "n = Add(a, b) c = Equal(n, one) y = " + SQUEEZE,
        "a×b",
        [],
    ),
    "a loop over the rows": (
        """n = Squeeze(a)
        y = Loop <body = l (int64 i, bool go) => (bool on, float[] r) {
            on = Identity(go) row = Gather(x, i) r = Reshape(row, pairs) }> (n, yes)""",
        "a×⌊b/2⌋×2",
        ["b is a multiple of 2"],
    ),
    "a scan": (
        """y = Scan <num_scan_inputs = 1, body = s (float[] row) => (float[] r) {
            both = Concat <axis = 0> (row, three) r = Reshape(both, triples) }> (x)""",
        "a×(⌊b/3⌋ + 1)×3",
        ["b is a multiple of 3"],
    ),
}


def model_of(body):
    return onnx.parser.parse_model(f"{HEAD}{body}}}")


def output_shape(session, setting):
    try:
        return session.run(None, {"x": np.ones((setting["a"], setting["b"]), np.float32)})[0].shape
    except Exception:
        return None


@pytest.mark.parametrize("name", MODELS)
def test_subgraphs_give_formulas_and_conditions(name):
    body, shape, conditions = MODELS[name]
    g = av.load(model_of(body))
    report = g.validate()
    assert report.ok
    if shape is None:  # Its rank depends on the sizes.
        assert "y" in report.unchecked
        return
    (info,) = g["y"].outputs
    assert (str(info), report.unchecked) == (f"Float32 {shape}", {})
    assert [str(each) for each in g.conditions()] == conditions
    session = onnxruntime.InferenceSession(model_of(body).SerializeToString())
    for setting in grid("ab", range(1, 8)):
        found = tuple(n.evaluate(setting) if isinstance(n, av.Dim) else n for n in info.dims)
        works = all(each.holds(setting) for each in g.conditions())
        assert output_shape(session, setting) == (found if works else None), setting


def test_a_branch_that_the_data_picks_needs_only_that_one_of_them_can_run():
    choice = branches("p = Reshape(x, pairs)", "q = Reshape(x, triples)")
    g = av.load(model_of(f"m = ReduceMax <keepdims = 0> (x) c = Less(m, nought) y = {choice}"))
    (condition,) = g.conditions()
    assert [b for b in range(1, 10) if condition.holds({"a": 1, "b": b})] == [2, 3, 4, 6, 8, 9]


def test_the_conditions_of_exported_models_agree_with_onnxruntime():
    assert failures(sizes, seed=1, models=16) == []
