"""The benchmarks and scripts run outside CI, so this at least keeps their imports true."""

from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
TOOLS = [
    f"{path.parent.name}.{path.stem}"
    for folder in ("benchmarks", "scripts")
    for path in sorted((ROOT / folder).glob("*.py"))
    if path.stem not in ("cpuref", "make_hub_models")  # They run in Arm NN's and PyTorch's Python.
]


@pytest.mark.parametrize("name", TOOLS)
def test_a_tool_imports_and_says_what_it_is_for(name):
    assert import_module(name).__doc__
