"""The Save and Rewrite menus, with real clicks. A saved model is run in its runtime."""

import zipfile

import numpy as np
import onnx
import pytest
from playwright.sync_api import expect

from tests.support.models import CASES
from tests.support.onnx_models import onnxruntime_outputs
from tests.support.tflite_models import litert_outputs

RUNTIMES = {
    "TFLite model": litert_outputs,
    "ONNX model": lambda data, feeds: onnxruntime_outputs(onnx.load_model_from_string(data), feeds),
}


@pytest.mark.parametrize("entry", RUNTIMES)
def test_a_repaired_graph_is_downloaded_and_runs(notebook, entry):
    notebook.python("from armviz import layers as L")
    graph = "examples.chain(av.TensorInfo((1, 6)), rows=L.Reshape(target_shape=(2, 4)))"
    notebook.show(f"av.explore({graph})")
    page = notebook.page
    page.locator(".armviz-fix", has_text="[2, 3]").click()
    expect(page.locator(".armviz-status")).to_have_text("No problems")
    page.locator(".armviz-toolbar").get_by_role("button", name="Save").click()
    with page.expect_download() as download:
        page.get_by_role("button", name=entry).click()
    feeds = {"x": np.float32([[1, 2, 3, 4, 5, 6]])}
    (rows,) = RUNTIMES[entry](download.value.path().read_bytes(), feeds).values()
    assert rows.tolist() == [[1, 2, 3], [4, 5, 6]]


def test_simplify_and_save_a_reproducer(notebook):
    page, path = notebook.page, CASES / "pool_window_larger_than_input.tflite"
    notebook.show(f"g = av.load({str(path)!r}); g.constant('spare', [1.0]); av.explore(g)")
    expect(page.get_by_role("tab", name="Changes")).to_be_hidden()
    page.get_by_role("button", name="Rewrite").click()
    page.get_by_role("button", name="Simplify").click()
    expect(page.locator(".armviz-changes")).to_contain_text("remove-unused × 1")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save a reproducer").click()
    names = zipfile.ZipFile(download.value.path()).namelist()
    assert names == ["reproducer.tflite", "reproducer.npz"]
