"""Each notebook runs top to bottom, and each exercise takes its solution and no wrong answer."""

import os
import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

CHECKOUT = Path(__file__).parents[2]
NOTEBOOKS = sorted(CHECKOUT.glob("notebooks/*.ipynb"))
SOLUTION = re.compile(r"<details>.*```python\n(.*?)^(\w+)\.check\((.*?)\)\n```", re.S | re.M)

each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def trial(edits, name, answer):
    """Code that tries a wrong answer, then the solution. An unedited graph is a wrong answer."""
    wrong = re.sub(r"\d+", lambda size: str(int(size[0]) + 1), answer, count=1)
    wrong = wrong.replace("error", "2x3")
    return (
        f"assert not {name}.check({wrong})\n{edits}"
        f"verdict = {name}.check({answer})\nassert verdict, verdict"
    )


@each_notebook
def test_runs_and_its_exercises_tell_right_from_wrong(path, tmp_path):
    notebook, cells, trials = nbformat.read(path, 4), [], 0
    for cell in notebook.cells:
        cells.append(cell)
        if found := SOLUTION.search(cell.source):
            cells.append(nbformat.v4.new_code_cell(trial(*found.groups())))
            trials += 1
    asked = sum(len(re.findall(r"= exercises\.", cell.source)) for cell in notebook.cells)
    assert trials == asked
    assert trials in (2, 3)

    notebook.cells = cells
    environment = {**os.environ, "PYTHONPATH": str(CHECKOUT), "IPYTHONDIR": str(tmp_path)}
    NotebookClient(notebook, timeout=120).execute(cwd=tmp_path, env=environment)
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]


@each_notebook
def test_is_published_with_pictures_and_without_widgets(path):
    notebook = nbformat.read(path, 4)
    for cell in notebook.cells:
        if cell.cell_type == "code" and re.search(r"\.(explore|draw\w*|animate)\(", cell.source):
            kinds = {kind for output in cell.outputs for kind in output.get("data", ())}
            assert kinds & {"image/png", "image/gif"}, "run scripts/publish_notebooks.py"
    assert "jupyter.widget" not in path.read_text(encoding="utf-8")


def test_the_course_is_whole_and_small():
    assert len(NOTEBOOKS) == 11
    assert sum(path.stat().st_size for path in NOTEBOOKS) < 3_000_000
    text = "".join(path.read_text(encoding="utf-8") for path in NOTEBOOKS)
    assert set(re.findall(r"\]\((\S+?\.ipynb)\)", text)) == {path.name for path in NOTEBOOKS[1:]}
