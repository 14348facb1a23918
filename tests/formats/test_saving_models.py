"""Real models survive saving, and being written as code."""

import pytest

import armviz as av
from armviz.core.shapes import is_known
from tests.support.models import CASES, PUBLIC
from tests.support.saving import assert_equivalent

MODELS = [
    path
    for path in sorted([*CASES.iterdir(), *PUBLIC.glob("*/*")])
    if path.suffix in (".tflite", ".onnx", ".armnn")
]


def with_samples(path):
    graph = av.load(path)
    for name, info in graph.inputs.items():
        shape = info.shape
        if not is_known(shape):
            shape = [size or (64 if axis else 1) for axis, size in enumerate(shape)]
        graph.edit(name, shape=shape, sample="Random")
    return graph


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_a_model_is_saved_and_rebuilt(path, tmp_path):
    graph = with_samples(path)
    graph.save(tmp_path / "saved.armviz")
    assert_equivalent(av.load(tmp_path / "saved.armviz"), graph)
    exec(graph.to_code(), namespace := {})
    assert_equivalent(namespace["g"], graph)
