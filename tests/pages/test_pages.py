"""The Python examples of every page run, in order, in a folder with the files that they name."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import armviz as av
from armviz import layers as L
from armviz.core.registry import LAYERS
from tests.support.models import CASES
from tests.support.onnx_models import one_node

ROOT = Path(__file__).parents[2]
EXAMPLES = {
    page.name: blocks
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if (blocks := re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for cases in ("cases", "runtime_cases", "exported"):
        shutil.copytree(CASES.with_name(cases), f"tests/{cases}")
    shutil.copytree(Path(__file__).with_name("models"), ".", dirs_exist_ok=True)
    shutil.copy(CASES / "mirror_pad_before_conv.tflite", "model.tflite")
    model, _ = one_node("Relu", np.zeros((1, 3, 8, 8), np.float32))
    Path("model.onnx").write_bytes(model.SerializeToString())
    Image.new("RGB", (9, 7), "red").save("photo.jpg")
    known = set(LAYERS)
    yield
    for name in LAYERS.keys() - known:
        del LAYERS[name]


def some_graph():
    """What `g` is on a page that builds none."""
    graph = av.Graph()
    image = graph.input("image", av.TensorInfo((1, 9, 9, 3)))
    weights = graph.constant("weights", np.ones((2, 3, 3, 3)))
    sums = graph.add(L.Convolution2d(data_layout="NHWC"), image, weights)
    graph.add(L.Activation(function="ReLu"), sums, name="relu")
    return graph


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_run_and_print_what_they_say(page, capsys):
    code = "".join(EXAMPLES[page])
    exec(code, {"__name__": "__main__", "av": av, "g": some_graph()})
    said = re.findall(r"^print\(.*\) +# (.*)", code, re.MULTILINE)
    assert set(said) <= set(capsys.readouterr().out.splitlines())


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs/api.md").read_text("utf-8")
    members = [name for name in dir(av.Graph()) if not name.startswith("_")]
    assert [name for name in av.__all__ if not re.search(rf"`av\.{name}\b", page)] == []
    section = page[page.index("## Graph") : page.index("## Subgraphs")]
    assert [name for name in members if not re.search(rf"[`.]{name}[`(]", section)] == []
