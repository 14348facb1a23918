"""Real models survive saving, and being written as code."""

import pytest

import armviz as av
from armviz.core.tensors.shapes import is_known
from tests.support.models import CASES, PUBLIC_NAMES, public_model
from tests.support.saving import assert_equivalent

MODELS = [path.name for path in sorted(CASES.iterdir()) if path.suffix in (".tflite", ".onnx")]


def with_samples(path):
    graph = av.load(path)
    for name, info in graph.inputs.items():
        shape = info.shape
        if not is_known(shape):
            shape = [size or (64 if axis else 1) for axis, size in enumerate(shape)]
        graph.edit(name, shape=shape, sample="Random")
    return graph


def copies(graph, tmp_path):
    graph.save(tmp_path / "saved.armviz")
    exec(graph.to_code(), namespace := {})
    return av.load(tmp_path / "saved.armviz"), namespace["g"]


def verdict(graph):
    return [(found.code, found.message) for found in graph.validate("armnn")]


@pytest.mark.parametrize("name", [*MODELS, *PUBLIC_NAMES])
def test_a_model_is_saved_and_rebuilt(name, tmp_path):
    graph = with_samples(CASES / name if name in MODELS else public_model(name))
    for copy in copies(graph, tmp_path):
        assert verdict(copy) == verdict(graph)
        assert_equivalent(copy, graph)


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("ultraface_slim_float32.tflite", lambda g: g.edit(*g.inputs, shape=(1, 480, 640, 3))),
        ("pad_stack_fill_resize.armnn", lambda g: g.edit("fill", value=0.37)),
        ("pad_stack_fill_resize.armnn", lambda g: g.declare("fill", None)),
        ("pad_stack_fill_resize.armnn", lambda g: g.declare("fill", g["fill"].outputs[0])),
    ],
    ids=["resized", "edited", "released", "pinned"],
)
def test_an_edited_model_keeps_its_armnn_verdict(name, edit, tmp_path):
    edit(graph := av.load(public_model(name)))
    for copy in copies(graph, tmp_path):
        assert verdict(copy) == verdict(graph)
