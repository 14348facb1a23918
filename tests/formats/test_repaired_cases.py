"""Each faulty case, repaired by its first fixes and saved, runs in its own runtime."""

import json

import numpy as np
import onnx
import pytest

import armviz as av
from scripts.sweeps.editing import random_feeds
from tests.support.models import CASES
from tests.support.onnx_models import onnxruntime_outputs
from tests.support.tflite_models import litert_outputs

FAULTY = [
    pytest.param(folder / case["file"], case.get("input_shapes"), id=case["file"])
    for folder in (CASES, CASES.with_name("runtime_cases"))
    for case in json.loads((folder / "cases.json").read_text())
    if not case["valid"]
]


@pytest.mark.parametrize(("path", "input_shapes"), FAULTY)
def test_the_runtime_gives_the_repaired_graphs_values(path, input_shapes, tmp_path):
    graph = av.load(path, input_shapes)
    for _ in graph.validate().errors:
        if errors := graph.validate().errors:
            graph.apply(errors[0].fixes[0])
    graph.save(saved := tmp_path / path.name)
    feeds = random_feeds(graph, np.random.default_rng(0))
    if path.suffix == ".onnx":
        theirs = onnxruntime_outputs(onnx.load(saved), feeds)
    else:
        theirs = litert_outputs(saved.read_bytes(), feeds)
    for name, ours in graph.run(feeds).outputs.items():
        np.testing.assert_allclose(ours, theirs[name], rtol=1e-5, atol=1e-5)
