"""Spectra, warps and noise, against the runtimes."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armviz as av
from tests.support.onnx_models import assert_matches_onnxruntime, const, one_node
from tests.support.oracles import uniform_source
from tests.support.tflite_models import Model, litert_outputs, options

reals = uniform_source(0)


@pytest.mark.parametrize(("parts", "onesided"), [(1, 1), (1, 0), (2, 0)])
@pytest.mark.parametrize("window", [None, reals(8)])
def test_stft(parts, onesided, window):
    operands = reals(2, 21, parts), const(np.int64(3)), window, const(np.int64(8))
    assert_matches_onnxruntime("STFT", *operands, onesided=onesided)


@pytest.mark.parametrize("align_corners", [0, 1])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
@pytest.mark.parametrize("sizes", [(4, 5), (3, 2, 4)])
def test_grid_sample(sizes, mode, padding_mode, align_corners):
    sizes = sizes[-2:] if mode == "cubic" else sizes  # ONNX Runtime has no tricubic.
    x, grid = reals(2, 3, *sizes), 2 * reals(2, *[4] * len(sizes), len(sizes))
    attributes = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
    assert_matches_onnxruntime("GridSample", x, grid, **attributes)


def test_noise_has_the_stated_distribution_and_repeats():
    model, feeds = one_node("RandomNormalLike", reals(100, 100), mean=3.0, scale=0.5)
    first, second = (av.load(model).run(feeds).outputs["y0"] for _ in range(2))
    assert (first.mean(), first.std()) == pytest.approx((3, 0.5), abs=0.02)
    np.testing.assert_array_equal(first, second)


def spectrum_model(middle, last):
    model, free = Model(), av.TensorInfo(None)
    x, length = model.input("x", av.TensorInfo((3, 1, 6))), np.int32([1, 8])
    spectrum, moved = (model.tensor(n, free, type=schema.TensorType.COMPLEX64) for n in "ab")
    model.operator("RFFT2D", [x, model.constant("length", length)], [spectrum])
    name, setting = middle
    if isinstance(setting, np.ndarray):
        model.operator(name, [spectrum, model.constant("setting", setting)], [moved])
    else:
        model.operator(name, [spectrum], [moved], setting)
    model.operator(last, [moved], [model.output("y", free)])
    return model.to_bytes()


@pytest.mark.parametrize(
    ("middle", "last"),
    [
        (("RESHAPE", np.int32([-1, 5])), "COMPLEX_ABS"),
        (("SQUEEZE", options("Squeeze", squeeze_dims=[-2])), "CAST"),
        (("EXPAND_DIMS", np.int32([-1])), "IMAG"),
        (("TRANSPOSE", np.int32([2, 0, 1])), "REAL"),
    ],
)
def test_a_tflite_spectrum(middle, last):
    data, feeds = spectrum_model(middle, last), {"x": reals(3, 1, 6)}
    graph, expected = av.load(data), litert_outputs(data, feeds)["y"]
    assert graph["y"].outputs[0].shape == expected.shape
    np.testing.assert_allclose(graph.run(feeds).outputs["y"], expected, atol=1e-5)
    assert av.compare(graph, "runtime", feeds).first_divergence is None


def test_a_complex_output_under_a_second_name_is_saved_as_pairs(tmp_path):
    model, feeds = Model(), {"x": reals(1, 4)}
    x, lengths = model.input("x", av.TensorInfo((1, 4))), model.constant("n", np.int32([1, 4]))
    model.graph.outputs = [model.tensor("y", av.TensorInfo(None), type=schema.TensorType.COMPLEX64)]
    model.operator("RFFT2D", [x, lengths], model.graph.outputs)
    graph = av.load(model.to_bytes())
    graph.output("y", "again")
    graph.save(path := tmp_path / "twice.tflite")
    pairs, spectrum = litert_outputs(path.read_bytes(), feeds)["again"], np.fft.rfft(feeds["x"])
    np.testing.assert_allclose(pairs[..., 0] + 1j * pairs[..., 1], spectrum, atol=1e-6)


def test_other_operators_on_complex_numbers_are_stand_ins():
    graph = av.load(spectrum_model(("NEG", None), "REAL"))
    assert [d.layer for d in graph.validate().warnings] == ["b"]
