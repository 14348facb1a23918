import os

import pytest
from playwright.sync_api import expect

from tests.support.lab import CHROMIUM, running_lab
from tests.widgets.browser.gestures import PRELUDE

expect.set_options(timeout=20_000)


@pytest.fixture(scope="package")
def lab():
    if CHROMIUM is None:
        stop = pytest.fail if os.environ.get("ARMVIZ_REQUIRE_BROWSER") else pytest.skip
        stop("There is no chromium on PATH; ARMVIZ_CHROMIUM can name another build")
    with running_lab() as lab:
        yield lab


@pytest.fixture(scope="package")
def page_and_kernel(lab):
    notebook = lab.open()
    notebook.python(PRELUDE)
    return notebook


@pytest.fixture
def notebook(page_and_kernel):
    """One notebook serves all tests, and each must leave no error in the page."""
    page_and_kernel.python("close_explorers()")  # A reload waits only so long for their state.
    page_and_kernel.errors.clear()
    yield page_and_kernel
    page_and_kernel.python("lag = 0")
    assert page_and_kernel.errors == []
    assert page_and_kernel.page.locator(".armviz-notice:visible").all_inner_texts() == []


@pytest.fixture(params=[0, 0.3], ids=["quick kernel", "slow kernel"])
def any_kernel(request, notebook):
    notebook.python(f"lag = {request.param}")
    return notebook
