import numpy as np
import pytest

import armviz as av
from armviz import exercises, layers as L
from armviz.examples import chain, model_path, ramp


def padded_pool():
    """1×10×12×3, padded to 1×13×12×3, pooled to 1×6×6×3."""
    pool = L.Pooling2d(pool_height=2, pool_width=2, stride_y=2, stride_x=2, data_layout="NHWC")
    pad = L.Pad(pad_list=[(0, 0), (1, 2), (0, 0), (0, 0)])
    return chain(ramp(1, 10, 12, 3), pad=pad, pool=pool)


def broken_stack():
    """pad gives 4×3, and other is 7×3."""
    g = av.Graph()
    pad = g.add(L.Pad(pad_list=[(1, 1), (0, 0)]), g.input("x", ramp(2, 3)), name="pad")
    g.output(g.add(L.Stack(), pad, g.constant("other", ramp(7, 3)), name="stack"), "y")
    return g


@pytest.mark.parametrize(
    "answer",
    [
        "1x6x6x3",
        "1×6×6×3",
        " 1 X 6 X 6 X 3",
        "(1, 6, 6, 3)",
        "[1 6 6 3]",
        (1, 6, 6, 3),
        [1, 6, 6, 3],
    ],
)
def test_a_prediction_takes_any_usual_spelling(answer):
    assert exercises.predict_shape(padded_pool(), "pool").check(answer)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("1x7x6x3", "off on axis 1 (H)"),
        ("1x7x7x3", "off on axes 1 (H) and 2 (W)"),
        ("1x?x6x3", "off on axis 1 (H)"),
        ("7x3", "too few axes"),
        (7, "too few axes"),
        ("1x1x1x1x1", "too many axes"),
        ("error", "does work"),
        ("seven", "not a shape"),
        (2.5, "not a shape"),
        ("?", "Put your answer"),
        (..., "Put your answer"),
    ],
)
def test_a_wrong_prediction_is_told_where(answer, words):
    verdict = exercises.predict_shape(padded_pool(), "pool").check(answer)
    assert not verdict
    assert words in verdict.message


def test_neither_prompt_nor_feedback_holds_a_size_that_is_worked_out():
    exercise = exercises.predict_shape(padded_pool(), "pool")
    text = repr(exercise) + repr(exercise.check("1x7x7x3"))
    assert "1×10×12×3" in text
    assert "6" not in text
    assert "13" not in text


def test_the_prompt_states_an_axis_that_is_the_default():
    assert "Stack(axis=0)" in repr(exercises.predict_shape(broken_stack(), "stack"))


def test_a_faulty_layer_is_predicted_as_an_error():
    exercise = exercises.predict_shape(broken_stack(), "stack")
    assert exercise.check("Error")
    assert not exercise.check("2x4x3")
    assert exercises.predict_shape(broken_stack(), "pad").check("4x3")


def test_reach_names_the_axis_and_leaves_the_teachers_graph_alone():
    graph = padded_pool()
    exercise = exercises.reach_shape(graph, "pool", "1x6x8x3")
    assert "off on axis 2 (W)" in exercise.check().message
    exercise.graph.edit("pad", pad_list=[(0, 0), (1, 1), (2, 2), (0, 0)])
    assert exercise.check()
    assert graph["pool"].outputs[0].shape == (1, 6, 6, 3)
    exercise.reset()
    assert not exercise.check()


def swap_in_a_constant(g):
    g.connect(ramp(1, 12, 16, 3), "pool")


def insert_a_pad(g):
    g.connect(g.add(L.Pad(pad_list=[(0, 0), (0, 0), (0, 4), (0, 0)]), "pad"), "pool")


def replace_the_layer(g):
    g.remove("pool")
    g.output(g.add(L.Fill(), np.int32([1, 6, 8, 3]), name="pool"), "y")


@pytest.mark.parametrize(
    "cheat",
    [
        lambda g: g.edit("x", shape=(1, 10, 16, 3)),
        lambda g: g.declare("pool", av.TensorInfo((1, 6, 8, 3))),
        lambda g: g.edit("pool", stride_x=1, pool_width=5),
        swap_in_a_constant,
        insert_a_pad,
        replace_the_layer,
    ],
)
def test_reach_takes_no_cheat(cheat):
    exercise = exercises.reach_shape(padded_pool(), "pool", (1, 6, 8, 3), edit="pad")
    cheat(exercise.graph)
    assert exercise.graph["pool"].outputs[0].shape == (1, 6, 8, 3)
    assert "does not count" in exercise.check().message


def test_only_the_named_fields_may_change():
    exercise = exercises.reach_shape(padded_pool(), "pool", "1x6x4x3", edit={"pool": "stride_x"})
    exercise.graph.edit("pool", pool_width=6)
    assert "pool_width of `pool` must stay" in exercise.check().message
    exercise.graph.edit("pool", pool_width=2, stride_x=3)
    exercise.graph.edit("x", sample="Random")
    assert exercise.check()


