"""A test that needs a runtime is skipped on a platform that has no wheel for it."""

import os
import sys

import numpy as np
import pytest

import armviz as av
from armviz import layers as L


class SkipWithoutRuntime:
    """The last of the import finders, so it is asked only for what is not installed."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in ("ai_edge_litert", "onnxruntime"):
            pytest.skip(f"{name} is not installed", allow_module_level=True)


if not os.environ.get("ARMVIZ_REQUIRE_RUNTIMES"):
    sys.meta_path.append(SkipWithoutRuntime)


@pytest.fixture
def tour():
    """Pad, Resize, Fill and Stack, with no fault."""
    graph = av.Graph()
    x = graph.input("image", np.arange(48, dtype=np.float32).reshape(1, 4, 4, 3))
    pad = L.Pad(pad_list=[(0, 0), (2, 2), (2, 2), (0, 0)], padding_mode="Reflect")
    resize = L.Resize(target_height=8, target_width=8, method="Bilinear", data_layout="NHWC")
    resized = graph.add(resize, graph.add(pad, x, name="pad"), name="resize")
    grey = graph.add(L.Fill(value=0.5), graph.constant("dims", np.int32([1, 8, 8, 3])), name="grey")
    graph.output(graph.add(L.Stack(axis=1), resized, grey, name="stack"))
    return graph
