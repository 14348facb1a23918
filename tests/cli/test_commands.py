"""The `armviz` command, but for `lab`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

import armviz as av
from armviz import layers as L
from tests.support.graphs import assert_same, single
from tests.support.models import CASES
from tests.support.saving import HOSTILE


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    g = av.Graph()
    a, b = (g.input(name, av.TensorInfo((None,))) for name in ("a", "b=c"))
    g.output(g.add(L.Stack(axis=0), a, b, name="stack"), "file")
    g.save("two.armviz")
    g = av.Graph()
    g.output(g.add(L.Input(shape=(1, 1, 1, 3), resizable=(1, 2)), name="image"))
    g.save("picture.armviz")
    g = av.Graph()
    g.output(g.add(L.Pad(pad_list=[(1, 1)] * 2), g.input(HOSTILE, np.ones(2)), name=f"{HOSTILE}!"))
    g.save("broken.armviz")
    np.save("ones.npy", np.ones(2))
    np.savez("both.npz", **{"b=c": np.float32([3, 4]), "a": np.float32([1, 2])})
    Image.new("RGB", (4, 2), "red").save("red.png")
    Path("empty.tflite").touch()


def test_version_as_a_module():
    root = Path(av.__file__).parents[1]
    printed = subprocess.check_output([sys.executable, "-m", "armviz", "--version"], cwd=root)
    assert printed.decode().strip() == f"armviz {av.__version__}"


@pytest.mark.parametrize("command", ["check", "summary", "run", "draw", "lab"])
def test_help(armviz, command):
    assert command in armviz()[1]
    status, out, _ = armviz(command, "--help")
    assert (status, "--input-shape" in out) == (0, True)


@pytest.mark.parametrize(
    ("model", "status", "errors"),
    [("two.armviz", 0, []), ("broken.armviz", 1, ["field-length"]), ("empty.tflite", 2, [])],
)
def test_check(armviz, model, status, errors):
    assert armviz("check", model)[0] == status
    json_status, out, _ = armviz("check", model, "--json")
    report = json.loads(out)
    assert (json_status, report["valid"]) == (status, status == 0)
    assert [error["code"] for error in report["errors"]] == errors


def test_check_with_input_shapes(armviz):
    status, out, _ = armviz("check", "two.armviz", "--input-shape=a=2", "--input-shape", "b=c=[3]")
    assert (status, "error [shape-mismatch] stack:" in out) == (1, True)


@pytest.mark.parametrize("command", ["check", "summary", "run"])
def test_names_do_not_drive_the_terminal(armviz, command):
    _, out, err = armviz(command, "broken.armviz")
    assert r"\x1b[2J [red]" in out + err
    assert (out + err).replace("\n", "").isprintable()


def test_summary(armviz):
    graph = single(L.FullyConnected(), av.TensorInfo((None, 50)), weights=np.ones((50, 30)))
    graph.save("dense.armviz")
    assert "--input-shape" in armviz("summary", "dense.armviz")[1]
    out = armviz("summary", "dense.armviz", "--input-shape", "2x50")[1]
    assert "layer FullyConnected 2×30 Float32 1,500 3,000 240 B" in " ".join(out.split())
    report = json.loads(armviz("summary", "dense.armviz", "--input-shape", "2x50", "--json")[1])
    assert report["totals"]["peak_bytes"] == 400 + 240


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        (["both.npz"], [[1, 2], [3, 4]]),
        (["b=c=both.npz", "ones.npy"], [[1, 1], [3, 4]]),
        (["ones.npy", "ones.npy"], [[1, 1], [1, 1]]),
    ],
)
def test_run(armviz, inputs, expected):
    assert armviz("run", "two.armviz", *(f"--input={i}" for i in inputs), "-o", "out.npz")[0] == 0
    assert_same(np.load("out.npz")["file"], expected, np.float32)


@pytest.mark.parametrize(
    ("options", "shape", "pixel"),
    [
        ([], (1, 2, 4, 3), [1, 0, 0]),
        (["--input-shape", "1x3x3x3", "--pixel-range", "-1..1"], (1, 3, 3, 3), [1, -1, -1]),
        (["--mean", "-1, 0, 1", "--std", "2"], (1, 2, 4, 3), [1, 0, -0.5]),
    ],
)
def test_run_on_a_picture(armviz, options, shape, pixel):
    assert armviz("run", "picture.armviz", "-i", "red.png", "-o", "out.NPY", *options)[0] == 0
    assert_same(np.load("out.NPY"), np.broadcast_to(pixel, shape), np.float32)


@pytest.mark.parametrize(
    ("options", "from_unit"),
    [
        ("--pixel-range 0..255", lambda x: x * 255),
        ("--pixel-range -1..1", lambda x: x * 2 - 1),
        ("--mean 0.5,0.25,0 --std 0.125", lambda x: (x - [0.5, 0.25, 0]) * 8),
    ],
)
@pytest.mark.parametrize("source", ["picture.armviz --sample photo", "photo.armviz"])
def test_a_sample_photo_takes_the_pixel_range(armviz, source, options, from_unit):
    graph = av.load("picture.armviz")
    graph.edit("image", sample="Photo")
    graph.save("photo.armviz")
    assert armviz("run", *source.split(), *options.split(), "-o", "out.npy")[0] == 0
    np.testing.assert_allclose(np.load("out.npy"), from_unit(graph.run()["image"]), atol=1e-4)


def test_onnx_tensors_go_to_the_inputs_that_they_name(armviz):
    for file, name, values in [("0.pb", "b=c", [3, 4]), ("1.pb", "a", [1, 2])]:
        onnx.save_tensor(onnx.numpy_helper.from_array(np.float32(values), name), file)
    assert armviz("run", "two.armviz", "-i", "0.pb", "1.pb", "-o", "out.npy")[0] == 0
    assert_same(np.load("out.npy"), [[1, 2], [3, 4]], np.float32)


@pytest.mark.parametrize("words", ["--json", "lab a.onnx --no-browser b.onnx"])
def test_no_argument_is_ignored(armviz, words, monkeypatch):
    monkeypatch.setattr("armviz.cli.lab.execute", lambda _: 0)
    assert armviz(*words.split())[0] == 2


def test_an_empty_output_name_is_refused(armviz):
    assert armviz("run", "two.armviz", "-i", "both.npz", "-o", "")[0] == 2


def test_a_fault_that_the_datas_size_causes_says_so(armviz):
    np.save("three.npy", np.ones(3))
    status, _, err = armviz("run", "two.armviz", "-i", "ones.npy", "-i", "three.npy")
    assert (status, "The data set a to 2 and b=c to 3" in err) == (1, True)


def test_run_one_layer_on_a_sample(armviz):
    words = ["two.armviz", "--layer", "a", "--sample", "ramp", "--input-shape", "a=3"]
    assert armviz("run", *words) == (0, "Output a: float32 3, from 1 to 3\n", "")


def test_a_long_run_shows_progress_on_a_terminal(armviz, monkeypatch):
    monkeypatch.setattr("armviz.cli.reporting._SECONDS_BEFORE_PROGRESS", -1)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert "Running" in armviz("run", "two.armviz", "-i", "both.npz")[2]


@pytest.mark.parametrize(("name", "start"), [("g.svg", b"<?xml"), ("g.PNG", b"\x89PNG")])
def test_draw(armviz, name, start):
    assert armviz("draw", CASES / "gather_scalar_index.tflite", "-o", name)[0] == 0
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("summary missing.onnx", 2, "No such file"),
        ("summary red.png", 2, "not a .tflite"),
        ("check two.armviz --input-shape 2", 2, "NAME=SHAPE"),
        ("check two.armviz --input-shape a=2nd", 2, "'2nd'"),
        ("check two.armviz --input-shape z=2", 2, "no input 'z'"),
        ("run two.armviz", 2, "--input a=FILE"),
        ("run two.armviz --sample random", 2, "--input-shape"),
        ("run two.armviz -i z=ones.npy", 2, "no input 'z'"),
        ("run two.armviz -i both.npz -i a=ones.npy", 2, "twice"),
        ("run two.armviz -i both.npz -i ones.npy", 2, "No input is left for ones.npy"),
        ("run two.armviz -i both.npz -o ./both.npz", 2, "also an input"),
        ("run two.armviz -i both.npz -o no/out.npz", 2, "no folder"),
        ("run picture.armviz -i ones.npy -o both.npz", 2, "The data is 2, but 1×?×?×3"),
        ("run two.armviz -i both.npz --mean 0.5", 2, "no input gets one"),
        ("run picture.armviz --sample ramp --pixel-range 0..255", 2, "no input gets one"),
        ("run two.armviz -i picture.armviz", 2, "It is an armviz graph, not an image"),
        ("run broken.armviz -o both.npz", 1, "pad_list"),
        ("draw two.armviz -o two.armviz", 2, "also an input"),
        ("draw two.armviz -o graph.doc", 2, ".svg, .png or .pdf"),
        (f"draw two.armviz -o {'x' * 300}.svg", 2, "too long"),
        ("lab empty.tflite", 2, "empty"),
    ],
)
def test_a_mistake_gets_one_line_and_changes_no_file(armviz, words, status, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    actual, _, err = armviz(*words.split())
    assert (actual, err.count("\n")) == (status, 1)
    assert message in err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_one_input_option_takes_several_files(armviz):
    status, out, _ = armviz("run", "two.armviz", "--input", "a=ones.npy", "ones.npy")
    assert (status, out.count("Input")) == (0, 2)
