import re

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armviz as av
from armviz.formats.tflite.options import OPERATORS, OPTIONS
from armviz.formats.tflite.schema import SCHEMA
from tests.support.oracles import assert_outputs_match
from tests.support.tflite_models import Model, const, litert_outputs, one_operator, options

X = np.float32([[1, -2, 3], [-4, 5, -6]])
INFO = av.TensorInfo(X.shape)


def assert_matches(model, feeds):
    data = model.to_bytes()
    graph = av.load(data)
    assert_outputs_match(graph, feeds, litert_outputs(data, feeds))
    return graph


def chain(names, operators=("ABS", "NEG")):
    model = Model()
    x, middle = model.input(names[0], INFO), model.tensor(names[1], INFO)
    model.operator(operators[0], [x], [middle])
    model.operator(operators[1], [middle], [model.output(names[2], INFO)])
    return model


def plus(weights, **fields):
    """A model of x + w, and w's tensor, to be altered."""
    model = Model()
    x, w = model.input("x", INFO), model.tensor("w", INFO, weights, **fields)
    model.operator("ADD", [x, w], [model.output("y", INFO)], options("Add"))
    return model, model.graph.tensors[w]


def test_operator_codes_are_those_of_litert():
    assert [getattr(schema.BuiltinOperator, name) for name in OPERATORS] == [*range(len(OPERATORS))]


@pytest.mark.parametrize("number", OPTIONS)
def test_option_table_reads_what_litert_writes(number):
    name = OPTIONS[number][0]
    assert getattr(schema.BuiltinOptions, f"{name}Options") == number
    for field, default in SCHEMA.table(f"{name}Options").defaults.items():
        other = {bool: default is False, int: 7, float: 0.5, str: 1}.get(type(default), [3])
        other = "text" if isinstance(default, str) and not default else other
        data, _ = one_operator("ABS", X, options=options(name, **{field: other}))
        read = SCHEMA.root("Model", data).subgraphs[0].operators[0].builtin_options
        changed = [f for f, v in read.defaults.items() if not np.array_equal(getattr(read, f), v)]
        assert changed == [field]


def test_layers_are_named_after_their_first_output_and_keep_their_origin():
    graph = assert_matches(chain(["x", "a/b:0", "y"]), {"x": X})
    assert [layer.name for layer in graph] == ["x", "a/b:0", "y"]
    origin = graph["y"].origin
    assert (origin.operator, origin.index, origin.tensors) == ("NEG", 1, ("y",))


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["x", "x", "x_2"], ["x", "x_3", "x_2"]),
        (["", "", ""], ["tensor_0", "tensor_1", "tensor_2"]),
    ],
)
def test_repeated_and_empty_names_become_unique(names, expected):
    assert [layer.name for layer in av.load(chain(names).to_bytes())] == expected


def test_operators_out_of_order_are_sorted():
    model = chain("xmy")
    model.graph.operators.reverse()
    np.testing.assert_array_equal(av.load(model.to_bytes()).run({"x": X})["y"], -abs(X))


@pytest.mark.parametrize(("source", "code"), [(2, "cycle"), (3, "unconnected")])
def test_cycle_or_missing_tensor_is_a_fault_in_a_graph(source, code):
    model = chain("xmy")
    model.tensor("nowhere", INFO)
    model.graph.operators[0].inputs = [source]
    assert [error.code for error in av.load(model.to_bytes()).validate().errors] == [code]


def test_constant_that_became_a_field_leaves_no_layer():
    data, _ = one_operator("PAD", X, const(np.int32([[1, 0], [0, 2]])))
    graph = av.load(data)
    assert [layer.name for layer in graph] == ["x0", "y0"]
    assert graph["y0"].descriptor.pad_list == ((1, 0), (0, 2))


def test_weights_view_the_bytes_of_the_file():
    data = plus(X)[0].to_bytes()
    assert np.shares_memory(av.load(data)["y"].constants["input1"], np.frombuffer(data, np.uint8))


def test_unknown_operator_is_a_warning_and_the_rest_works():
    model = chain("xmy", ["Mystery", "NEG"])
    model.operator("NEG", [0], [model.output("other", INFO)])
    graph = av.load(model.to_bytes())
    (warning,) = graph.validate()
    assert (warning.layer, warning.is_error) == ("m", False)
    assert "Mystery" in warning.message
    assert graph["y"].outputs[0].shape == (2, 3)
    run = graph.run({"x": X})
    np.testing.assert_array_equal(run.outputs["other"], -X)
    with pytest.raises(av.ArmvizError, match="Mystery"):
        run.outputs["y"]


def test_unknown_operator_with_no_output():
    data, _ = one_operator("Print", const(X), outputs=[])
    assert [warning.layer for warning in av.load(data).validate().warnings] == ["print_0"]


def test_option_that_the_entry_does_not_read_makes_a_stand_in():
    data, _ = one_operator("ABS", X, options=options("Softmax", beta=2))
    assert "beta = 2" in av.load(data).validate().warnings[0].message


def test_unsupported_type_makes_stand_ins():
    model = chain("xmy")
    model.graph.tensors[1].type = schema.TensorType.COMPLEX128
    report = av.load(model.to_bytes()).validate()
    assert report.ok
    assert "COMPLEX128" in report.warnings[0].message


