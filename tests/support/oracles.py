"""What the comparisons with LiteRT and ONNX Runtime share."""

from typing import NamedTuple

import numpy as np

import armviz as av


class Held(NamedTuple):
    tensor: av.Tensor
    is_variable: bool = False


def const(data):
    """Marks an operand as a constant. The others are inputs of the model."""
    return Held(as_tensor(data))


def as_tensor(data):
    if isinstance(data, av.Tensor):
        return data
    array = np.asarray(data)
    return av.Tensor(av.TensorInfo(array.shape, array.dtype), array)


def assert_outputs_match(graph, feeds, expected, *, state=None, steps=1, tolerance=1e-5):
    """No diagnostic; equal types and shapes; values within `tolerance`, or `steps` if quantized."""
    assert not graph.validate().diagnostics, graph.validate()
    run = graph.run(feeds, state=state)
    for name, wanted in expected.items():
        handle, actual = graph.outputs[name], run.outputs[name]
        info = graph[handle].outputs[handle.index]
        assert (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape), name
        if info.shape is not None:
            assert all(a in (None, b) for a, b in zip(info.shape, wanted.shape, strict=True))
        if info.is_quantized:
            np.testing.assert_allclose(actual.astype(int), wanted.astype(int), rtol=0, atol=steps)
        elif wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual, wanted, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(actual, wanted)


def floats(*shape):
    """Normal values that depend only on the shape."""
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def uniform_source(seed):
    """A function from a shape to new values in -1..1."""
    generator = np.random.default_rng(seed)
    return lambda *shape: generator.uniform(-1, 1, shape).astype(np.float32)
