"""Sound models of the operators that ONNX's own test cases lack."""

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, helper
from onnx.helper import make_node

from tests.formats.onnx.contrib_nodes import DRAWS, contrib_node, drawn
from tests.formats.onnx.test_contrib import COLUMNS, OUT, QUANTIZED, REAL, coding, encoded, stored
from tests.support.onnx_models import model_of, one_node
from tests.support.oracles import floats

_DRAWS_OF_EACH = 12
_CONTRIB = [
    *QUANTIZED,
    *REAL,
    ("QuantizeLinear", [floats(2, 3), *OUT], {}),
    ("DequantizeLinear", [stored(2, 3, dtype=np.int8), *COLUMNS], {"axis": 1}),
    ("QLinearSoftmax", [*encoded(2, 5), *coding(1 / 256, 0)], {"axis": -1, "opset": 13}),
]
_STANDARD = [
    ("SimplifiedLayerNormalization", [floats(2, 3, 4), floats(4)], {"axis": -1, "epsilon": 1e-5}),
    ("SimplifiedLayerNormalization", [floats(2, 4), floats(4)], {"opset": 13}),
    ("RandomNormalLike", [floats(2, 3)], {"scale": 2.0}),
]
_SEQUENCES = [
    [
        make_node("SplitToSequence", ["x", "two"], ["parts"], axis=1),
        make_node("SequenceAt", ["parts", "one"], ["y"]),
    ],
    [
        make_node("SequenceConstruct", ["x", "other"], ["pair"]),
        make_node("SequenceErase", ["pair", "one"], ["rest"]),
        make_node("SequenceLength", ["rest"], ["y"]),
    ],
    [
        make_node("SequenceEmpty", [], ["none"], dtype=1),
        make_node("SequenceInsert", ["none", "x"], ["first"]),
        make_node("SequenceInsert", ["first", "other", "one"], ["pair"]),
        make_node("ConcatFromSequence", ["pair"], ["y"], axis=1),
    ],
]


def own_models() -> Iterator[tuple[ModelProto, dict[str, np.ndarray]]]:
    for name, operands, described in _CONTRIB:
        model, feeds = contrib_node(name, *operands, **described)
        if name == "QLinearSoftmax":  # It has an attribute named as `one_node`'s argument.
            model.graph.node[0].attribute.append(helper.make_attribute("opset", 13))
        if name == "SkipLayerNormalization":  # Its statistics serve only training.
            del model.graph.output[1:3]
            model.graph.node[0].output[1:3] = ["", ""]
        yield model, feeds
    for name in DRAWS:
        yield from (drawn(name, np.random.default_rng(n)) for n in range(_DRAWS_OF_EACH))
    for name, operands, described in _STANDARD:
        yield one_node(name, *operands, **described)
    feeds = {"x": floats(2, 5, 3)}
    constants = {"one": np.int64(1), "two": np.int64(2), "other": floats(2, 1, 3)}
    for nodes in _SEQUENCES:
        yield model_of(nodes, feeds, ["y"], constants), feeds
