"""The course's own exercises, tried with the answers that a learner is likely to give."""

import re
from functools import cache
from pathlib import Path

import nbformat
import pytest

import armviz as av
from armviz import exercises, layers as L
from armviz.examples import chain, ramp

NOTEBOOKS = sorted(Path(__file__).parents[2].glob("notebooks/*.ipynb"))
PICTURES = re.compile(r"^(av\.(draw\w*|animate|explore)|\w+\.explore)\(.*", re.M)


@cache
def asked_in(number):
    """By name, the exercises that a notebook's code makes, with no time spent on its pictures."""
    names = {}
    for cell in nbformat.read(NOTEBOOKS[number - 1], 4).cells:
        if cell.cell_type == "code":
            exec(PICTURES.sub("", cell.source), names)
    if "explorer" in names:
        names["explorer"].close()
    return {name: value for name, value in names.items() if hasattr(value, "prompt")}


def edit(name, **fields):
    return lambda g: g.edit(name, **fields)


def padding(name, *pairs, **fields):
    return edit(name, pad_list=pairs, **fields)


def alpha(sizes, axis, order=("rgb", "alpha")):
    def answer(g):
        g.set_data("sizes", sizes)
        g.edit("rgba", concat_axis=axis)
        for position, source in enumerate(order):
            g.connect(source, "rgba", f"input{position}")

    return answer


def gains(*shape, operation="Mul"):
    def answer(g):
        g.connect(g.add(L.Reshape(target_shape=shape), "gains"), "tint", "input1")
        g.edit("tint", operation=operation)

    return answer


def photo_reshaped(g):
    g.connect(g.add(L.Reshape(target_shape=(1, 48, 48, 3)), "photo"), "tint", "input0")


def encoding(scale, offset, dtype="QAsymmU8", shape=None):
    return lambda g: g.declare("quantize", av.TensorInfo(shape, dtype, scale, offset))


def window(height, width, **fields):
    return edit("head_pool", pool_height=height, pool_width=width, **fields)


