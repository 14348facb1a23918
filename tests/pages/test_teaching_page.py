import re
from pathlib import Path


def test_the_examples_run(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.S)), {})
    assert {path.suffix for path in tmp_path.iterdir()} == {".png", ".svg", ".gif"}
    assert f"# {capsys.readouterr().out.strip()}\n" in page
