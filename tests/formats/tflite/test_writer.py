"""Saved .tflite files, read by LiteRT's own schema and run by its interpreter."""

import io
import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import armviz as av
from armviz import layers as L
from armviz.formats.saving import to_bytes
from armviz.formats.tflite.writer import drafts
from armviz.formats.tflite.writer.tables import WHOLE_SCHEMA
from armviz.graph import validate
from scripts.sweeps.editing import random_feeds
from scripts.sweeps.harness import run_sweep
from scripts.sweeps.saving import tflite, tflite_operators, tflite_vectors
from scripts.sweeps.tflite.sweep import operators
from tests.formats.tflite.test_reader import composite, level
from tests.formats.tflite.test_signatures import codec
from tests.formats.tflite.test_state import accumulator, counter, handle, two_rnns
from tests.support.models import public_model
from tests.support.oracles import assert_outputs_match, floats
from tests.support.tflite_models import (
    Model,
    assert_calls_match_litert,
    every_field,
    litert_outputs,
    options,
)

TESTS = Path(__file__).parents[2]
INFO, X = av.TensorInfo((2, 3)), floats(2, 3)
COUNT, FLAG = av.TensorInfo((), np.int32), av.TensorInfo((), bool)


def written(graph, suffix=".tflite", force=False):
    return to_bytes(graph.snapshot(), suffix, validate, force)


def after_a_stop(graph):
    return av.load(written(graph, ".armviz"))


def without_its_file(graph):
    network = graph.snapshot()
    network.options = replace(network.options, header=b"")
    return av.Graph.of(network)


def unpacked(data):
    return schema.ModelT.InitFromPackedBuf(data, 0)


