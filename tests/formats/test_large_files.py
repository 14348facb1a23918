"""Weights stay in a large file until they are needed, whatever becomes of that file."""

import os

import numpy as np
import onnx
import pytest

import armviz as av
from armviz.core.errors import FileChangedError
from armviz.formats import loading
from armviz.formats.importer import large_files
from armviz.formats.onnx import external, parsing, reader
from tests.support import onnx_models, tflite_models

WEIGHTS = np.random.default_rng(0).integers(-9, 9, (100, 64)).astype(np.float32)
FEEDS = {"x0": np.arange(64, dtype=np.float32)[None]}
EXPECTED = FEEDS["x0"] @ WEIGHTS.T


def onnx_model():
    return onnx_models.one_node("Gemm", FEEDS["x0"], tflite_models.const(WEIGHTS), transB=1)[0]


def tflite_model():
    held = tflite_models.const(WEIGHTS)
    return tflite_models.one_operator("FULLY_CONNECTED", FEEDS["x0"], held)[0]


@pytest.fixture(autouse=True)
def small_counts_as_large(monkeypatch):
    for module in (large_files, loading, external, reader):
        monkeypatch.setattr(module, "LARGEST_COPIED", 1000)
    monkeypatch.setattr(parsing, "_SMALLEST_SEARCHED", 0)


@pytest.fixture(params=["inside.onnx", "beside.onnx", "inside.tflite"])
def files(request, tmp_path):
    """A model, and the file that has its weights."""
    path = tmp_path / request.param
    if path.suffix == ".tflite":
        path.write_bytes(tflite_model())
        return path, path
    onnx.save(onnx_model(), path, save_as_external_data=path.stem == "beside", location="weights")
    return path, tmp_path / "weights" if path.stem == "beside" else path


def assert_is_right(graph):
    np.testing.assert_array_equal(graph.run(FEEDS).outputs["y0"], EXPECTED)


def overwrite(path):
    path.write_bytes(path.read_bytes().replace(WEIGHTS.tobytes(), (-WEIGHTS).tobytes()))


def overwrite_keeping_its_time(path):
    before = path.stat()
    overwrite(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def truncate(path):
    os.truncate(path, 10)


def replace(path):
    (other := path.with_name("other")).write_bytes(bytes(path.stat().st_size))
    other.replace(path)


def delete(path):
    path.unlink()


def rename(path):
    path.rename(path.with_name("other"))


def protect(path):
    path.chmod(0o400)


@pytest.mark.parametrize("change", [overwrite, overwrite_keeping_its_time, truncate])
def test_a_changed_file_gives_an_error_for_the_weights_not_yet_read(files, change, tmp_path):
    unread, read = av.load(files[0]), av.load(files[0])
    assert unread.validate().ok
    assert [layer.outputs[0].shape for layer in unread][-1] == (1, 100)
    assert_is_right(read)
    change(files[1])
    assert_is_right(read)
    with pytest.raises(FileChangedError, match=f"{files[1].name} has changed.*Load the model"):
        assert_is_right(unread)
    for suffix in (files[0].suffix, ".armviz"):
        with pytest.raises(FileChangedError):
            unread.save(saved := tmp_path / f"saved{suffix}")
        assert not saved.exists()


@pytest.mark.skipif(os.name != "posix", reason="Elsewhere the file is not held open.")
@pytest.mark.parametrize("change", [replace, delete, rename, protect])
def test_weights_outlive_their_files_name(files, change):
    graph = av.load(files[0])
    change(files[1])
    assert_is_right(graph)


@pytest.mark.parametrize("change", [replace, delete, overwrite])
def test_a_file_that_is_not_held_open_is_checked_too(files, change, monkeypatch):
    monkeypatch.setattr(large_files, "LARGEST_COPIED", 10**9)
    assert_is_right(av.load(files[0]))
    graph = av.load(files[0])
    change(files[1])
    with pytest.raises(FileChangedError, match=files[1].name):
        assert_is_right(graph)


def test_saving_over_the_source(files):
    graph, other = av.load(files[0]), av.load(files[0])
    graph.rename(list(graph)[-1].name, "renamed")
    for _ in range(2):
        graph.save(files[0])
    for each in (graph, other, av.load(files[0])):
        assert_is_right(each)


def test_an_unedited_model_is_saved_as_it_was(tmp_path):
    model = onnx_model()
    model.graph.initializer.append(onnx.numpy_helper.from_array(-WEIGHTS, "unread"))
    onnx.save(model, path := tmp_path / "model.onnx")
    for source in (path, model):
        av.load(source).save(saved := tmp_path / "saved.onnx")
        assert onnx.load(saved) == model


@pytest.mark.parametrize("name", [b"graph", b"gr\xffph"])
def test_a_model_in_memory_may_be_edited_after_loading(name):
    data = onnx_model().SerializeToString().replace(b"graph", name)
    graph = av.load(model := onnx.ModelProto.FromString(data))
    assert model.SerializeToString() == data
    model.graph.initializer[0].raw_data = (-WEIGHTS).tobytes()
    assert_is_right(graph)
