"""The Rewrite menu, with real clicks."""

import zipfile

from playwright.sync_api import expect

from tests.support.models import CASES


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
