import re
from pathlib import Path

import armviz as av

PAGE = Path(__file__).parents[2] / "docs" / "diagnostics.md"


def test_the_page_lists_every_code_once():
    listed = re.findall(r"^\| `([a-z-]+)` \|.*\|.*\|$", PAGE.read_text(encoding="utf-8"), re.M)
    assert sorted(listed) == sorted(av.Code)


def test_the_debugging_page_prints_what_it_says(capsys, monkeypatch):
    monkeypatch.chdir(PAGE.parents[1])
    page = PAGE.with_name("debugging.md").read_text(encoding="utf-8")
    code = "".join(re.findall(r"```python\n(.*?)```", page, re.S))
    exec(code, {})
    printed = capsys.readouterr().out.splitlines()
    assert set(re.findall(r"# (.*)", code)) <= set(printed)