def operator_names(data, subgraph=0):
    model, names = (
        unpacked(data),
        {n: name for name, n in vars(schema.BuiltinOperator).items() if isinstance(n, int)},
    )
    codes = [model.operatorCodes[op.opcodeIndex] for op in model.subgraphs[subgraph].operators]
    return [names[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in codes]


def tensor_named(data, name):
    tensors = (tensor for subgraph in unpacked(data).subgraphs for tensor in subgraph.tensors)
    return next(tensor for tensor in tensors if tensor.name == name.encode())


def assert_runs_alike(graph, feeds=None):
    """Returns the file."""
    data = written(graph)
    feeds = feeds or random_feeds(graph, np.random.default_rng(0))
    outputs = litert_outputs(data, feeds)
    assert list(outputs) == list(graph.outputs)
    assert_outputs_match(graph, feeds, outputs, tolerance=1e-4)
    assert av.load(data).validate().ok
    return data


# Models


def loop():
    model = Model()
    inputs = [model.input("i", COUNT), model.input("x", INFO)]
    outputs = [model.output("count", COUNT), model.output("y", INFO)]
    model.operator(
        "WHILE", inputs, outputs, options("While", cond_subgraph_index=2, body_subgraph_index=1)
    )
    model.begin_subgraph()
    i, x = model.input("i", COUNT), model.input("x", INFO)
    model.operator("ADD", [i, model.constant("one", np.int32(1))], [model.output("j", COUNT)])
    model.operator("ADD", [x, x], [model.output("doubled", INFO)])
    model.begin_subgraph()
    i, _ = model.input("i", COUNT), model.input("x", INFO)
    model.operator("LESS", [i, model.constant("end", np.int32(3))], [model.output("more", FLAG)])
    return model.to_bytes()


def unknown_operators():
    """With a subgraph that only one of them calls, one that nothing calls, and a spare tensor."""
    model = Model()
    x, a, b = model.input("x", INFO), model.tensor("a", INFO), model.tensor("b", INFO)
    model.graph.tensors[x].quantization = schema.QuantizationParametersT(min=[-1.0], max=[2.0])
    model.tensor("spare", INFO)
    model.operator("NEG", [x], [a])
    model.operator("Mine", [a, -1, model.constant("table", floats(40, 40))], [b], {"n": 3}, 7)
    op = model.operator("STABLEHLO_REDUCE", [b], [model.output("y", INFO)])
    op.builtinOptions2Type = schema.BuiltinOptions2.StablehloReduceOptions
    op.builtinOptions2 = schema.StablehloReduceOptionsT([1], 2)
    for name in ("ABS", "EXP"):
        model.begin_subgraph()
        model.operator(name, [model.constant("w", floats(30, 30))], [model.output("z", INFO)])
    model.root.description = "Made for a test"
    model.root.metadata = [schema.MetadataT("note", len(model.root.buffers))]
    model.root.buffers.append(schema.BufferT(data=list(b"kept")))
    return model.to_bytes()


def four_bit():
    model, info = Model(), av.TensorInfo((32, 32), "QAsymmS8", 0.5)
    stored = np.arange(512).astype(np.uint8)
    packed = model.tensor("w", info, stored, type=schema.TensorType.INT4)
    model.operator("DEQUANTIZE", [packed], [model.output("y", av.TensorInfo((32, 32)))])
    return model.to_bytes()


def sparse():
    model, info = Model(), av.TensorInfo((2, 200))
    sparsity = schema.SparsityParametersT([0, 1], None, [level(2), level(0, [0, 2, 3], [0, 9, 1])])
    w = model.tensor("w", info, np.float32([1, 2, 3]), sparsity=sparsity)
    model.operator("DENSIFY", [w], [dense := model.tensor("dense", info)])
    model.operator("NEG", [dense], [model.output("y", info)])
    return model.to_bytes()


def free_batch():
    model, free = Model(), {"shapeSignature": [-1, 3]}
    x, a = model.input("x", INFO, **free), model.tensor("a", INFO, **free)
    model.operator("NEG", [x], [a])
    model.operator("EXP", [a], [model.output("y", INFO, **free)])
    return model.to_bytes()


def signatures():
    return codec().to_bytes()


def composites():
    return composite(1).to_bytes()


# Nothing is lost

MADE = [loop, unknown_operators, four_bit, sparse, free_batch, signatures, composites]


@pytest.mark.parametrize("make", [*MADE, counter, two_rnns, accumulator])
def test_an_unedited_model_keeps_every_field(make):
    graph = av.load(data := make())
    assert every_field(unpacked(written(graph))) == every_field(unpacked(data))
    assert written(after_a_stop(after_a_stop(graph))) == written(graph)


@pytest.mark.parametrize("name", ["mobilenet_v1_025_128_uint8", "dtln_dynamic_range"])
def test_a_public_model_keeps_every_field_and_its_weights_are_stored_once(name):
    data = public_model(f"{name}.tflite").read_bytes()
    native = written(av.load(data), ".armviz")
    assert len(native) < 1.15 * len(data)
    assert every_field(unpacked(written(av.load(native)))) == every_field(unpacked(data))


def test_an_appended_archive_follows_an_edited_model():
    with zipfile.ZipFile(file := io.BytesIO(free_batch()), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("labels.txt", "cat\ndog\n")
    graph = after_a_stop(av.load(file.getvalue()))
    graph.output(graph.add(L.Activation(), "a"), "more")
    data = assert_runs_alike(graph)
    archive = zipfile.ZipFile(io.BytesIO(data))
    assert archive.read("labels.txt") == b"cat\ndog\n"
    directory = int.from_bytes(data[-6:-2], "little")  # Other readers trust this offset.
    assert data[directory:].startswith(b"PK\1\2")


def test_the_schema_has_the_fields_of_litert_s():
    def spelled(name):
        return name.replace("_", "").lower()

    for union in ("BuiltinOptions", "BuiltinOptions2"):
        members = {
            n: k for k, n in vars(getattr(schema, union)).items() if isinstance(n, int) and n
        }
        assert dict(WHOLE_SCHEMA.unions[union]) == members
        for name in members.values():
            ours = [spelled(field) for field in WHOLE_SCHEMA.fields(name)]
            theirs = [*map(spelled, vars(getattr(schema, f"{name}T")()))]
            assert [field for field in ours if field not in ("newheight", "newwidth")] == theirs


def test_weights_go_after_the_flatbuffer_when_it_cannot_hold_them(monkeypatch):
    monkeypatch.setattr(drafts, "_MOST_INLINE", 100)
    data = assert_runs_alike(av.load(signatures()))
    assert unpacked(data).buffers[1].size == 64 * 64 * 4


# Edits


def test_unknown_operators_keep_their_options_around_an_edit():
    graph = after_a_stop(av.load(data := unknown_operators()))
    graph.edit("a", operation="Exp")
    graph.rename("b", "renamed")
    graph.connect(graph.add(L.Activation(), "a"), "renamed", 0)
    old, new = unpacked(data), unpacked(saved := written(graph))
    assert operator_names(saved) == ["EXP", "LOGISTIC", "CUSTOM", "STABLEHLO_REDUCE"]
    _, logistic, mine, reduction = new.subgraphs[0].operators
    assert every_field(mine.customOptions) == every_field(
        old.subgraphs[0].operators[1].customOptions
    )
    assert mine.inputs[:2].tolist() == [logistic.outputs[0], -1]
    assert new.operatorCodes[mine.opcodeIndex].version == 7
    assert new.subgraphs[0].tensors[mine.outputs[0]].name == b"renamed"
    assert operator_names(saved, reduction.builtinOptions2.bodySubgraphIndex) == ["EXP"]
    assert bytes(new.buffers[new.metadata[0].buffer].data) == b"kept"
    assert tensor_named(saved, "x").quantization.max.tolist() == [2]


def test_a_cut_takes_only_what_it_needs():
    data = assert_runs_alike(av.cut(av.load(unknown_operators()), outputs=["a"]))
    assert len(unpacked(data).subgraphs) == 1
    assert len(data) < 1000


def test_an_edit_in_a_loop_body():
    graph = av.load(loop())
    graph.edit(("count", "body", "doubled"), operation="Mul")
    data = assert_runs_alike(graph, {"i": np.array(1, np.int32), "x": X})
    assert operator_names(data, 1) == ["ADD", "MUL"]
    assert_runs_alike(without_its_file(graph), {"i": np.array(1, np.int32), "x": X})


def test_the_stored_shapes_follow_a_new_size_into_a_loop():
    data = assert_runs_alike(av.resize_inputs(av.load(loop()), {"x": (5, 3)}))
    assert [tensor_named(data, name).shape.tolist() for name in ("y", "doubled")] == [[5, 3]] * 2


def test_an_edit_in_another_signature():
    graph = after_a_stop(av.load(signatures(), signature="decode"))
    graph.edit("centred", operation="Mul")
    graph.output("centred", "inner")
    interpreter, x = Interpreter(model_content=(data := written(graph))), floats(1, 64)
    assert_outputs_match(graph, {"code": x}, interpreter.get_signature_runner("decode")(code=x))
    assert interpreter.get_signature_list()["decode"]["outputs"] == ["copy", "inner", "restored"]
    assert tensor_named(data, "w").buffer == tensor_named(data, "weights").buffer
    assert av.load(data).signatures == ["encode", "decode"]
    assert tensor_named(data, "decode_code:0")


def test_a_cut_of_another_signature_keeps_its_names():
    graph = av.cut(av.load(signatures(), signature="decode"), outputs=["centred"])
    again = av.load(assert_runs_alike(after_a_stop(graph)))
    assert (list(again.inputs), list(again.outputs)) == (["code"], ["centred"])


def test_a_renamed_input_has_its_new_name_and_a_renamed_output_layer_keeps_the_outputs():
    graph = av.load(free_batch())
    graph.rename("x", "image")
    graph.rename("y", "last")
    again = av.load(assert_runs_alike(graph))
    assert (list(again.inputs), list(again.outputs)) == (["image"], ["y"])


def test_a_free_size_stays_free_unless_the_input_is_resized():
    graph = av.load(free_batch(), sizes={"batch": 4})
    graph.output(graph.add(L.Flatten(axis=1), "a"), "flat")
    flat = tensor_named(data := assert_runs_alike(graph), "flat")
    assert (flat.shape.tolist(), flat.shapeSignature.tolist()) == ([4, 3], [-1, 3])
    assert litert_outputs(data, {"x": floats(7, 3)})["flat"].shape == (7, 3)
    fixed = tensor_named(written(av.resize_inputs(graph, {"x": (5, 3)})), "y")
    assert (fixed.shape.tolist(), fixed.shapeSignature) == ([5, 3], None)


def test_litert_too_refuses_another_size_at_an_ensure_shape():
    graph = av.load(free_batch())
    graph.connect(graph.add(L.EnsureShape(shape=(2, -1)), "a"), "y")
    np.testing.assert_allclose(
        litert_outputs(data := written(graph), {"x": X})["y"], np.exp(-X), 1e-6
    )
    with pytest.raises(RuntimeError):
        litert_outputs(data, {"x": floats(4, 3)})


@pytest.mark.parametrize(("top", "kind"), [(7, "INT4"), (8, "INT8")])
def test_edited_weights_stay_packed_if_they_fit(top, kind):
    graph = av.load(four_bit())
    graph.set_data("w", np.full((32, 32), top, np.int8), graph["w"].outputs[0])
    assert tensor_named(assert_runs_alike(graph), "w").type == getattr(schema.TensorType, kind)


@pytest.mark.parametrize("column", [9, 10])
def test_edited_weights_stay_sparse_if_their_pattern_does(column):
    graph, weights = av.load(sparse()), np.zeros((2, 200), np.float32)
    weights[0, column] = 5
    graph.set_data("w", weights)
    assert ("DENSIFY" in operator_names(assert_runs_alike(graph))) == (column == 9)


def test_only_the_edited_call_of_a_composite_is_written_out():
    graph = av.load(composites())
    graph.edit("square_2", operation="Add")
    assert operator_names(assert_runs_alike(graph)) == ["STABLEHLO_COMPOSITE", "ADD", "NEG"]


@pytest.mark.parametrize("make", [counter, two_rnns, accumulator])
def test_state_lasts_after_an_edit_and_without_its_file(make):
    graph = av.load(make())
    assert_calls_match_litert(graph, written(without_its_file(graph)), {"x": X})
    for layer in [each for each in graph if each.descriptor.is_state]:
        graph.output(layer.name, f"{layer.name} shown")
        assert_calls_match_litert(graph, written(graph), {"x": X})


def test_a_branch_that_assigns_a_variable_is_copied_around_an_edit():
    model = Model()
    inputs = [model.input("c", FLAG), model.tensor("a", INFO)]
    model.operator("NEG", [model.input("x", INFO)], inputs[1:])
    branches = options("If", then_subgraph_index=1, else_subgraph_index=1)
    model.operator("IF", inputs, [model.output("y", INFO)], branches)
    model.operator("READ_VARIABLE", [handle(model)], [model.output("kept", INFO)])
    model.begin_subgraph()
    model.operator("ASSIGN_VARIABLE", [handle(model), given := model.input("given", INFO)], [])
    model.operator("EXP", [given], [model.output("result", INFO)])
    graph = av.load(model.to_bytes())
    graph.edit("a", operation="Abs")
    outputs = litert_outputs(written(graph), {"c": np.array(True), "x": X})
    np.testing.assert_array_equal(outputs["kept"], abs(X))


def faulty_cases():
    for folder in (TESTS / "cases", TESTS / "runtime_cases"):
        for case in json.loads((folder / "cases.json").read_text()):
            if case["file"].endswith(".tflite") and not case["valid"]:
                yield pytest.param(folder / case["file"], case.get("input_shapes"), id=case["file"])


@pytest.mark.parametrize(("path", "shapes"), [*faulty_cases()])
def test_a_faulty_model_runs_once_it_is_repaired(path, shapes):
    graph = av.load(path, shapes)
    assert not av.load(written(graph, force=True)).validate().ok
    for _ in range(5):
        if errors := graph.validate().errors:
            graph.apply(errors[0].fixes[0])
    assert_runs_alike(graph)


# Graphs built by hand


def test_channels_first_and_explicit_pads_on_a_free_image_size():
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", av.TensorInfo((1, 2, "h", "w")))
    steps = {"data_layout": "NCHW", "stride_x": 2, "stride_y": 2}
    y = graph.add(L.Convolution2d(pad_top=1, pad_left=1, **steps), x, floats(3, 2, 3, 3))
    y = graph.add(
        L.Resize(target_height=None, target_width=None, scale_width=2, data_layout="NCHW"), y
    )
    graph.output(
        graph.add(L.TransposeConvolution2d(padding="Valid", **steps), y, floats(2, 3, 3, 3)), "y"
    )
    for size in (6, 9):
        assert_runs_alike(graph, {"x": floats(1, 2, size, size + 1)})


def test_a_set_size_becomes_fixed_if_a_layer_is_written_for_it():
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", av.TensorInfo((1, "h", 5, 2)))
    window = {"pool_height": 2, "pool_width": 2, "stride_x": 2, "stride_y": 2}
    pool = L.Pooling2d(data_layout="NHWC", output_shape_rounding="Ceiling", **window)
    graph.output(graph.add(pool, x, name="pool"))
    with pytest.raises(av.SaveError, match="pool: writing it needs a size"):
        written(graph)
    graph.set_sizes(h=7)
    assert tensor_named(assert_runs_alike(graph), "x").shapeSignature is None


COMPOSED = [
    *(L.Activation(function=name) for name in L.ActivationFunction if name != "Sqrt"),
    *(L.MathUnary(operation=name) for name in ("Erf", "Tan", "Reciprocal")),
    *(L.MathReduce(reduce_operation=name, v_axis=[1]) for name in ("L1", "L2", "SumSquare")),
    L.Softmax(axis=0),
    L.ExpandDims(axes=[0, -1]),
    L.StridedSlice(begin=[-1], end=[-(2**40)], stride=[-2], axes=[1]),
    L.Pooling1d(data_layout="NCW", pool_type="Average", pool_width=3, pad_left=2),
    L.GlobalPooling(pool_type="Average"),
]


def test_layers_that_take_several_operators():
    graph = av.Graph(dialect="ONNX")
    x, scale = graph.input("x", 3 * floats(2, 4, 5)), floats(4)
    for layer in COMPOSED:
        graph.output(graph.add(layer, x))
    graph.output(graph.add(L.GroupNormalization(num_groups=2), x, scale, -scale))
    graph.output(graph.add(L.LayerNormalization(), x, floats(5), floats(5)))
    graph.output(graph.add(L.Convolution1d(data_layout="NCW", pad_left=1), x, floats(3, 4, 2)))
    graph.output(graph.add(L.Gather(axis=1), x, np.int64([-1, 0])))
    assert_runs_alike(graph, {"x": 3 * floats(2, 4, 5)})


def test_onnxs_general_layers_are_written_as_the_plain_ones_that_equal_them():
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", floats(1, 2, 4, 5))
    graph.output(graph.add(L.Interpolate(mode="Linear", sizes=(1, 2, 7, 11)), x))
    graph.output(graph.add(L.PadOrCrop(pads=(1, 2), axes=(-1,), pad_value=3.5), x))
    assert_runs_alike(graph, {"x": floats(1, 2, 4, 5)})


@pytest.mark.parametrize(
    ("layer", "reason"),
    [
        (L.Interpolate(mode="Cubic", sizes=(1, 2, 7, 11)), "none of TFLite's ways to resize"),
        (L.PadOrCrop(pads=(-1, 2), axes=(-1,)), "no Pad that crops"),
    ],
)
def test_a_general_layer_with_no_plain_equal_is_refused(layer, reason):
    graph = av.Graph(dialect="ONNX")
    graph.output(graph.add(layer, graph.input("x", floats(1, 2, 4, 5))))
    with pytest.raises(av.SaveError, match=reason):
        written(graph)


def test_a_new_operator_has_the_version_for_its_type():
    graph, info = av.Graph(), av.TensorInfo((1, 4, 4, 2), "QAsymmS8", 0.1, 3)
    weights = av.Tensor.of(
        np.ones((1, 1, 1, 2), np.int8), av.TensorInfo((1, 1, 1, 2), "QSymmS8", 0.5)
    )
    layer = L.Convolution2d(data_layout="NHWC")
    graph.output(graph.add(layer, graph.input("x", info), weights, outputs=info.with_shape(None)))
    assert [code.version for code in unpacked(assert_runs_alike(graph)).operatorCodes] == [3]


def test_every_layer_that_tflite_lacks_is_named():
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", floats(3, 3))
    graph.output(graph.add(L.Determinant(), x, name="first"))
    graph.output(graph.add(L.ArgMinMax(last_wins=True), x, name="second"))
    with pytest.raises(av.SaveError, match="no ArgMinMax with last_wins") as caught:
        written(graph)
    assert caught.value.layers == ("first", "second")


# Sweeps


def outcomes(sweep, numbers):
    return [result for result in run_sweep(sweep, 1, numbers) if result.outcome != "agreed"]


def test_each_operator_is_written_from_its_layers():
    assert outcomes(tflite_operators, range(len(operators()))) == []


def test_conformance_vectors_give_their_values():
    assert outcomes(tflite_vectors, range(0, len(tflite_vectors.float_vectors()), 10)) == []


@pytest.mark.parametrize("size", [1, 2, 4])
def test_an_adjugate_is_the_inverse_times_the_determinant(size):
    graph, x = av.Graph(), floats(2, size, size)
    identity = np.tile(np.eye(size, dtype=np.float32), (2, 1, 1))
    graph.output(graph.add(L.BatchMatMul(adjoint_x=True), graph.input("x", x), identity), "y")
    (y,) = litert_outputs(to_bytes(graph.snapshot(), ".tflite", validate), {"x": x}).values()
    np.testing.assert_allclose(y, np.linalg.inv(x) * np.linalg.det(x)[:, None, None], 1e-3, 1e-4)


def test_edited_public_models_equal_their_runs():
    public_model("resnet8_int8.tflite")
    assert outcomes(tflite, [1, 2, 3, 5, 6, 7]) == []