def test_minus_one_in_a_signature_is_resizable_and_no_claim():
    model = chain("xmy")
    for tensor in model.graph.tensors:
        tensor.shapeSignature = [-1, 3]
    model.graph.tensors[2].shape = [1, 3]
    graph = assert_matches(model, {"x": X})
    assert graph.run({"x": np.tile(X, (2, 1))})["y"].shape == (4, 3)
    assert graph["y"].outputs[0].shape == (2, 3)
    with pytest.raises(av.ArmvizError, match=re.escape("2×4, but ?×3")):
        graph.run({"x": np.zeros((2, 4), np.float32)})


def test_wrong_claim_is_an_error_until_an_edit_outdates_it():
    model = chain("xmy")
    model.graph.tensors[1].shape = [2, 4]
    model.graph.tensors[2].shape = [2, 4]
    graph = av.load(model.to_bytes())
    assert [(e.layer, e.code) for e in graph.validate().errors] == [("m", "declared-shape")]
    graph.edit("x", shape=(5, 3))
    assert graph.validate().ok
    assert graph["y"].outputs[0].shape == (5, 3)


def test_buffer_past_the_flatbuffer():
    model, _ = plus(X)
    model.root.buffers[1] = schema.BufferT(offset=4096, size=X.nbytes)
    data = model.to_bytes().ljust(4096, b"\0") + X.tobytes()
    assert_outputs_match(av.load(data), {"x": X}, litert_outputs(data, {"x": X}))
    with pytest.raises(av.ArmvizError, match="truncated"):
        av.load(data[:-1])


def test_short_buffer_is_refused():
    with pytest.raises(av.ArmvizError, match="takes 6 values, but its buffer holds 3"):
        av.load(plus(X[0])[0].to_bytes())


def test_four_bit_weights_are_unpacked():
    model, info = Model(), av.TensorInfo((2, 2), "QAsymmS8", 0.5)
    packed = model.tensor("w", info, np.uint8([0xF1, 0x78]), type=schema.TensorType.INT4)
    model.operator("DEQUANTIZE", [packed], [model.output("y", av.TensorInfo((2, 2)))])
    assert assert_matches(model, {}).run()["y"].tolist() == [[0.5, -0.5], [-4, 3.5]]


def level(size=0, segments=None, indices=None):
    if segments is None:
        return schema.DimensionMetadataT(denseSize=size)
    kind, vector = schema.SparseIndexVector.Uint8Vector, schema.Uint8VectorT
    return schema.DimensionMetadataT(1, 0, kind, vector(segments), kind, vector(indices))


@pytest.mark.parametrize(
    ("count", "order", "blocks", "levels"),
    [
        (3, [0, 1], None, [level(4), level(0, [0, 2, 2, 2, 3], [0, 3, 1])]),
        (3, [1, 0], None, [level(4), level(0, [0, 2, 2, 2, 3], [0, 3, 1])]),
        (8, [0, 1, 2, 3], [0, 1], [level(2), level(0, [0, 1, 2], [1, 0]), level(2), level(2)]),
        (4, [0, 1, 2], [1], [level(4), level(0, [0, 1, 1, 2, 2], [1, 0]), level(2)]),
    ],
)
def test_sparse_weights(count, order, blocks, levels):
    model, info = Model(), av.TensorInfo((4, 4))
    sparsity = schema.SparsityParametersT(order, blocks, levels)
    w = model.tensor("w", info, np.arange(1, count + 1, dtype=np.float32), sparsity=sparsity)
    model.operator("DENSIFY", [w], [dense := model.tensor("dense", info)])
    model.operator("NEG", [dense], [model.output("y", info)])
    assert_matches(model, {})


def test_sparse_weights_that_promise_more_than_they_hold_are_refused():
    sparsity = schema.SparsityParametersT([0, 1], None, [level(20_000), level(20_000)])
    model, weights = plus(X, sparsity=sparsity)
    weights.shape = [20_000, 20_000]
    with pytest.raises(av.ArmvizError, match="invalid sparsity"):
        av.load(model.to_bytes())


def composite(subgraph):
    model = chain("xmy", ["STABLEHLO_COMPOSITE"] * 2)
    for op in model.graph.operators:
        op.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
        op.builtinOptions2 = schema.StableHLOCompositeOptionsT("square", subgraph, [0])
    model.begin_subgraph()
    a, square = model.input("a", INFO), model.tensor("square", INFO)
    model.operator("MUL", [a, a], [square], options("Mul"))
    model.operator("NEG", [square], [model.output("b", INFO)])
    return model


def test_composite_is_replaced_by_its_decomposition():
    graph = av.load(composite(1).to_bytes())
    assert [layer.name for layer in graph] == ["x", "square", "m", "square_2", "y"]
    np.testing.assert_array_equal(graph.run({"x": X}).outputs["y"], -(X**4))


def test_subgraph_that_calls_itself_is_refused():
    with pytest.raises(av.ArmvizError, match="nest over 16 deep"):
        av.load(composite(0).to_bytes())


def test_a_scale_on_plain_integers_is_ignored_as_litert_ignores_it():
    def scaled(values, scale):
        return av.Tensor.of(np.int32(values), av.TensorInfo(None, "Signed32", scale))

    output = av.TensorInfo(None, "Signed32", 0.1)
    data, feeds = one_operator(
        "ADD", scaled([1, 2], 0.5), const(scaled([10, 20], 2)), outputs=output
    )
    assert litert_outputs(data, feeds)["y0"].tolist() == [11, 22]
    assert av.load(data).run(feeds).outputs["y0"].tolist() == [11, 22]
