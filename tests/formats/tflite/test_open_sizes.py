"""Sizes that a file stores only as placeholders, against LiteRT."""

import numpy as np
import pytest

import armviz as av
from tests.support.oracles import floats
from tests.support.tflite_models import Model, litert_outputs, options


def described(*signature):
    """A tensor as converters write it, with 1 stored for each -1."""
    return av.TensorInfo(tuple(map(abs, signature))), signature


def convolution(signature, kernel=3, *, marks_output=True):
    model, (info, marks) = Model(), described(*signature)
    x = model.input("x", info, shapeSignature=marks)
    info, marks = described(*signature[:3], 4)
    y = model.output("y", info, shapeSignature=marks if marks_output else None)
    cell = model.constant("w", floats(4, kernel, kernel, 2)), model.constant("b", floats(4))
    settings = options("Conv2D", padding="VALID", stride_w=1, stride_h=1)
    model.operator("CONV_2D", [x, *cell], [y], settings)
    return model.to_bytes()


def reshape(target):
    model, (info, marks) = Model(), described(-1, 6)
    x, y = model.input("x", info, shapeSignature=marks), model.output("y", av.TensorInfo(None))
    model.operator("RESHAPE", [x, model.constant("shape", np.int32(target))], [y])
    return model.to_bytes()


def assert_takes(data, *arrays):
    graph = av.load(data)
    assert graph.validate().ok
    for feeds in ({"x": array} for array in arrays):
        actual, expected = graph.run(feeds).outputs["y"], litert_outputs(data, feeds)["y"]
        np.testing.assert_allclose(actual, expected, atol=1e-5, strict=True)
    return graph


@pytest.mark.parametrize("marks_output", [True, False])
def test_a_window_is_judged_on_the_data_and_not_on_the_placeholder(marks_output):
    data = convolution((-1, -1, -1, 2), marks_output=marks_output)
    graph = assert_takes(data, floats(1, 5, 5, 2), floats(2, 3, 7, 2))
    assert graph.inputs["x"].shape == (1, None, None, 2)
    assert [*map(str, graph.conditions())] == ["height is at least 3", "width is at least 3"]
    assert [error.code for error in av.load(data, {"x": (1, 2, 5, 2)}).validate()] == ["window"]


def test_groups_follow_channels_that_only_the_data_tells():
    data = convolution((1, 2, 2, -1), kernel=1)
    graph = assert_takes(data, floats(1, 2, 2, 2), floats(1, 2, 2, 4))
    for channels in (3, 6):
        with pytest.raises(RuntimeError):
            litert_outputs(data, feeds := {"x": floats(1, 2, 2, channels)})
        with pytest.raises(av.ArmvizError, match="channels"):
            graph.run(feeds).outputs["y"]


def test_a_batch_starts_at_its_stored_size_unless_only_another_works():
    assert assert_takes(reshape([-1, 3]), floats(1, 6), floats(4, 6)).inputs["x"].shape == (1, 6)
    assert assert_takes(reshape([3, 6]), floats(3, 6)).inputs["x"].shape == (None, 6)
    assert [error.code for error in av.load(reshape([1, 7])).validate()] == ["element-count"]


def test_a_stored_size_that_the_data_decides_is_not_folded():
    model, indices = Model(), av.TensorInfo((1, 1), "Signed64")
    x, found = model.input("x", av.TensorInfo((4,))), model.tensor("found", indices)
    shape = model.tensor("shape", av.TensorInfo((2,), "Signed32"))
    model.operator("WHERE", [x], [found])
    model.operator("SHAPE", [found], [shape], options("Shape", out_type="INT32"))
    one, y = model.constant("one", np.float32(1)), model.output("y", av.TensorInfo((1, 1)))
    model.operator("FILL", [shape, one], [y])
    assert_takes(model.to_bytes(), np.float32([1, 0, 2, 3]), np.float32([1, 0, 0, 0]))
