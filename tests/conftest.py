"""How the tests are run. One that needs a runtime is skipped where that has no wheel."""

import gc
import os
import sys

import numpy as np
import pytest
from xdist.scheduler import LoadFileScheduling

import armviz as av
from armviz import layers as L

BROWSER = "tests/widgets/browser/"

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


class SkipWithoutRuntime:
    """The last of the import finders, so it is asked only for what is not installed."""

    @staticmethod
    def find_spec(name, path=None, target=None):
        if name in ("ai_edge_litert", "onnxruntime"):
            pytest.skip(f"{name} is not installed", allow_module_level=True)


if not os.environ.get("ARMVIZ_REQUIRE_RUNTIMES"):
    sys.meta_path.append(SkipWithoutRuntime)


def pytest_addoption(parser):
    parser.addoption("--exhaustive", action="store_true", help="try every case, not a seeded few")


def pytest_collection_modifyitems(items):
    """The browser tests take longest, so they start first."""
    items.sort(key=lambda item: not item.nodeid.startswith(BROWSER))


def pytest_collection_finish():
    gc.freeze()  # Or every full collection would walk all the modules and test cases again.


class OneBrowser(LoadFileScheduling):
    """A worker takes a whole file, or all the browser tests: each lab is slow to start."""

    def _split_scope(self, nodeid):
        return BROWSER if nodeid.startswith(BROWSER) else super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return OneBrowser(config, log)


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
