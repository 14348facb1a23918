"""`armviz fix` and `armviz cut`. What `fix` writes is judged by the model's own runtime."""

import json

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import armviz as av
from armviz.core.ir.edits import SetData
from armviz.rewrites.repairs import declarations, search
from tests.support.graphs import doubling
from tests.support.models import CASES
from tests.support.onnx_models import onnxruntime_outputs
from tests.support.oracles import floats
from tests.support.tflite_models import litert_outputs

RUNTIME_CASES = CASES.with_name("runtime_cases")
STALE = CASES / "stale_declared_channels.onnx"


def feeds_for(path):
    inputs = av.load(path).inputs.items()
    return {name: floats(*info.shape).astype(info.dtype.numpy) for name, info in inputs}


@pytest.mark.parametrize(
    "path",
    [
        STALE,
        RUNTIME_CASES / "axes_attribute_in_opset18.onnx",
        RUNTIME_CASES / "axes_input_in_opset17.onnx",
        RUNTIME_CASES / "conv_auto_pad_and_pads.onnx",
        RUNTIME_CASES / "hardswish_in_opset13.onnx",
        RUNTIME_CASES / "nodes_out_of_order.onnx",
        RUNTIME_CASES / "reshape_int32_shape.onnx",
        RUNTIME_CASES / "two_nodes_one_output.onnx",
    ],
    ids=lambda path: path.stem,
)
def test_a_fixed_model_gives_what_a_lenient_runtime_gives_for_the_original(armviz, tmp_path, path):
    status, out, _ = armviz("fix", path, "-o", fixed := tmp_path / "fixed.onnx", "--json")
    report, feeds = json.loads(out), feeds_for(path)
    assert (status, report["valid"], report["output"]) == (0, True, str(fixed))
    assert report["applied"][0]["fault"]["layer"] in av.load(path)
    assert not av.load(fixed).validate().diagnostics
    for name, result in onnxruntime_outputs(onnx.load(fixed), feeds).items():
        np.testing.assert_allclose(result, lenient_output(path, name, feeds), 1e-5, 1e-6)


def lenient_output(path, name, feeds):
    """From ONNX's reference, in the opset that spells the nodes as the file does."""
    model = onnx.load(path)
    if path.stem == "nodes_out_of_order":
        return onnxruntime_outputs(model, feeds)[name]
    spelt_in = {"axes_attribute_in_opset18": 17, "axes_input_in_opset17": 18}
    model.opset_import[0].version = spelt_in.get(path.stem, 21)
    return ReferenceEvaluator(model).run([name], feeds)[0]


def test_what_would_change_results_is_left_and_nothing_is_written(armviz, tmp_path):
    path, fixed = CASES / "two_faults_bias_scale_and_concat_scale.tflite", tmp_path / "out.tflite"
    status, out, _ = armviz("fix", path, "-o", fixed)
    assert (status, fixed.exists()) == (1, False)
    assert "Requantize b" in out
    assert "error [quantization] joined" in out
    assert armviz("fix", path, "-o", fixed, "--force")[0] == 1
    assert [found.layer for found in av.load(fixed).validate()] == ["joined"]
    np.testing.assert_allclose(*(av.load(each).run().real("b") for each in (path, fixed)), 1e-6)


def test_a_new_batch_is_checked_entry_by_entry(armviz, tmp_path):
    path, fixed = RUNTIME_CASES / "batch_of_one_in_reshapes.onnx", tmp_path / "out.onnx"
    ((name, info),) = av.load(path).inputs.items()
    x = floats(3, *info.shape[1:])
    status, out, _ = armviz("fix", path, "-o", fixed, "--input-shape", "x".join(map(str, x.shape)))
    assert status == 0
    assert "Values on sample data: 1 output" in out
    (result,) = onnxruntime_outputs(onnx.load(fixed), {name: x}).values()
    (last,) = onnxruntime_outputs(onnx.load(path), {name: x[2:]}).values()
    np.testing.assert_allclose(result[2:], last, 1e-5, 1e-6)


def test_a_fix_that_breaks_its_claim_is_caught_by_value(armviz, tmp_path, monkeypatch):
    def spoiling(network, diagnostic):
        spoilt = SetData("w", av.Tensor.of(network["w"].data.array * 2))
        for fix in declarations.adopted(network, diagnostic):
            yield av.Fix(fix.title, (*fix.edits, spoilt), changes_results=False)

    monkeypatch.setattr(search, "_PROPOSERS", (spoiling,))
    status, out, _ = armviz("fix", STALE, "-o", fixed := tmp_path / "out.onnx")
    assert (status, fixed.exists()) == (1, False)
    assert "values differ" in out


def test_an_armnn_file_is_ported(armviz, tmp_path):
    status, out, _ = armviz("fix", STALE, "-o", fixed := tmp_path / "out.armnn")
    assert status == 0
    assert "Port the model" in out
    feeds = feeds_for(STALE)
    for name, result in av.load(fixed).run(feeds).outputs.items():
        np.testing.assert_allclose(result, lenient_output(STALE, name, feeds), 1e-5, 1e-6)


def test_fix_reports_an_unreadable_model_as_json(armviz, tmp_path):
    status, out, _ = armviz("fix", tmp_path / "none.onnx", "-o", tmp_path / "out.onnx", "--json")
    assert (status, json.loads(out)["valid"], json.loads(out)["output"]) == (2, False, None)


def test_a_cut_runs_in_the_runtime(armviz, tmp_path):
    path, part = CASES / "mirror_pad_before_conv.tflite", tmp_path / "part.tflite"
    assert armviz("cut", path, "-o", part, "--from", "act", "--to", "mirrored")[0] == 0
    x = floats(1, 4, 4, 2)
    mirrored = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)], "reflect")
    np.testing.assert_array_equal(
        litert_outputs(part.read_bytes(), {"act": x})["mirrored"], mirrored
    )


def test_a_reproducer_comes_with_its_data(armviz, tmp_path):
    path, bug = CASES / "mirror_pad_before_conv.tflite", tmp_path / "bug.tflite"
    assert armviz("cut", path, "-o", bug, "--fault", "--target", "armnn")[0] == 0
    assert "Reflect padding" in armviz("check", bug, "--target", "armnn")[1]
    assert armviz("run", bug, "-i", tmp_path / "bug.npz")[0] == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give --from or --to"),
        (["--to", "act", "--fault"], "Give --from or --to"),
        (["--to", "acr"], "Did you mean 'act'"),
        (["--fault"], "The model has no fault"),
        (["--diverging", "float16"], "No layer diverges"),
    ],
)
def test_wrong_cuts(armviz, tmp_path, options, message):
    path = CASES / "mirror_pad_before_conv.tflite"
    status, _, error = armviz("cut", path, "-o", tmp_path / "part.tflite", *options)
    assert (status, list(tmp_path.iterdir())) == (2, [])
    assert message in error


def test_a_layer_in_a_loop_goes_by_its_name_or_path(armviz, tmp_path):
    doubling().save(model := tmp_path / "loop.armviz")
    values, part = tmp_path / "values.npy", tmp_path / "part.onnx"
    assert armviz("run", model, "--layer", "doubled", "--round", 2, "-o", values)[0] == 0
    assert np.load(values).tolist() == [8, 16, 24]
    assert "no round 3" in armviz("run", model, "--layer", "loop/body/x", "--round", 3)[2]
    assert "inside a loop" in armviz("run", model, "--layer", "x", "--round", 1)[2]
    assert armviz("cut", model, "--to", "loop/body/doubled", "-o", part)[0] == 0
    assert [layer.name for layer in av.load(part)] == ["x", "doubled"]
