"""Graphs of extreme shapes are laid out and drawn."""

import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import armviz as av
from armviz import layers as L
from armviz.analysis.explain import axes
from armviz.view.graph import scene
from armviz.view.graph.layout import lay_out

ON_A_SMALL_STACK = """
import threading
from armviz.view.graph.layout import lay_out

def chain():
    layout = lay_out([40] * 8000, [(n, n + 1) for n in range(7999)])
    print(len(set(layout.x)), len(set(layout.y)))

threading.stack_size(2**19)
threading.Thread(target=chain).start()
"""


def picture_of(graph):
    av.draw(graph).savefig(buffer := io.BytesIO(), format="png")
    return np.asarray(Image.open(buffer).convert("RGB"))


def test_a_long_chain_is_laid_out_on_a_small_stack():
    result = subprocess.run(
        [sys.executable, "-c", ON_A_SMALL_STACK], capture_output=True, text=True, check=True
    )
    assert result.stdout.split() == ["1", "8000"]


def test_crossed_links_are_untangled():
    # Two rows, joined as a zigzag whose numbering hides that it is one.
    upper, lower = [2, 0, 3, 1], [6, 4, 7, 5]
    links = [*zip(upper, lower, strict=True), *zip(upper[1:], lower, strict=False)]
    x = lay_out([40] * 8, links).x
    assert all((x[a] - x[c]) * (x[b] - x[d]) >= 0 for a, b in links for c, d in links)


def test_a_side_branch_stands_just_above_its_consumer():
    layout = lay_out([40] * 8, [(0, 1), (1, 2), (2, 3), (3, 4), (4, 7), (5, 6), (6, 7)])
    assert layout.y[5:7] == layout.y[3:5]


def test_dense_skip_connections_are_drawn_from_few_points():
    graph = av.Graph()
    outputs = [graph.input("x", av.TensorInfo((1,)))]
    for _ in range(300):
        outputs.append(graph.add(L.ElementwiseVariadic(), *outputs))
    (drawn,) = av.draw(graph).axes
    paths = [path for shapes in drawn.collections for path in shapes.get_paths()]
    paths += [patch.get_path() for patch in drawn.patches]
    # Agg needs memory for every pixel of the path that it draws.
    assert max(np.abs(np.diff(path.vertices, axis=0)).sum() for path in paths) < 2e6


@pytest.mark.parametrize("is_chain", [True, False], ids=["chain", "fan"])
def test_an_overview_is_wide_enough_to_see_and_marks_a_fault(is_chain):
    graph = av.Graph()
    first = last = graph.input("x", av.TensorInfo((2,)))
    for _ in range(2500):
        last = graph.add(L.Floor(), last if is_chain else first)
    graph.add(L.Reshape(target_shape=[3]), last)
    picture = picture_of(graph)
    assert min(picture.shape[:2]) >= 240
    assert (picture == (0xD3, 0x2F, 0x2F)).all(axis=-1).sum() > 20


def test_a_graph_past_the_limits_is_refused(monkeypatch):
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((2,)))
    graph.add(L.Concat(concat_axis=0), x, x, x)
    monkeypatch.setattr(scene, "MAX_CONNECTIONS", 2)
    with pytest.raises(av.ArmvizError, match="has 3 connections, and at most 2 can be drawn"):
        av.draw(graph)
    monkeypatch.setattr(scene, "MAX_LAYERS", 1)
    with pytest.raises(av.ArmvizError, match="has 2 layers, and at most 1 can be drawn"):
        av.draw(graph)


def test_axes_are_named_with_one_look_at_a_layer_of_many_inputs(monkeypatch):
    graph, looks, alike = av.Graph(), [], axes._tensors_alike
    x = graph.input("x", av.TensorInfo((2,)))
    graph.add(L.Concat(concat_axis=0), *[x] * 500, name="concat")
    monkeypatch.setattr(
        axes, "_tensors_alike", lambda s, r: looks.append(s.node.name) or alike(s, r)
    )
    assert axes.axis_labels(graph.snapshot(), x) == ["0"]
    assert looks.count("concat") == 1
