"""Models whose verdicts and values come from LiteRT, ONNX Runtime and Arm NN."""

import json
from pathlib import Path

import numpy as np
import pytest

import armviz as av

FOLDER = Path(__file__).parents[1] / "runtime_cases"
ALL = json.loads((FOLDER / "cases.json").read_text())
# A layer that requantizes is within a step of the runtime's fixed-point sums. The rest are exact.
REQUANTIZING = {
    "qlinear_average_pool_ceil",
    "armnn_fc_per_channel",
    "armnn_squared_difference_int8",
}


def each(test):
    return pytest.mark.parametrize("case", [pytest.param(c, id=c["file"]) for c in ALL if test(c)])


def opened(case):
    return av.load(FOLDER / case["file"], case.get("input_shapes"))


def recorded(case, side):
    with np.load((FOLDER / case["file"]).with_suffix(".npz")) as arrays:
        return {key.removeprefix(side): arrays[key] for key in arrays if key.startswith(side)}


def assert_gives(graph, feeds, expected, steps=0):
    outputs = graph.run(feeds).outputs
    assert expected
    for name, wanted in expected.items():
        assert (outputs[name].dtype, outputs[name].shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.kind == "f":
            tolerance = max(1e-5, float(np.finfo(wanted.dtype).eps))
            np.testing.assert_allclose(outputs[name], wanted, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_allclose(outputs[name].astype(int), wanted, rtol=0, atol=steps)


@each(lambda case: case["valid"])
def test_a_valid_model_has_no_error_and_gives_the_runtimes_values(case):
    graph = opened(case)
    assert graph.validate().errors == []
    assert av.Code.UNSUPPORTED not in [found.code for found in graph.validate()]
    steps = int(Path(case["file"]).stem in REQUANTIZING)
    assert_gives(graph, recorded(case, "in:"), recorded(case, "out:"), steps)
    for name, shape in case.get("output_shapes", {}).items():
        handle = graph.outputs[name]
        assert list(graph[handle].outputs[handle.index].shape) == shape


def test_the_second_signature_gives_the_runtimes_values():
    case = {"file": "two_signatures.tflite"}
    graph = av.load(FOLDER / case["file"], signature="decode")
    assert_gives(graph, recorded(case, "decode/in:"), recorded(case, "decode/out:"))


@each(lambda case: not case["valid"])
def test_a_faulty_model_has_errors_on_its_faulty_layers(case):
    errors = opened(case).validate().errors
    assert errors
    if "faulty" in case:
        assert {error.layer for error in errors} == set(case["faulty"])
    if "inner" in case:
        assert {error.path[-1] for error in errors} == {case["inner"]}
    if "signature" in case:
        assert {error.signature for error in errors} == {case["signature"]}


@each(lambda case: "Worth a warning" in case["about"] or "checker refuses" in case["about"])
def test_what_runs_but_departs_from_its_format_is_a_warning(case):
    assert opened(case).validate().warnings


@each(lambda case: "armnn_takes_it" in case)
def test_what_arm_nn_gets_wrong_is_an_error_for_that_target(case):
    assert opened(case).validate("armnn").ok == case["armnn_takes_it"]


@each(lambda case: "compare_with" in case)
def test_a_comparison_blames_the_right_layer(case):
    original = av.load(FOLDER / case["compare_with"])
    comparison = av.compare(opened(case), original, recorded(case, "in:"))
    assert comparison.first_divergence == case["first_divergence"]


@each(lambda case: "first_nan" in case or "first_infinity" in case)
def test_the_first_layer_that_is_not_finite_is_found(case):
    run = opened(case).run(recorded(case, "in:"))
    key = "first_nan" if "first_nan" in case else "first_infinity"
    assert getattr(av, key)(run) == case[key]
