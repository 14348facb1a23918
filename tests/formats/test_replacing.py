"""No writer replaces a file of another format, or leaves a part of one."""

from pathlib import Path

import pytest

import armviz as av
from armviz.cli import main
from armviz.examples import chain, ramp
from armviz.formats.files import replacing
from tests.support.models import CASES

TFLITE = (CASES / "gather_scalar_index.tflite").read_bytes()
CONTENTS = {
    "tflite": TFLITE,
    "onnx": (CASES / "matmul_rank3_input.onnx").read_bytes(),
    "armnn": b"\x10\0\0\0\x0c\0\x10\0",
    "gguf": b"GGUF\3\0\0\0",
}


@pytest.fixture
def graph(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return chain(ramp(2), relu=av.layers.Activation(function="ReLu"))


@pytest.mark.parametrize("name", ["detect.bin", "detect", "detect.armviz"])
@pytest.mark.parametrize("kind", CONTENTS)
def test_save_spares_a_model_of_any_name(graph, name, kind):
    Path(name).write_bytes(CONTENTS[kind])
    with pytest.raises(av.ArmvizError, match=r"\.armviz"):
        graph.save(name)
    assert Path(name).read_bytes() == CONTENTS[kind]


@pytest.mark.parametrize("name", ["model.onnx.data", "link.armviz"])
def test_save_spares_weights_that_have_no_signature(graph, name):
    Path("model.onnx.data").write_bytes(b"\xcd\xcc\x8c\x3f")
    Path("link.armviz").symlink_to("model.onnx.data")
    with pytest.raises(av.ArmvizError, match="another format"):
        graph.save(name)
    assert Path(name).read_bytes() == b"\xcd\xcc\x8c\x3f"


@pytest.mark.parametrize("name", ["graph.armviz", "graph.bin", "graph"])
def test_save_replaces_an_empty_file_and_its_own(graph, name):
    Path(name).touch()
    av.Graph().save(name)
    graph.save(name)
    assert len(av.load(name)) == 2


@pytest.mark.parametrize(("command", "name"), [("run", "out.npz"), ("draw", "out.svg")])
def test_a_command_spares_a_model_behind_a_link(graph, command, name, capsys):
    graph.save("graph.armviz")
    Path("other.tflite").write_bytes(TFLITE)
    Path(name).symlink_to("other.tflite")
    assert main([command, "graph.armviz", "-o", name]) == 2
    assert "would replace a TFLite model" in capsys.readouterr().err
    assert Path(name).read_bytes() == TFLITE


def test_an_animation_spares_a_model(graph):
    Path("out.gif").write_bytes(TFLITE)
    with pytest.raises(av.ArmvizError, match="would replace a TFLite model"):
        av.animate(graph, "relu").save("out.gif")
    assert Path("out.gif").read_bytes() == TFLITE


def test_an_interrupted_write_leaves_only_the_old_file(tmp_path):
    def write():
        with replacing(tmp_path / "out.npy") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    (tmp_path / "out.npy").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt):
        write()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"out.npy": b"old"}
