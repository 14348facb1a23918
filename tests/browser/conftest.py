import os

import pytest

from tests.support.lab import CHROMIUM, running_lab

PRELUDE = (
    "import numpy as np, armviz as av; from armviz import examples, layers as L; "
    "ramp = lambda *shape: np.arange(1, np.prod(shape) + 1, dtype='f').reshape(shape)"
)


@pytest.fixture(scope="session")
def page_and_kernel():
    if CHROMIUM is None:
        stop = pytest.fail if os.environ.get("ARMVIZ_REQUIRE_BROWSER") else pytest.skip
        stop("There is no chromium on PATH; ARMVIZ_CHROMIUM can name another build")
    with running_lab() as lab:
        notebook = lab.open()
        notebook.python(PRELUDE)
        yield notebook


@pytest.fixture
def notebook(page_and_kernel):
    """One notebook serves all tests, and each must leave no error in the page."""
    page_and_kernel.errors.clear()
    yield page_and_kernel
    assert page_and_kernel.errors == []
    assert page_and_kernel.page.locator(".armviz-notice:visible").all_inner_texts() == []
