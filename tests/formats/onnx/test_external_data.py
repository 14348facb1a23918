"""Weights in other files: behind links, and wherever a model can hold a tensor."""

import os

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import armviz as av
from tests.support.graphs import assert_same
from tests.support.onnx_models import graph_of, model_of, value

X, W = np.float32([1, 2]), np.float32([10, 20])


def saved(nodes, constants, folder):
    """model.onnx, with every tensor in the file `weights`."""
    folder.mkdir(parents=True, exist_ok=True)
    options = {"location": "weights", "size_threshold": 0, "convert_attribute": True}
    model = model_of(nodes, {"x": X}, ["y"], constants)
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, **options)
    return folder / "model.onnx"


def add(output="y"):
    return helper.make_node("Add", ["x", "w"], [output])


def move_and_link(path, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    path.rename(target)
    path.symlink_to(os.path.relpath(target, path.parent))


@pytest.fixture
def repository(tmp_path):
    """A repository in Hugging Face's cache."""
    folder = tmp_path / "models--a--b"
    model = saved([add()], {"w": W}, folder / "snapshots" / "main")
    move_and_link(model, folder / "blobs" / "1")
    move_and_link(model.with_name("weights"), folder / "blobs" / "2")
    return folder


def opened(repository):
    return av.load(repository / "snapshots" / "main" / "model.onnx")


@pytest.mark.parametrize("shared", ["", "1", "2", "12"])
def test_a_model_in_hugging_faces_cache_opens(repository, shared):
    store = repository.with_name("blobs")
    for blob in shared:
        move_and_link(repository / "blobs" / blob, store / f"{blob}f" / f"{blob}f00")
        (store / ".huggingface-shared-blobs").touch()
    graph = opened(repository)
    assert_same(graph.run({"x": X}).outputs["y"], [11, 22])
    assert "No layer diverges" in str(av.compare(graph, "runtime"))


@pytest.mark.parametrize("place", ["secret", "models--a--b/secret", "blobs/2f/unmarked"])
def test_a_link_that_leads_anywhere_else_is_refused(repository, place):
    move_and_link(repository / "blobs" / "2", repository.parent / place)
    with pytest.raises(av.ArmvizError, match="outside the model's folder"):
        opened(repository)


def test_the_shared_store_cannot_be_a_link_to_elsewhere(repository):
    private = repository.with_name("private")
    move_and_link(repository / "blobs" / "2", private / "secret")
    (private / ".huggingface-shared-blobs").touch()
    repository.with_name("blobs").symlink_to(private)
    with pytest.raises(av.ArmvizError, match="outside the model's folder"):
        opened(repository)


def branch(output):
    return graph_of([add(output)], [], [value(output, np.float32, (2,))], {"w": W})


def constant(name, array):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(array))


PLACES = {
    "Constant": ([constant("w", W), add()], {}),
    "If": (
        [
            helper.make_node(
                "If", ["yes"], ["z"], then_branch=branch("a"), else_branch=branch("b")
            ),
            helper.make_node("Neg", ["z"], ["y"]),
        ],
        {"yes": np.array(True)},
    ),
}


@pytest.mark.parametrize("place", PLACES)
def test_the_runtime_gets_external_data_from_anywhere_in_the_model(place, tmp_path):
    graph = av.load(saved(*PLACES[place], tmp_path))
    assert "No layer diverges" in str(av.compare(graph, "runtime"))
