from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import armviz as av
from armviz import examples, layers as L
from armviz.examples import chain, ramp
from armviz.view.figures import still_picture
from armviz.view.figures.style import rendered


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def place_of(figure, wanted):
    return next(text.get_position() for text in figure.axes[0].texts if text.get_text() == wanted)


def test_a_tensors_numbers_lie_in_rows_and_columns_under_their_names():
    figure = av.draw_tensor([[11, 12, 13], [21, 22, 23]], ["time", "feature"])
    assert {"time", "feature", "Signed32 2×3"} <= set(texts(figure))
    (x, y), right, below = (place_of(figure, text) for text in ("11", "12", "21"))
    assert (right[0] > x, right[1], below[0], below[1] > y) == (True, y, x, True)


def test_a_quantized_tensor_shows_real_or_stored_values():
    tensor = av.Tensor.of(np.uint8([107, 90]), av.TensorInfo(None, "QAsymmU8", 0.5, 100))
    assert {"3.5", "-5", "real values"} <= set(texts(av.draw_tensor(tensor)))
    assert {"107", "90", "stored values"} <= set(texts(av.draw_tensor(tensor, stored=True)))


def test_a_figure_says_which_channels_it_leaves_out():
    assert "C = 0–31 (size 40)" in texts(av.draw_tensor(np.ones((1, 8, 8, 40)), "NHWC"))
    graph = chain(ramp(1, 8, 8, 40), pool=pooling())
    assert texts(av.draw_layer(graph, "pool", (0, 1, 1, -1))).count("C = 39 (size 40)") == 2


@pytest.mark.parametrize(
    "array", [3.5, np.zeros((0, 3)), [np.nan, np.inf], np.ones((2,) * 7, bool), np.ones(100_000)]
)
def test_any_array_renders(array):
    assert Image.open(BytesIO(rendered(av.draw_tensor(array), "png"))).width < 2000


def pooling():
    return L.Pooling2d(pool_height=2, pool_width=2, stride_y=2, stride_x=2, data_layout="NHWC")


def test_a_traced_element_shows_its_weights_arithmetic_and_sample_point():
    resize = L.Resize(
        target_height=1,
        target_width=4,
        method="Bilinear",
        half_pixel_centers=True,
        data_layout="NHWC",
    )
    graph = chain(np.float32([40, 80]).reshape(1, 1, 2, 1), resize=resize)
    figure = av.draw_layer(graph, "resize", (0, 0, 1, 0))
    assert {"×0.75", "×0.25"} <= set(texts(figure))
    assert any("0.75·40 + 0.25·80 = 50" in text for text in texts(figure))
    (point,) = figure.axes[0].lines
    left, right = place_of(figure, "40")[0], place_of(figure, "80")[0]
    assert point.get_xdata()[0] == pytest.approx(0.75 * left + 0.25 * right)


def test_padding_and_faults_are_named():
    graph = chain(ramp(2, 2), pad=L.Pad(pad_list=[(1, 0), (0, 0)]))
    assert "Dashed: padding." in texts(av.draw_layer(graph, "pad"))
    graph.edit("pad", pad_list=[(1, 0)])
    assert any(text.startswith("✖ pad:") for text in texts(av.draw_layer(graph, "pad", (0, 0))))


def test_a_name_is_not_read_as_mathematics():
    graph = chain(ramp(2), **{r"$\nonsense$": L.Floor()})
    figure = av.draw_layer(graph, r"$\nonsense$", (0,))
    assert rendered(figure, "svg")
    assert r"$\nonsense$" in texts(figure)


def test_an_animation_has_a_frame_for_each_stop(tmp_path):
    animation = av.animate(chain(ramp(1, 4, 6, 1), pool=pooling()), "pool")
    assert animation.indices == [(0, row, column, 0) for row in (0, 1) for column in (0, 1, 2)]
    animation.save(tmp_path / "pool.gif")
    with Image.open(tmp_path / "pool.gif") as gif:
        assert gif.n_frames == 6


def test_a_still_picture_has_the_graph_beside_the_layer():
    graph = examples.tour()
    graph.edit("resize", target_height=9)
    alone, both = (Image.open(BytesIO(still_picture(graph.run(), n))) for n in (None, "stack"))
    assert both.width > alone.width + 400


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda g: av.draw_layer(g, "pool", (0, 2, 0, 0)), "1×2×2×1, so axis 1 runs from 0 to 1"),
        (lambda g: av.draw_layer(g, "pool", 3), "an index needs 4 numbers"),
        (lambda g: av.draw_layer(g, "poll"), "Did you mean"),
        (lambda g: av.draw_tensor(ramp(2, 2), "NHWC"), "a name for each axis"),
        (lambda g: av.draw_tensor(ramp(2, 2), 2), "a name for each axis"),
        (lambda g: av.animate(g, "pool", seconds=0), "seconds"),
        (lambda g: av.animate(g, "pool").save("pool.png"), r"\.gif"),
    ],
)
def test_a_mistake_is_named(call, words):
    with pytest.raises(av.ArmvizError, match=words):
        call(chain(ramp(1, 4, 4, 1), pool=pooling()))
