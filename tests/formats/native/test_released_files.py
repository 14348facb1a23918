"""The .armviz files that 0.1.0 wrote open whole: with what that release found in them."""

import json
from pathlib import Path

import numpy as np
import pytest

import armviz as av
from tests.support.released import contents, values

FILES = sorted(Path(__file__).with_name("written-by-0.1.0").glob("*.armviz"))
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def recorded(path):
    return json.loads(path.with_suffix(".json").read_text())


def assert_holds(actual, expected, where=""):
    """Equal, but for the fields that later releases have added, and sizes that they now infer."""
    if isinstance(expected, dict):
        if "results" in expected and not expected["outputs"]:  # They are now its outputs too.
            expected["outputs"] = [[f"result{n}", x] for n, x in enumerate(expected["results"])]
        for key, each in expected.items():
            assert_holds(actual[key], each, f"{where} {expected.get('name', '')!r}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), where
        for ours, theirs in zip(actual, expected, strict=True):
            assert_holds(ours, theirs, where)
    elif expected is not None or not where.endswith(".outputs"):
        assert actual == expected, where


@each_file
def test_its_contents_are_as_recorded(path, tmp_path):
    graph = av.load(path)
    assert_holds(contents(graph), recorded(path))
    graph.save(tmp_path / "again.armviz")
    assert_holds(contents(av.load(tmp_path / "again.armviz")), recorded(path))


@each_file
def test_its_values_are_as_recorded(path):
    graph = av.load(path)
    layers, actual = list(graph), values(graph)
    for key, expected in np.load(path.with_suffix(".npz")).items():
        layer = layers[int(key.partition(":")[0])]
        same = {"err_msg": layer.name, "strict": True}
        if layer.inputs and expected.dtype.kind == "f":  # Sums depend on the machine's BLAS.
            np.testing.assert_allclose(actual[key], expected, 1e-5, 1e-6, **same)
        else:
            np.testing.assert_array_equal(actual[key], expected, **same)


def test_the_files_hold_all_124_layer_types_and_each_dialect():
    graphs = [*map(recorded, FILES)]
    assert len({layer["type"] for graph in graphs for layer in graph["layers"]}) == 124
    assert {graph["options"][0] for graph in graphs} == {"ArmNN", "TFLite", "ONNX"}