NONE = (0, 0)
WRONG = {
    (1, "predict"): ["1x24x24x3", "1x30x27x3", "1x25x24x3", "27x30x3", "error"],
    (1, "mend"): [
        edit("resize", target_height=30, target_width=12),
        edit("resize", target_height=12),
        lambda g: g.set_data("dims", [1, 20, 20, 3]),
    ],
    (2, "predict"): ["1x10x11x3", "1x7x9x3", "1x8x9x4", "error"],
    (2, "reach"): [
        padding("pad", (4, 0), (5, 0)),
        padding("pad", (3, 1), (2, 3)),
        padding("pad", (2, 2), (2, 2)),
        padding("pad", (4, 0), (5, 0), padding_mode="Constant"),
    ],
    (3, "predict"): ["4x5x6", "4x5x2x3", "3x4x5x2", "4x3x5x2", "error"],
    (3, "second"): ["2x7", "4x3", "4x4", "4x7"],
    (3, "reach"): [
        alpha([1, 4, 6, 4], 3),
        alpha([1, 4, 6, 1], 0),
        alpha([1, 1, 1, 1], 3),
        alpha([1, 4, 6, 1], 3, order=("alpha", "rgb")),
    ],
    (4, "predict"): ["1x6x2x3", "1x3x6x2", "1x8x2x6", "error"],
    (4, "mend"): [
        edit("resize", align_corners=True),
        edit("resize", align_corners=True, half_pixel_centers=True),
        edit("resize", method="NearestNeighbor", half_pixel_centers=True),
    ],
    (5, "mend"): [
        gains(3, 1, 1, 1),
        gains(1, 3),
        gains(3, 1),
        gains(1, 1, 3, 1, 1),
        gains(3, 1, 1, operation="Add"),
        photo_reshaped,
        edit("photo", shape=(1, 48, 48, 3)),
    ],
    (5, "predict"): ["2x1x5", "2x4x1", "4x5", "error"],
    (5, "reach"): [edit("to_nhwc", dim_mappings=m) for m in ((0, 3, 1, 2), (0, 3, 2, 1))],
    (6, "predict"): ["1x6x6x8", "1x6x4x3", "1x5x4x8", "1x7x5x8", "1x6x5x8", "error"],
    (6, "reach"): [
        edit("pool", stride_y=2, stride_x=3),
        edit("pool", stride_y=3, stride_x=3),
        edit("pool", pool_height=7, pool_width=6),
    ],
    (7, "mend"): [edit("pad", pad_value=value) for value in (-1, -2, -20, -21, 18, None)],
    (7, "widen"): [
        encoding(0.20001, 40),
        encoding(0.200001, 40),
        encoding(48 / 255, 42),
        encoding(0.2, 100),
        encoding(0.2, 0),
        encoding(0.3, 27),
        encoding(1, 0, "Float32"),
    ],
    (8, "pool"): [
        window(1, 1),
        window(2, 2),
        window(3, 2),
        window(3, 3, pool_type="Max"),
        window(3, 3, pool_type="L2"),
        edit("head_pool", padding="Same"),
    ],
    (8, "pad"): [
        edit("mirrored", padding_mode="Constant"),
        padding("mirrored", NONE, (2, 2), (1, 1), NONE),
        padding("mirrored", NONE, (2, 4), (1, 1), NONE),
        padding("mirrored", NONE, (3, 3), (2, 0), NONE, padding_mode="Symmetric"),
    ],
    (9, "predict"): ["1x5x3x3", "1x4x2x2", "1x6x4x2", "1x10x6x2", "error"],
    (9, "reach"): [
        padding("mirrored", NONE, NONE, (1, 1), NONE),
        padding("mirrored", NONE, (-1, -1), (1, 1), NONE),
        padding("mirrored", NONE, NONE, (4, 0), NONE),
    ],
}
OTHERWISE_RIGHT = {
    (2, "reach"): [padding("pad", (2, 2), (3, 2))],
    (5, "mend"): [gains(1, 3, 1, 1)],
    (7, "widen"): [encoding(4, 2), encoding(0.4, 20, shape=(4,)), encoding(0.2, -88, "QAsymmS8")],
    (8, "pool"): [window(3, 3, stride_y=1, stride_x=1)],
}


def verdicts(key, answers):
    exercise = asked_in(key[0])[key[1]]
    for answer in answers:
        if isinstance(answer, str):
            yield exercise.check(answer)
        else:
            exercise.reset()
            answer(exercise.graph)
            yield exercise.check()


@pytest.mark.parametrize("key", WRONG, ids=str)
def test_a_likely_wrong_answer_is_refused(key):
    assert [n for n, verdict in enumerate(verdicts(key, WRONG[key])) if verdict] == []


@pytest.mark.parametrize("key", OTHERWISE_RIGHT, ids=str)
def test_another_right_answer_is_taken(key):
    assert [verdict for verdict in verdicts(key, OTHERWISE_RIGHT[key]) if not verdict] == []


def test_every_exercise_is_tried():
    assert {(n, name) for n in range(1, 10) for name in asked_in(n)} == WRONG.keys()


def test_sizes_may_be_given_one_by_one():
    predict = asked_in(2)["predict"]
    assert predict.check(1, 10, 11, 4)
    assert "off on axis 3" in predict.check(1, 10, 11, 3).message
    assert "not a shape" in predict.check(1, "ten").message
    assert "Edit its `graph`" in asked_in(2)["reach"].check(7, 9).message


def test_a_prompt_names_the_operation():
    assert "add = Addition(a, b)" in repr(asked_in(5)["predict"])
    graph = chain(ramp(2), squash=L.Activation())
    assert "Activation(function='Sigmoid')(x)" in repr(exercises.predict_shape(graph, "squash"))


def test_one_huge_value_excuses_no_other():
    graph = chain(ramp(3) * [1, 1, 1e9], pad=L.Pad(pad_list=[(1, 0)]))
    exercise = exercises.repair(graph, expect={"y": [2, 1, 2, 3e9]})
    exercise.graph.edit("pad", padding_mode="Symmetric")
    assert "wrong in 1 of 4 values" in exercise.check().message
