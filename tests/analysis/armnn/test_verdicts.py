"""The Arm NN rules, against what the real Arm NN did."""

import json
from pathlib import Path

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.errors import DataError
from scripts.sweeps.armnn.recording import read_recorded
from tests.analysis.armnn.probes import probes
from tests.support.graphs import single
from tests.support.models import CASES, public_model
from tests.support.vectors import build, read_cases

VERDICTS = json.loads((Path(__file__).parent / "armnn_verdicts.json").read_text())


def verdict(graph):
    assert graph.validate().errors == []
    codes = {error.code for error in graph.validate(target="armnn").errors}
    return "refused" if av.Code.ARMNN_REFUSES in codes else "wrong" if codes else "right"


@pytest.mark.parametrize(("name", "real"), VERDICTS["public"].items())
def test_public_model(name, real):
    assert verdict(av.load(public_model(name).read_bytes())) == real


@pytest.mark.parametrize(("name", "real"), VERDICTS["cases"].items())
def test_case(name, real):
    assert verdict(av.load((CASES / name).read_bytes())) == real


def test_probes():
    found = {name: verdict(av.load(data)) for name, (data, _) in probes().items()}
    assert found == VERDICTS["probes"]


def test_recorded_sweep():
    """Each verdict is Arm NN's, and each fix keeps the model's results."""
    disagreements, fixed = [], 0
    for label, real, model in read_recorded():
        graph = av.load(model)
        if not graph.validate().ok:  # It breaks its format's own rules, which come first.
            continue
        errors = graph.validate(target="armnn").errors
        if verdict(graph) != real:
            disagreements.append((label, real, errors))
        for fix in (fix for error in errors for fix in error.fixes):
            assert_keeps_results(graph, fix)
            fixed += 1
    assert disagreements == []
    assert fixed >= 5


def assert_keeps_results(graph, fix):
    original = graph.clone()
    for name in original.inputs:
        shape = [size or 4 for size in original[name].outputs[0].shape]
        original.edit(name, shape=shape, sample="Random")
    repaired = original.clone()
    repaired.apply(fix)
    assert not fix.changes_results
    try:
        expected = dict(original.run().outputs)
    except DataError:  # Such as a random divisor of 0
        return
    results = dict(repaired.run().outputs)
    sums_steps = any(site.layer.in_steps(site) for site in original.snapshot().sites.values())
    for name, wanted in expected.items():
        if fix.title.startswith("Compute this") and wanted.dtype == np.float32:  # In another order
            np.testing.assert_allclose(results[name], wanted, 1e-5, 1e-6, err_msg=str(fix))
        elif "Dequantize" in fix.title and sums_steps:  # A sum of real values may round otherwise.
            np.testing.assert_allclose(results[name], wanted, 0, 1, err_msg=str(fix))
        else:
            np.testing.assert_array_equal(results[name], wanted, str(fix))


def test_vectors():
    def real(case):
        if case.get("error_kind") or case.get("armnn_outcome") == "exception":
            return "refused"
        return "wrong" if "armnn_bug" in case else "right"

    cases = [case for case in read_cases() if case.get("error_kind") != "invalid"]
    assert [case["id"] for case in cases if verdict(build(case)[0]) != real(case)] == []


def test_a_mirror_pad_is_wrong_only_while_a_convolution_alone_reads_it():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((1, 4, 4, 1)))
    mirror = L.Pad(pad_list=[(0, 0), (1, 1), (1, 1), (0, 0)], padding_mode="Reflect")
    padded = graph.add(mirror, x, name="pad")
    graph.add(L.Convolution2d(data_layout="NHWC"), padded, np.ones((1, 3, 3, 1), np.float32))
    (error,) = graph.validate(target="armnn").errors
    assert (error.layer, error.code) == ("pad", av.Code.ARMNN_MISCOMPUTES)
    graph.output(padded)
    assert verdict(graph) == "right"


def test_an_operator_that_the_onnx_parser_lacks():
    graph = av.load(public_model("fastestdet.onnx"))
    refused = {graph[e.layer].origin.operator for e in graph.validate(target="armnn").errors}
    assert "Transpose" in refused
    assert "Relu" not in refused


def test_a_fix_for_armnn_that_keeps_the_results():
    x, y = np.float32([[1, 5], [3, 2]]), np.float32([2, 4])
    graph = single(L.Comparison(operation="Greater"), x, y)
    fix = graph.validate(target="armnn").errors[0].fixes[0]
    graph.apply(fix)
    assert not fix.changes_results
    assert verdict(graph) == "right"
    np.testing.assert_array_equal(graph.run()["layer"], x > y)
