"""`armviz lab`, with a mock in place of the server."""

import json
from pathlib import Path

import nbformat
import onnx
import pytest

import armviz as av
from armviz import layers as L
from armviz.cli import lab, main
from tests.support.graphs import single
from tests.support.models import CASES


@pytest.fixture
def course(tmp_path, monkeypatch):
    """The notebooks of an installed wheel."""
    folder = tmp_path / "site" / "armviz" / "notebooks"
    folder.mkdir(parents=True)
    for name in (lab.TOUR, "02.ipynb"):
        (folder / name).write_text("first")
    monkeypatch.setattr(lab, "_PACKAGE", folder.parent)
    monkeypatch.chdir(tmp_path)
    return folder


@pytest.fixture
def launch(monkeypatch):
    launches = []
    monkeypatch.setenv("JUPYTER_PREFER_ENV_PATH", "1")
    monkeypatch.setattr("jupyterlab.labapp.LabApp.launch_instance", launches.append)

    def call(*words):
        assert main(["lab", *words]) == 0
        folder, page, *others = launches.pop()
        others = [word for word in others if "extra_labextensions_path" not in word]
        return Path(folder, page.removeprefix("--LabApp.default_url=/lab/tree/")), others

    return call


def test_only_the_users_arguments_go_on_to_jupyter(course, launch, tmp_path):
    notebook, others = launch("--port", "8899", "--no-browser")
    assert notebook == tmp_path / "armviz-notebooks" / lab.TOUR
    assert others == ["--port", "8899", "--no-browser"]


def test_an_upgrade_spares_changed_notebooks(course, launch):
    tour, _ = launch()
    tour.write_text("mine")
    for source in course.iterdir():
        source.write_text("second")
    launch()
    launch()
    assert (tour.read_text(), tour.with_name("02.ipynb").read_text()) == ("mine", "second")


def test_a_checkout_opens_its_own_notebooks(course, launch):
    moved = course.rename(course.parents[1] / "notebooks")
    assert launch()[0] == moved / lab.TOUR


def test_a_model_gets_a_notebook_that_explores_it(course, launch, monkeypatch):
    name = "it's é.armviz"
    single(L.Pad(pad_list=[(1, 1)]), av.TensorInfo((None,))).save(name)
    notebook, others = launch("--no-browser", name, "--input-shape", "3")
    assert others == ["--no-browser"]
    nbformat.validate(json.loads(notebook.read_text()))
    explored = []
    monkeypatch.setattr(av, "explore", lambda g, full_window: explored.append(g))
    exec(nbformat.read(notebook, 4).cells[0].source, {})
    assert explored[0]["layer"].outputs[0].shape == (5,)
    notebook.write_text("mine")
    assert launch(name, "--input-shape", "3")[0].read_text() == "mine"


def test_a_model_of_any_name_may_follow_jupyters_options(course, launch):
    av.Graph().save("model.bin")
    notebook, others = launch("--port", "8899", "--no-browser", "model.bin")
    assert (notebook.name[:13], others) == ("explore-model", ["--port", "8899", "--no-browser"])


def test_a_linked_model_opens_with_the_data_beside_its_link(course, launch, monkeypatch):
    model = onnx.load(CASES / "matmul_rank3_input.onnx")
    onnx.save(model, "model.onnx", save_as_external_data=True, location="data", size_threshold=0)
    Path("model.onnx").symlink_to(Path("model.onnx").rename(course.parent / "blob"))
    notebook, _ = launch("model.onnx")
    explored = []
    monkeypatch.setattr(av, "explore", lambda g, full_window: explored.append(g))
    exec(nbformat.read(notebook, 4).cells[0].source, {})
    assert explored[0].validate().ok
