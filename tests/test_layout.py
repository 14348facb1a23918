"""A folder shows at a glance what is in it."""

from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("top", ["armviz", "tests"])
def test_no_folder_has_over_sixteen_modules(top):
    modules = (path for path in (ROOT / top).rglob("*") if path.suffix in (".py", ".js"))
    folder, count = Counter(path.parent for path in modules).most_common(1)[0]
    assert count <= 16, folder