def test_repair_names_the_axis_but_no_size():
    exercise = exercises.repair(broken_stack())
    message = exercise.check().message
    assert "axis 0 of `pad`" in message
    assert "7" not in message
    exercise.graph.edit("pad", pad_list=[(2, 3), (0, 0)])
    assert exercise.check()


@pytest.mark.parametrize(
    "cheat",
    [
        lambda g: g.remove("stack"),
        lambda g: g.edit("x", shape=(5, 3)),
        lambda g: g.set_data("other", ramp(4, 3)),
        lambda g: g.connect("pad", "stack", "input1"),
        lambda g: g.connect(g.input("z", ramp(7, 3)), "stack", "input0"),
        lambda g: g.connect(ramp(7, 3), "stack", "input0"),
    ],
)
def test_repair_takes_no_cheat(cheat):
    exercise = exercises.repair(broken_stack())
    cheat(exercise.graph)
    assert exercise.graph.validate().ok
    assert "does not count" in exercise.check().message


def test_a_pinned_shape_cannot_be_released():
    graph = padded_pool()
    graph.declare("pad", av.TensorInfo((1, 10, 12, 3)))
    exercise = exercises.repair(graph)
    exercise.graph.declare("pad", None)
    assert not exercise.check()
    exercise.reset()
    exercise.graph.edit("pad", pad_list=[(0, 0)] * 4)
    assert exercise.check()


@pytest.mark.parametrize("name", ["three_faults", "broken_pad", "broken_pool", "wrong_scales"])
def test_the_engines_own_fixes_repair_a_file(name):
    exercise = exercises.repair(av.load(model_path(name)))
    while errors := exercise.graph.validate().errors:
        exercise.graph.apply(next(fix for fix in errors[0].fixes if "x.shape" not in fix.title))
    assert exercise.check()


def test_add_limits_the_kinds_of_layer():
    exercise = exercises.repair(broken_stack(), add=[L.Tile])
    g = exercise.graph
    g.connect(g.add(L.Pad(pad_list=[(3, 0), (0, 0)]), "pad"), "stack", "input0")
    assert "A Pad may not be added" in exercise.check().message


def test_expected_values_are_checked_on_the_teachers_data():
    graph = chain(ramp(3), pad=L.Pad(pad_list=[(1, 0)]))
    exercise = exercises.repair(graph, expect={"y": [2, 1, 2, 3]})
    assert "wrong in 1 of 4 values, first at [0]" in exercise.check().message
    exercise.graph.set_data("x", np.float32([0, 0, 0]))
    exercise.graph.edit("pad", padding_mode="Reflect")
    assert exercise.check()


def test_the_verdict_above_an_explorer_follows_edits():
    exercise = exercises.repair(broken_stack())
    live = exercise.explore()
    assert "Not yet" in live.banner.value
    live.explorer.graph.edit("pad", pad_list=[(2, 3), (0, 0)])
    assert "Solved" in live.banner.value
    live.explorer.undo()
    assert "Not yet" in live.banner.value
    live.explorer.close()


def test_names_stay_text():
    graph = broken_stack()
    graph.rename("pad", "<img src=x>")
    exercise = exercises.repair(graph)
    for html in (exercise._repr_html_(), exercise.check()._repr_html_()):
        assert "&lt;img" in html
        assert "<img" not in html


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda g: exercises.predict_shape(g, "poll"), "Did you mean 'pool'"),
        (lambda g: exercises.predict_shape("pool", g), "needs a graph"),
        (lambda g: exercises.reach_shape(g, "pool", "1x6x6x3"), "nothing to do"),
        (lambda g: exercises.reach_shape(g, "pool", "1x?x6x3"), "every size"),
        (lambda g: exercises.reach_shape(g, "pool", "1", edit={"pad": "size"}), "'size'"),
        (lambda g: exercises.reach_shape(g, "pool", "1", add=["Pad"]), "L.Transpose"),
        (lambda g: exercises.repair(g), "nothing to do"),
        (lambda g: exercises.repair(g, expect={"z": 1}), "no output 'z'"),
    ],
)
def test_a_teachers_mistake_is_named(make, words):
    with pytest.raises(av.ArmvizError, match=words):
        make(padded_pool())


def test_add_takes_one_layer_type_and_something_must_be_allowed():
    one = exercises.repair(broken_stack(), edit=[], add=L.Pad)
    assert "You may add Pad layers." in one.prompt.task
    with pytest.raises(av.ArmvizError, match="allow no change"):
        exercises.repair(broken_stack(), edit=[], add=False)
