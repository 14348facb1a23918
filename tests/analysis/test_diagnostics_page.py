import re
from pathlib import Path

import armviz as av

PAGE = Path(__file__).parents[2] / "docs" / "diagnostics.md"


def test_the_page_lists_every_code_once():
    listed = re.findall(r"^\| `([a-z-]+)` \|.*\|.*\|$", PAGE.read_text(encoding="utf-8"), re.M)
    assert sorted(listed) == sorted(av.Code)
