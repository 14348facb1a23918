"""`armviz compare`."""

import json

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from tests.support.graphs import single
from tests.support.saving import HOSTILE


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, factor in (("double", 2), ("triple", 3)):
        graph = av.Graph()
        x = graph.input("x", av.TensorInfo((2,)))
        graph.output(graph.add(L.Multiplication(), x, np.float32([factor]), name=HOSTILE), "y")
        graph.save(f"{name}.armviz")
    single(L.StandIn(operator="Warp"), np.float32([1]), outputs=av.TensorInfo((1,))).save(
        "odd.armviz"
    )
    np.save("x.npy", np.float32([1, 40000]))


@pytest.mark.parametrize(
    ("words", "status", "text"),
    [
        ("double.armviz double.armviz", 0, "The data for x is made up."),
        ("double.armviz triple.armviz --sample ramp", 1, "Output y: up to 2 apart, SNR 6.0 dB"),
        ("double.armviz float16", 0, "No layer diverges"),
        ("double.armviz float16 -i x.npy", 1, "overflows in Float16"),
        ("odd.armviz odd.armviz", 1, "No verdict"),
        ("double.armviz missing.onnx", 2, "missing.onnx"),
        ("double.armviz runtime", 2, "Only a TFLite or ONNX graph"),
    ],
)
def test_status_text_and_json_agree(armviz, words, status, text):
    found, out, error = armviz("compare", *words.split())
    assert found == status
    assert text in out + error
    assert "\x1b" not in out
    found, out, _ = armviz("compare", *words.split(), "--json")
    document = json.loads(out)
    assert (found, document["agrees"]) == (status, status == 0)
    assert (document["unreadable"] is not None) == (status == 2)


def test_json_has_each_layers_errors(armviz):
    _, out, _ = armviz("compare", "double.armviz", "triple.armviz", "-i", "x.npy", "--json")
    document = json.loads(out)
    first, second = document["rows"]
    assert document["first_divergence"] == second["layer"] == HOSTILE
    assert (first["own"]["max_error"], first["own"]["snr"]) == (0, None)
    assert second["own"]["max_error"] == document["outputs"]["y"]["max_error"] == 40000
