"""ONNX Runtime's operators for transformers, alone and in models, against ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import armviz as av
from tests.formats.onnx.contrib_nodes import DRAWS, Draw, contrib_node, drawn
from tests.support.onnx_models import (
    assert_model_matches,
    const,
    model_of,
    onnxruntime_outputs,
    value,
)
from tests.support.oracles import assert_outputs_match, floats

EXPORTED = Path(__file__).parents[2] / "exported"
X, X16, LAST, THREE = floats(1, 3, 8), floats(1, 3, 16), np.int32([2]), const(np.int32(3))
ANGLES, PACKED = const(floats(9, 4)), const(np.zeros((2, 1, 8), np.uint8))
GROUPS, MATRIX = {"num_heads": 1, "kv_num_heads": 1}, {"N": 2, "K": 16, "block_size": 16}
TOTAL = np.array(3, np.int32)
TABLES = floats(5, 4), floats(2, 4), None, floats(4), floats(4)
REFUSED = [
    ("SkipLayerNormalization", [X, X[:, :1], floats(8)], {}, "shape-mismatch"),
    ("BiasGelu", [X, floats(1)], {}, "channels"),
    ("Attention", [X, floats(7, 24), floats(24)], {"num_heads": 2}, "shape-mismatch"),
    ("Attention", [X, floats(8, 24), floats(24)], {"num_heads": 3}, "divisible"),
    ("MultiHeadAttention", [X, X, X, None, np.int32([[1, 1]])], {"num_heads": 2}, "shape-mismatch"),
    ("MultiHeadAttention", [X, X, X, floats(16)], {"num_heads": 2}, "shape-mismatch"),
    (
        "GroupQueryAttention",
        [X, X, X, None, None, LAST, const(np.int32(5))],
        GROUPS,
        "shape-mismatch",
    ),
    *(
        ("GroupQueryAttention", [X, key, key, None, None, LAST, TOTAL], GROUPS, "shape-mismatch")
        for key in (floats(1, 0, 8), floats(1, 5, 8))
    ),
    ("GroupQueryAttention", [X, X, None, None, None, LAST, THREE], GROUPS, "input-count"),
    (
        "GroupQueryAttention",
        [X, X, X, None, None, LAST, THREE],
        GROUPS | {"kv_num_heads": 2},
        "divisible",
    ),
    ("RotaryEmbedding", [X16, np.int64([0]), ANGLES, ANGLES], {"num_heads": 1}, "shape-mismatch"),
    (
        "EmbedLayerNormalization",
        [np.int32([[0] * 3]), None, *TABLES],
        {"outputs": 2},
        "out-of-bounds",
    ),
    ("MatMulNBits", [X16, PACKED, floats(3)], MATRIX, "shape-mismatch"),
    ("MatMulNBits", [X16, PACKED, floats(2)], MATRIX | {"bits": 5}, "field-value"),
    ("MatMulBnb4", [X16, PACKED, floats(1)], MATRIX | {"quant_type": 1}, "shape-mismatch"),
    ("GatherBlockQuantized", [PACKED, LAST, floats(2, 1, 1)], {"quantize_axis": 1}, "axis"),
]


@pytest.mark.parametrize("name", DRAWS)
def test_random_settings(name):
    for number in range(10):
        assert_model_matches(*drawn(name, np.random.default_rng([1, number])))


@pytest.mark.parametrize(("name", "operands", "attributes", "code"), REFUSED)
def test_what_onnxruntime_refuses_is_an_error(name, operands, attributes, code):
    model, feeds = contrib_node(name, *operands, **attributes)
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        onnxruntime_outputs(model, feeds)
    assert code in [found.code for found in av.load(model).validate().errors]


@pytest.mark.parametrize("packed", [2, 3])
def test_packed_heads_give_what_separate_ones_do(packed):
    """ONNX Runtime takes them packed only on a GPU."""
    separate = [*floats(3, 2, 5, 8)]
    expected = onnxruntime_outputs(*contrib_node("MultiHeadAttention", *separate, num_heads=2))
    joined = np.stack([x.reshape(2, 5, 2, 4) for x in separate[-packed:]], 3)
    model, feeds = contrib_node("MultiHeadAttention", *separate[:-packed], joined, num_heads=2)
    assert_outputs_match(av.load(model), feeds, expected)


def test_the_scores_of_multi_head_attention():
    operands = X, X, X, None, np.int32([[1, 1, 0]])
    attributes = {"num_heads": 2, "unidirectional": 1, "outputs": 4}
    model, feeds = contrib_node("MultiHeadAttention", *operands, **attributes)
    model.graph.output[3].CopyFrom(value("y3", np.float32))
    assert_model_matches(model, feeds)


@pytest.mark.parametrize("outputs", [1, 2, 3])
def test_a_past_without_both_presents_is_reported(outputs):
    past = floats(1, 2, 2, 4)
    operands = X, X, X, None, None, None, past, past
    model, _ = contrib_node("MultiHeadAttention", *operands, num_heads=2, outputs=outputs)
    codes = [found.code for found in av.load(model).validate().warnings]
    assert codes == ["runtime-departs"] * (outputs < 3)


def test_an_option_that_is_not_implemented_is_named():
    operands = X, X, X, None, None, LAST, THREE
    model, _ = contrib_node("GroupQueryAttention", *operands, **GROUPS, qk_output=1, outputs=4)
    (warning,) = av.load(model).validate().warnings
    assert "qk_output = 1" in warning.message


@pytest.mark.parametrize("name", ["bert_fused", "bert_fused_4bit"])
def test_a_bert_block_after_the_transformer_optimizer(name):
    """Random weights. The second has MultiHeadAttention, and went through MatMulNBitsQuantizer."""
    ids = np.random.default_rng(0).integers(0, 30, (2, 7))
    mask = (np.arange(7) < [[7], [4]]).astype(np.int64)
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids % 2}
    assert_model_matches(onnx.load(EXPORTED / f"{name}.onnx"), feeds)


def decoder(dtype):
    """One block, as ONNX Runtime's model builder writes it for Llama."""
    draw, constants = Draw(np.random.default_rng(0)), {"one": np.int64([1]), "axis": np.int64(1)}

    def own(name, inputs, outputs, **attributes):
        return helper.make_node(
            name, inputs.split(","), outputs.split(","), domain="com.microsoft", **attributes
        )

    def weights(name, rows):
        constants[name] = draw.integers(0, 255, rows, 2, 8, dtype=np.uint8)
        constants[f"{name}_scales"] = (5 * draw.scales(rows, 2)).astype(dtype)
        return f"{name},{name}_scales"

    angles, table = np.outer(range(16), 0.5 ** np.arange(8)), weights("table", 10)
    constants["table"] = constants["table"].reshape(10, 16)
    for name, array in (("cos", np.cos(angles)), ("sin", np.sin(angles)), ("gain", np.ones(32))):
        constants[name] = array.astype(dtype)
    blocks = {"K": 32, "block_size": 16}
    nodes = [
        helper.make_node("ReduceSum", ["mask", "one"], ["lengths"]),
        helper.make_node("Sub", ["lengths", "one"], ["last64"]),
        helper.make_node("Cast", ["last64"], ["last"], to=TensorProto.INT32),
        helper.make_node("Shape", ["mask"], ["sizes"]),
        helper.make_node("Gather", ["sizes", "axis"], ["total64"]),
        helper.make_node("Cast", ["total64"], ["total"], to=TensorProto.INT32),
        own("GatherBlockQuantized", table.replace(",", ",ids,"), "x", block_size=16),
        own("MatMulNBits", f"x,{weights('qkv', 64)}", "packed", N=64, **blocks),
        own(
            "GroupQueryAttention",
            "packed,,,past_key,past_value,last,total,cos,sin",
            "mixed,key,value",
            num_heads=2,
            kv_num_heads=1,
            do_rotary=1,
        ),
        own("SkipSimplifiedLayerNormalization", "mixed,x,gain", "normal"),
        own("MatMulNBits", f"normal,{weights('head', 10)}", "logits", N=10, **blocks),
    ]
    inputs = [
        value("ids", np.int64, ["batch", "seq"]),
        value("mask", np.int64, ["batch", "total"]),
        *(value(f"past_{name}", dtype, ["batch", 1, "past", 16]) for name in ("key", "value")),
    ]
    return model_of(nodes, inputs, ["logits", "key", "value"], constants)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 1e-2)])
def test_a_decoder_takes_a_prompt_and_then_a_token_at_a_time(dtype, tolerance):
    model = decoder(dtype)
    graph, past = av.load(model), dict.fromkeys(["key", "value"], np.zeros((2, 1, 0, 16), dtype))
    assert graph["logits"].outputs[0].shape == (None, None, 10)
    assert graph["mixed"].outputs[1].dims[2].evaluate({"past": 4, "seq": 1, "total": 5}) == 5
    for ids in ([[1, 2, 3], [4, 5, 6]], [[7], [8]], [[9], [0]]):
        feeds = {"ids": np.int64(ids), "past_key": past["key"], "past_value": past["value"]}
        feeds["mask"] = np.ones((2, past["key"].shape[2] + len(ids[0])), np.int64)
        past = onnxruntime_outputs(model, feeds)
        assert_outputs_match(graph, feeds, past, tolerance=tolerance)
