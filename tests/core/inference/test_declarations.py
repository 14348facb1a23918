import numpy as np
import pytest

import armviz as av
from armviz import Code, TensorInfo, layers as L
from tests.support.graphs import assert_same, only_error, single

PAD = L.Pad(pad_list=[(0, 0), (1, 2)])
U8 = TensorInfo((1, 4), "QAsymmU8", 0.5, 10)


def padded(declared, *options):
    """1×4, padded to 1×7."""
    graph = av.Graph(*options)
    x = graph.input("x", np.float32([[1, 2, 3, 4]]))
    graph.add(PAD, x, name="pad", outputs=[TensorInfo(declared)])
    return graph


@pytest.mark.parametrize("declared", [None, (None, 7), (1, 7)])
def test_inference_completes_a_declared_shape(declared):
    graph = padded(declared)
    assert graph.validate().diagnostics == ()
    assert graph["pad"].outputs[0].shape == (1, 7)


def test_a_declaration_completes_what_inference_cannot():
    graph = single(PAD, TensorInfo((None, 4)), outputs=[TensorInfo((5, None))])
    assert graph["layer"].outputs[0].shape == (5, 7)


@pytest.mark.parametrize("method", ["InferAndValidate", "ValidateOnly"])
@pytest.mark.parametrize(
    ("declared", "detail"), [((1, 8), "axis 1 is 4 + 1 + 2 = 7"), ((1,), "rank 2, not 1")]
)
def test_a_wrong_shape_shows_the_arithmetic(method, declared, detail):
    error = only_error(padded(declared, method))
    assert error.code is Code.DECLARED_SHAPE
    assert detail in error.message


@pytest.mark.parametrize("declared", [None, (None, 7)])
def test_validate_only_needs_whole_shapes(declared):
    assert only_error(padded(declared, "ValidateOnly")).code is Code.UNDECLARED_SHAPE


def test_expanded_dims_keep_the_declared_shape():
    graph = padded((7, 1, 1), "ValidateOnly", True)
    assert graph.validate().ok
    assert_same(graph.run()["pad"], np.reshape([0, 1, 2, 3, 4, 0, 0], (7, 1, 1)))


@pytest.mark.parametrize(
    "arguments",
    [((7,), "ValidateOnly", False), ((7,), "InferAndValidate", True), ((8,), "ValidateOnly", True)],
)
def test_expanded_dims_forgive_nothing_else(arguments):
    assert only_error(padded(*arguments)).code is Code.DECLARED_SHAPE


def test_no_error_follows_from_a_wrong_declaration():
    graph = padded((1, 8))
    graph.add(L.Addition(), av.Handle("pad"), graph.input("y", TensorInfo((1, 7))))
    assert only_error(graph).layer == "pad"


def test_a_wrong_type_is_reported():
    error = only_error(single(PAD, U8, outputs=[TensorInfo(None)]))
    assert "must be QAsymmU8, but is declared Float32" in error.message


def test_quantization_is_inherited_unless_the_range_changes():
    assert single(PAD, U8)["layer"].outputs[0] == U8.with_shape((1, 7))
    assert "Add changes the range" in only_error(single(L.Addition(), U8, U8)).message


def test_per_axis_scales_are_not_inherited():
    graph = single(PAD, TensorInfo((1, 2), "QSymmS8", [1, 2], 0, 1))
    assert "do not carry over" in only_error(graph).message


@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ((0,), "positive, finite scale, but the output has 0"),
        ((-1,), "has -1"),
        ((np.nan,), "has nan"),
        ((np.inf,), "has inf"),
        (([1, np.nan], 0, 0), "has nan"),
        ((1, 128), "must be in -128..127, but the output has 128"),
        (([1, 2], 0, 2), "quantization_dim is 2"),
        (([1, 2], 0, 1), "axis 1 needs one scale for each entry"),
        ((1, [1, 2], 1), "axis 1 needs one offset for each entry"),
    ],
)
def test_bad_quantization(encoding, message):
    output = TensorInfo(None, "QAsymmS8", *encoding)
    error = only_error(single(L.Quantize(), TensorInfo((2, 3)), outputs=[output]))
    assert error.code is Code.QUANTIZATION
    assert message in error.message


def test_only_a_constant_may_have_a_dead_channel():
    graph, info = av.Graph(), TensorInfo((2,), "QSymmS8", [0, 1], 0, 0)
    graph.constant("weights", np.int8([1, 1]), info)
    graph.input("x", info)
    assert only_error(graph).layer == "x"


def test_an_imposed_encoding_replaces_the_declared_one():
    output = single(L.Softmax(), U8, outputs=[U8])["layer"].outputs[0]
    assert output == TensorInfo((1, 4), "QAsymmU8", 1 / 256, 0)
