"""Random valid ONNX models of one operator, ported. The results are ONNX Runtime's."""

from contextlib import suppress

import numpy as np

import armviz as av
from scripts.sweeps import onnx as changed
from scripts.sweeps.cases import Arrays, Case
from scripts.sweeps.isolation import DiedError, Isolated, RaisedError
from scripts.sweeps.onnx import oracles, seeds
from scripts.sweeps.porting.judging import (
    PortedCase,
    ask_armviz,
    ask_runtime,
    difference,
    meets_targets,
    ported_case,
)

__all__ = ["ask_armviz", "ask_runtime", "difference", "make_case", "meets_targets"]

_in_onnxruntime = Isolated(oracles.run_in_onnxruntime)


def make_case(rng: np.random.Generator, number: int) -> PortedCase:
    """Draws until ONNX Runtime runs the model and armviz agrees. The `onnx` sweep has the rest."""
    while True:
        case = _drawn(rng)
        with suppress(DiedError, RaisedError):
            if (expected := _in_onnxruntime(case.model, case.feeds).outputs) and (
                graph := _accepted(case, expected)
            ):
                return ported_case(case, graph, expected)


def _drawn(rng: np.random.Generator) -> Case:
    """A conformance case as it is, or with a change."""
    if rng.random() < 0.5:
        return changed.make_case(rng, int(rng.integers(10**6)))
    name = str(rng.choice(sorted(seeds.by_operator())))
    if not (drafts := seeds.sound(name)):
        return _drawn(rng)
    draft = drafts[rng.integers(len(drafts))]
    return Case(name, "none", draft.serialized(), draft.feeds)


def _accepted(case: Case, expected: Arrays) -> av.Graph | None:
    try:
        graph = av.load(case.model, {name: x.shape for name, x in case.feeds.items()})
        own = dict(graph.run(case.feeds).outputs)
    except av.ArmvizError:
        return None
    return graph if graph.validate().ok and not changed.difference(case, own, expected) else None
