import gc
import io
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import armviz as av
from armviz.formats import limits, loading
from tests.support.models import CASES
from tests.support.oracles import assert_outputs_match

TFLITE = CASES / "dynamic_batch_reshape_minus_one.tflite"
ONNX = CASES / "matmul_rank3_input.onnx"
both = pytest.mark.parametrize("path", [TFLITE, ONNX], ids=["tflite", "onnx"])


def output_shape(graph):
    return graph[graph.outputs["y"]].outputs[0].shape


def ones_for(graph):
    return {name: np.ones(info.shape, np.float32) for name, info in graph.inputs.items()}


@both
def test_content_tells_the_format_whatever_the_path(path, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mon modèle.ARMNN").write_bytes(path.read_bytes())
    sources = ["~/mon modèle.ARMNN", path.read_bytes(), bytearray(path.read_bytes())]
    assert {repr(av.load(source)) for source in sources} == {repr(av.load(path))}


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~draft.onnx").write_bytes(ONNX.read_bytes())
    assert output_shape(av.load("~draft.onnx")) == (1, 6, 3)


@pytest.mark.parametrize(
    "source",
    [SimpleNamespace(model_proto=onnx.load(ONNX)), io.BytesIO(ONNX.read_bytes())],
    ids=["ONNXProgram", "buffer"],
)
def test_what_torch_exports_to_is_read(source):
    graph = av.load(source)
    assert output_shape(graph) == (1, 6, 3)
    assert "No layer diverges" in str(av.compare(graph, "runtime"))


def test_model_proto_is_read_and_left_alone():
    model = onnx.load(ONNX)
    assert output_shape(av.load(model)) == (1, 6, 3)
    assert model == onnx.load(ONNX)


@both
def test_graph_outlives_its_file(path, tmp_path):
    copy = tmp_path / path.name
    copy.write_bytes(path.read_bytes())
    graph = av.load(copy)
    copy.write_bytes(b"")
    assert_outputs_match(graph, ones_for(graph), av.load(path).run(ones_for(graph)).outputs)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "not a .tflite, .onnx, .armnn or .armviz model"),
        (b"<!DOCTYPE html>", "DOCTYPE"),
        (b"version https://git-lfs.example/spec/v1\n", "Git LFS pointer"),
        (TFLITE.read_bytes()[:200], "truncated"),
        (ONNX.read_bytes()[:200], "truncated"),
        (b"\x10\x00\x00\x00\x00\x00", "truncated"),
    ],
)
def test_unreadable_file_gets_one_line_with_its_name_and_the_cause(content, cause, tmp_path):
    (path := tmp_path / "model.tflite").write_bytes(content)
    with pytest.raises(av.ArmvizError, match=cause) as raised:
        av.load(path)
    assert str(raised.value).startswith(str(path))
    assert "\n" not in str(raised.value)
    assert gc.isenabled()


@both
def test_every_truncation_is_refused(path):
    data = path.read_bytes().rstrip(b"\0")  # A FlatBuffer may end in padding.
    for length in range(len(data) - 8):
        with pytest.raises(av.ArmvizError):
            av.load(data[:length])


@pytest.mark.parametrize(
    ("source", "cause"),
    [("missing.onnx", "No such file"), (CASES, "folder"), ("a\0b", "path"), (3, "not int")],
)
def test_bad_source(source, cause):
    with pytest.raises(av.ArmvizError, match=cause):
        av.load(source)


def test_input_shapes_take_tuples_and_text():
    (name,) = (inputs := av.load(TFLITE).inputs)
    shape = (4, *inputs[name].shape[1:])
    for given in (shape, "x".join(map(str, shape))):
        graph = av.load(TFLITE, {name: given})
        assert graph.validate().ok
        assert output_shape(graph) == (4, 5)


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ({"xx": (1, 6, 5)}, "Did you mean 'x'"),
        ({"x": (6, 5)}, "needs 3 sizes"),
        ((1, 6), "by input"),
    ],
)
def test_bad_input_shapes(shapes, cause):
    with pytest.raises(av.ArmvizError, match=cause):
        av.load(ONNX, shapes)


@both
@pytest.mark.parametrize(("module", "limit"), [(loading, "MAX_FILE_SIZE"), (limits, "MAX_LAYERS")])
def test_limits_are_named(path, module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(av.ArmvizError, match="the limit"):
        av.load(path)


def test_without_onnx_tflite_opens_and_onnx_names_the_extra():
    code = (
        "import sys; sys.modules['onnx'] = sys.modules['tflite'] = None; import armviz as av; "
        f"av.load({str(TFLITE)!r}); av.load({str(ONNX)!r})"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install "armviz[onnx]"' in result.stderr.splitlines()[-1]


def test_a_shape_and_a_size_must_agree():
    path, shapes = CASES.parent / "exported" / "unet_traced.onnx", {"image": (2, 3, 16, 16)}
    assert av.load(path, shapes, sizes={"batch": 2}).sizes["batch"] == 2
    with pytest.raises(av.ArmvizError, match="batch is 2, but the sizes set batch to 3"):
        av.load(path, shapes, sizes={"batch": 3})
