import tracemalloc

import numpy as np
import pytest

import armviz as av
from armviz import layers as L


def test_floats_by_hand():
    found = av.statistics(av.Tensor.of(np.float32([0, 0, 1, 3, np.nan, np.inf, -np.inf, 6])))
    assert (found.minimum, found.maximum, found.mean) == (0, 6, pytest.approx(2))
    assert found.std == pytest.approx(5.2**0.5)
    assert (found.zeros, found.nans, found.infinities, found.saturated) == (0.25, 1, 2, None)
    assert str(found) == "0 to 6, mean 2, std 2.28, 25% zeros, 1 NaN, 2 infinities"


def test_every_element_counts_in_bounded_memory():
    values = np.random.default_rng(0).normal(1000, 3, (1500, 2000)).astype(np.float32).T
    values[-1, -1] = 5000
    tracemalloc.start()
    found = av.statistics(av.Tensor(av.TensorInfo(values.shape), values))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 2
    assert found.maximum == 5000
    assert found.mean == pytest.approx(values.mean(dtype=float))
    assert found.std == pytest.approx(values.std(dtype=float))
    assert list(found.histogram) == np.histogram(values, found.edges)[0].tolist()


def test_real_zero_at_the_end_of_the_range_is_not_saturation():
    info = av.TensorInfo((4,), "QAsymmS8", 0.5, -128)
    found = av.statistics(av.Tensor(info, np.int8([-128, -128, 0, 127])))
    assert (found.maximum, found.zeros, found.saturated) == (127.5, 0.5, 0.25)


def test_each_bin_spans_as_many_quantized_steps():
    info = av.TensorInfo((240,), "QAsymmU8", 0.1, 7)
    assert set(av.statistics(av.Tensor(info, np.arange(240, dtype=np.uint8))).histogram) == {5}


def test_per_axis_scales():
    info = av.TensorInfo((2, 3), "QSymmS8", [1, 10], 0, 0)
    found = av.statistics(av.Tensor(info, np.int8([[1, 2, 3], [-1, 2, 3]])))
    assert (found.minimum, found.maximum) == (-10, 30)


@pytest.mark.parametrize("values", [[], [np.nan]])
def test_no_finite_value(values):
    found = av.statistics(av.Tensor.of(np.float32(values)))
    assert (found.minimum, found.std, found.histogram, found.edges) == (None, None, (), ())


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("Float32", 7),
        ("Float64", [-1.7e308, 1.7e308]),
        ("Float64", [1.7e308]),
        ("Float64", [0, 5e-324]),
        ("BFloat16", [1, 2]),
        ("Boolean", [True, False]),
        ("Signed64", [-(2**63), 2**62]),
        ("Signed64", [2**62, 2**62 + 1024]),
    ],
)
def test_extreme_tensors(dtype, values):
    array = np.array(values, av.DataType(dtype).numpy)
    found = av.statistics(av.Tensor(av.TensorInfo(array.shape, dtype), array))
    assert (found.minimum, found.maximum) == (np.min(values), np.max(values))
    assert sum(found.histogram) == array.size
    assert len(found.edges) == len(found.histogram) + 1
    assert np.isfinite(found.std)


def test_the_first_nan_and_infinity_are_found_past_a_fault():
    graph = av.Graph()
    x = graph.input("x", np.float32([0, 1]))
    graph.add(L.Floor(), graph.add(L.Pad(pad_list=[]), x, name="broken"))
    with pytest.raises(av.ArmvizError, match=r"2 layers not checked\. broken has no value"):
        av.first_nan(graph.run())
    log = graph.add(L.ElementwiseUnary(operation="Log"), x, name="log")
    graph.add(L.Floor(), graph.add(L.Subtraction(), log, log, name="difference"))
    assert (av.first_infinity(graph.run()), av.first_nan(graph.run())) == ("log", "difference")
