"""Random valid ONNX models of the operators that Arm NN's ONNX parser has.

Debian does not package that parser. Build it from Arm NN 23.08's source, and name the library in
ARMNN_ONNX_PARSER.
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import ModelProto, helper, numpy_helper, shape_inference

from scripts.sweeps.armnn.verdicts import ask_armviz, magnitude, meets_targets, real_verdict
from scripts.sweeps.cases import Answer, Case
from scripts.sweeps.tflite.seeds import Draw
from tests.support.onnx_models import model_of, onnxruntime_outputs, value

__all__ = ["ask_armviz", "ask_runtime", "make_case", "meets_targets"]


class Sketch(Draw):
    """A graph under construction."""

    def __init__(self, rng: np.random.Generator, operator: str) -> None:
        super().__init__(rng, operator, "float32")
        self.kind = self.pick(*["float32"] * 12, "int32", "int64", "float16")
        self.opset: int = self.pick(10, 11, 13, 19)
        self.nodes: list[Any] = []
        self.feeds: dict[str, np.ndarray] = {}
        self.initializers: dict[str, np.ndarray] = {}

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], f"{name}_node", **attributes))
        return name

    def hold(self, array: np.ndarray, *roles: str) -> str:
        """In an input, an initializer or a Constant node."""
        role = self.pick(*roles or [*["initializer"] * 6, "node", "input"])
        if role == "node":
            return self.node("Constant", value=numpy_helper.from_array(array))
        table = self.feeds if role == "input" else self.initializers
        table[name := f"{role}{len(table)}"] = array
        return name

    def data(self, shape: Sequence[int]) -> str:
        return self.hold(self.tensor(shape).array, *["input"] * 18, "initializer", "node")

    def weights(self, shape: Sequence[int], *, positive: bool = False) -> str:
        return self.hold(self.tensor(shape, positive=positive).array)

    def window(self, axes: int, *, dilated: bool) -> dict[str, Any]:
        kernel = [self.whole(1, 3) for _ in range(axes)]
        fields: dict[str, Any] = {"kernel_shape": kernel}
        fields["strides"] = [self.pick(1, 1, 2, 3) for _ in kernel]
        if self.flag(0.25):
            return fields | {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER", "VALID")}
        if dilated and self.flag(0.3):
            fields["dilations"] = [self.whole(1, 2) for _ in kernel]
        return fields | {"pads": [self.whole(0, size - 1) for size in kernel * 2]}

    def image(self, channels: int, axes: int) -> str:
        return self.data([self.whole(1, 2), channels, *(self.whole(5, 8) for _ in range(axes))])


def _activation(s: Sketch) -> str:
    fields = s.pick({}, {"alpha": 0.2}, {"alpha": 0.0}) if s.operator == "LeakyRelu" else {}
    return s.node(s.operator, s.data(s.shape(2, 6)), **fields)


def _clip(s: Sketch) -> str:
    x, bounds = s.data(s.shape()), s.pick({"min": 0.0, "max": 2.0}, {"min": -1.0}, {})
    if s.opset < 11:
        return s.node("Clip", x, **bounds)
    return s.node("Clip", x, *(s.hold(np.array(bound, s.kind)) for bound in bounds.values()))


def _add(s: Sketch) -> str:
    shape = s.shape(0)
    other = s.pick(s.data, s.weights)(s.broadcastable(shape))
    total = s.node("Add", *s.rng.permutation([s.data(shape), other]).tolist())
    return s.node("Add", total, other) if s.flag(0.15) else total


def _pool(s: Sketch) -> str:
    axes, is_max = s.pick(2, 2, 2, 2, 1, 3), s.operator == "MaxPool"
    if s.operator == "GlobalAveragePool":
        return s.node(s.operator, s.image(2, axes))
    fields = s.window(axes, dilated=is_max or s.opset >= 19)
    fields |= {} if is_max else {"count_include_pad": s.whole(0, 1)}
    fields |= {"ceil_mode": s.whole(0, 1)} if "pads" in fields else {}
    return s.node(s.operator, s.image(2, axes), **fields)


def _normalized(s: Sketch, x: str, channels: int) -> str:
    return s.node("BatchNormalization", x, *(s.weights([channels], positive=True) for _ in "gbmv"))


def _conv(s: Sketch) -> str:
    axes, groups, each = s.pick(*[2] * 8, 1, 3), s.pick(1, 1, 2, 3), s.pick(1, 1, 2)
    fields, filters = s.window(axes, dilated=True), groups * s.whole(1, 2)
    inputs = [s.image(groups * each, axes), s.weights([filters, each, *fields["kernel_shape"]])]
    inputs += [s.weights([filters])] if s.flag() else []
    y = s.node("Conv", *inputs, group=groups, **fields)
    return _normalized(s, y, filters) if s.flag(0.2) else y


def _matmul(s: Sketch) -> str:
    shape, columns = s.pick(s.shape(2, 2), s.shape()), s.whole(1, 4)
    first, second = s.pick(*[(s.data, s.weights)] * 5, (s.weights, s.data))
    right = s.pick(*[[shape[-1], columns]] * 6, shape[-1:], [1, shape[-1], columns])
    y = s.node("MatMul", first(shape), second(right))
    bias = s.pick([columns], [columns], [1, columns], [1], [*shape[-2:-1], columns])
    return s.node("Add", y, s.weights(bias)) if s.flag(0.4) else y


def _gemm(s: Sketch) -> str:
    (rows, inner, columns), flips = s.shape(3, 3), {"transA": s.flag(0.2), "transB": s.flag()}
    a = s.data([inner, rows] if flips["transA"] else [rows, inner])
    b = s.weights([columns, inner] if flips["transB"] else [inner, columns])
    c = [s.weights(s.pick([columns], s.broadcastable([rows, columns])))] if s.flag(0.8) else []
    return s.node("Gemm", a, b, *c, alpha=s.pick(1.0, 0.5), beta=s.pick(1.0, 2.0), **flips)


def _concat(s: Sketch) -> str:
    shape = s.shape()
    return s.node(
        "Concat", s.data(shape), s.pick(s.data, s.weights)(shape), axis=s.axis(len(shape))
    )


def _flatten(s: Sketch) -> str:
    shape = s.shape()
    return s.node("Flatten", s.data(shape), axis=s.whole(-len(shape), len(shape)))


def _gather(s: Sketch) -> str:
    shape = s.shape()
    axis = s.axis(len(shape))
    indices = s.rng.integers(-shape[axis], shape[axis], s.shape(0, 2))
    held = s.hold(
        np.array(indices, s.pick("int64", "int64", "int32")), "node", "input", "initializer"
    )
    return s.node("Gather", s.data(shape), held, axis=axis)


def _reshape(s: Sketch) -> str:
    shape = s.shape()
    target = s.pick([-1], [shape[0], -1], [0, -1], [-1, shape[-1]], [1, *shape[::-1]])
    return s.node("Reshape", s.data(shape), s.hold(np.array(target, np.int64)))


def _shape(s: Sketch) -> str:
    fields = s.pick({}, {"start": 1}, {"end": -1}, {"start": 0}) if s.opset >= 15 else {}
    return s.node("Shape", s.data(s.shape(2)), **fields)


def _unsqueeze(s: Sketch) -> str:
    shape = s.shape(0, 3)
    x, axes = s.data(shape), [s.pick(s.axis(len(shape) + 1), s.whole(0, len(shape)))]
    if s.opset < 13:
        return s.node("Unsqueeze", x, axes=axes)
    return s.node("Unsqueeze", x, s.hold(np.array(axes, np.int64)))


_SEEDS: dict[str, Callable[[Sketch], str]] = {
    **dict.fromkeys(["Relu", "Sigmoid", "Tanh", "LeakyRelu"], _activation),
    **dict.fromkeys(["MaxPool", "AveragePool", "GlobalAveragePool"], _pool),
    "BatchNormalization": lambda s: _normalized(s, s.image(3, s.pick(2, 2, 0, 1, 3)), 3),
    "Add": _add,
    "Clip": _clip,
    "Concat": _concat,
    "Conv": _conv,
    "Flatten": _flatten,
    "Gather": _gather,
    "Gemm": _gemm,
    "MatMul": _matmul,
    "Reshape": _reshape,
    "Shape": _shape,
    "Unsqueeze": _unsqueeze,
}


def make_case(rng: np.random.Generator, number: int) -> Case:
    """Draws until ONNX Runtime runs the model."""
    operator = [*_SEEDS][number % len(_SEEDS)]
    while True:
        sketch = Sketch(rng, operator)
        result, has_shapes = _SEEDS[operator](sketch), sketch.flag(0.7)
        model = model_of(
            sketch.nodes, sketch.feeds, [result], sketch.initializers, opset=sketch.opset
        )
        try:
            y = onnxruntime_outputs(model, sketch.feeds)[result]
        except Exception:  # ONNX Runtime's errors have no common base.
            continue
        sizes = y.shape if has_shapes else [None] * y.ndim
        model.graph.output[0].CopyFrom(value(result, y.dtype, sizes))
        model = shape_inference.infer_shapes(model) if has_shapes else model
        about = " ".join(helper.printable_graph(model.graph).split())
        kind = "shapes declared" if has_shapes else "shapes open"
        return Case(operator, kind, model.SerializeToString(), sketch.feeds, about)


def ask_runtime(case: Case) -> Answer:
    if "ARMNN_ONNX_PARSER" not in os.environ:
        raise RuntimeError("Set ARMNN_ONNX_PARSER to a build of libarmnnOnnxParser.so.")
    expected = onnxruntime_outputs(ModelProto.FromString(case.model), case.feeds)
    tolerances = {name: 0.001 * magnitude(y) for name, y in expected.items()}
    return real_verdict(case, ".onnx", expected, tolerances)
