"""What a file says of a layer and of itself. Stack traces are as PyTorch 2.13 writes them."""

import io
import zipfile

import onnx
import pytest
from onnx import TensorProto, helper

import armviz as av
from armviz import examples
from armviz.view.provenance import brief, module_classes
from armviz.view.provenance_rows import layer_rows, model_rows
from tests.support.models import CASES, public_model
from tests.support.onnx_models import exported_by_torch

TRACED = (
    "C:\\env\\torch\\nn\\modules\\activation.py(143): forward\n"
    "C:\\Users\\ann\\net.py(6): forward\n"
    "C:\\env\\torch\\jit\\_trace.py(131): wrapper\n"
    "C:\\Users\\ann\\export.py(14): <module>\n"
)


def test_the_dynamo_exporters_classes_and_source_line():
    g = av.load(exported_by_torch())
    found = g.provenance("node_relu")
    assert (found.operator, found.inputs, found.outputs) == ("Relu", ("x",), ("y",))
    assert found.source == ("/home/ann/net.py", 6, "forward", "return self.act(x) * 0.7312")
    assert brief(g.snapshot(), "node_relu") == "Relu · ReLU in Block · net.py:6"
    classes = {(): "Net", ("block",): "Block", ("block", "act"): "ReLU"}
    assert module_classes(g.snapshot()["node_relu"]) == classes
    assert g.provenance("x") is None


def test_the_traced_exporters_source_line():
    model = exported_by_torch()
    model.graph.node[0].ClearField("metadata_props")
    model.graph.node[0].doc_string = TRACED
    found = (g := av.load(model)).provenance("node_relu")
    assert (brief(g.snapshot(), "node_relu"), found.doc) == ("Relu · net.py:6", "")
    assert "ann" not in str(layer_rows(found, private=False))


def test_each_step_of_a_split_operator_has_its_tensors():
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2, 2]) for name in "xy")
    node = helper.make_node(
        "FusedGemm", [*"xxx"], ["y"], "", "Note", "com.microsoft", activation="Relu"
    )
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    g = av.load(helper.make_model(helper.make_graph([node], "g", [x], [y]), opset_imports=opsets))
    steps = [g.provenance(layer.name) for layer in g if layer.origin]
    assert len(steps) > 1
    assert {(step.inputs, step.doc) for step in steps} == {(("x", "x", "x"), "Note")}


def test_an_onnx_models_metadata():
    model = exported_by_torch()
    model.doc_string = "Red\x1b[31m"
    onnx.helper.set_model_props(model, {"stride": "32"})
    metadata = av.load(model).metadata
    assert metadata == {
        "producer": "pytorch 2.13.0",
        "ir_version": 10,
        "opsets": {"ai.onnx": 20},
        "name": "main_graph",
        "description": "Red\x1b[31m",
        "properties": {"stride": "32"},
    }
    assert all(row.text.isprintable() for row in model_rows(metadata))
    assert examples.tour().metadata == {}


@pytest.mark.parametrize("name", ["small.tflite", "large.tflite", "small.armviz"])
def test_tflite_metadata_labels_and_tensors(name, tmp_path, monkeypatch):
    av.load(public_model("mobilenet_v1_025_128_uint8.tflite")).save(path := tmp_path / name)
    if name == "large.tflite":
        monkeypatch.setattr("armviz.formats.loading.LARGEST_COPIED", 1000)
    g = av.load(path)
    metadata = g.metadata
    assert (metadata["name"], metadata["producer"]) == ("ImageClassifier", "MLIR Converted.")
    assert (metadata["inputs"][0]["mean"], metadata["inputs"][0]["std"]) == ([127.5], [127.5])
    assert metadata["properties"] == {"min_runtime_version": "1.5.0"}
    labels = metadata["files"]["imagenet_labels.txt"]
    assert (len(labels), labels[0]) == (1001, "background")
    reshape = next(x for x in g if x.origin and x.origin.operator == "RESHAPE")
    assert (len(reshape.inputs), len(g.provenance(reshape.name).inputs)) == (1, 2)


def test_an_appended_file_that_is_huge_or_not_text_is_only_named():
    file = io.BytesIO((CASES / "gather_scalar_index.tflite").read_bytes())
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("huge", bytes(9_000_000))
        archive.writestr("binary", b"\xff\xfe")
        archive.writestr("labels.txt", "cat\ndog\n")
    files = av.load(file).metadata["files"]
    assert files == {"huge": None, "binary": None, "labels.txt": ["cat", "dog"]}
