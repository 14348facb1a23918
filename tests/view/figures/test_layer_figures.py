"""A layer's figure shows all of its tensors, and its animation shows what it does."""

from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import armviz as av
from armviz import layers as L
from armviz.examples import chain, playground, ramp
from armviz.view.figures.sheet import Sheet
from tests.view.figures.test_figures import texts


def joined(layer, *arrays):
    graph = av.Graph()
    graph.add(layer, *(graph.input(f"x{n}", x) for n, x in enumerate(arrays)), name="join")
    return graph


def captions(figure):
    return {text.split(":")[0] for text in texts(figure)}


@pytest.mark.parametrize("layer", [L.Lstm, L.Attention, L.DetectionPostProcess])
def test_every_input_and_output_is_drawn(layer):
    figure = av.draw_layer(playground(layer), layer.__name__.lower())
    assert captions(figure) >= {*layer.example().inputs, *(f"output {n}" for n in range(4))}


def test_of_very_many_inputs_the_one_that_is_read_is_drawn():
    figure = av.draw_layer(joined(L.Stack(), *[ramp(1)] * 30), "join", (29, 0))
    assert "input29" in captions(figure)
    assert "Not shown: input23, input24, input25, input26 and 2 more." in texts(figure)


@pytest.mark.parametrize("pads", [[(0, 0), (1, 1), (1, 1), (0, 0)], [(1, 1)] * 4])
def test_a_pads_animation_shows_both_data_and_padding(pads):
    graph = chain(ramp(1, 4, 4, 3), pad=L.Pad(pad_list=pads))
    output = graph.run()["pad"]
    is_data = [output[index] > 0 for index in av.animate(graph, "pad").indices]
    assert np.mean(is_data) == 0.5


@pytest.mark.parametrize(
    ("layer", "shapes"),
    [(L.Stack(), [(6, 6), (6, 6)]), (L.Concat(concat_axis=0), [(40, 40), (1, 40), (40, 40)])],
)
def test_a_joins_animation_reaches_every_input(layer, shapes):
    graph = joined(layer, *(np.full(shape, n, np.float32) for n, shape in enumerate(shapes)))
    output = graph.run()["join"]
    assert {output[index] for index in av.animate(graph, "join").indices} == {*range(len(shapes))}


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (L.Transpose(dim_mappings=(2, 0, 1)), (40, 40, 40)),
        (L.DepthToSpace(block_size=2, data_layout="NHWC"), (1, 40, 40, 8)),
    ],
)
def test_every_frame_lights_the_cell_that_is_copied(layer, shape, monkeypatch):
    shown, show = [], Sheet.show
    monkeypatch.setattr(Sheet, "show", lambda sheet, t: (shown.append(t), show(sheet, t)))
    animation = av.animate(chain(ramp(*shape), move=layer), "move")
    assert all(traced.highlights["input"].lit.sum() == 1 for traced in shown)
    assert all(traced.highlights["output"].cursor for traced in shown)
    assert Image.open(BytesIO(animation.gif)).n_frames == len(shown) == len(animation.indices)
