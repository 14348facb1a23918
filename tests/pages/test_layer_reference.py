"""Every layer explains itself, and the reference page says what the layers say."""

import runpy
from pathlib import Path

import pytest

from armviz import layers as L
from armviz.core.errors import NoWorkloadError
from armviz.core.execution.run import Run
from armviz.core.layer.node import Handle
from armviz.core.registry import ALIASES
from tests.support.drafts import BUILT_IN, Draft

ROOT = Path(__file__).parents[2]
WITHOUT_WORKLOAD = {"Merge", "QLstm", "QuantizedLstm", "StandIn", "Switch"}


def test_the_reference_page_is_current():
    script = runpy.run_path(str(ROOT / "scripts" / "layer_reference.py"))
    written = script["PAGE"].read_text(encoding="utf-8")
    assert written == script["page"](), "run python scripts/layer_reference.py"


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_layer_is_public_and_explained(name):
    layer = BUILT_IN[name]
    assert getattr(L, name) is layer
    assert len(layer.explanation().split()) >= 10
    assert [field.name for field in layer.fields().values() if not field.param.doc] == []


@pytest.mark.parametrize("name", [*BUILT_IN, *ALIASES])
def test_the_example_is_valid_and_runs(name):
    graph = Draft.of(getattr(L, name).example()).build()
    assert graph.validate().errors == []
    run = Run(graph.snapshot())
    for index, info in enumerate(graph["layer"].outputs):
        if name in WITHOUT_WORKLOAD:
            with pytest.raises(NoWorkloadError):
                run[Handle("layer", index)]
        else:
            assert run[Handle("layer", index)].dtype == info.dtype.numpy
