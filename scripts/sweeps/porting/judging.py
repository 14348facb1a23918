"""Porting a model, and holding Arm NN's results to those of the original."""

from dataclasses import dataclass, field

import numpy as np

import armviz as av
from armviz.core.ir.state import has_state
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from scripts.sweeps.armnn.runtime import run_in_armnn
from scripts.sweeps.armnn.verdicts import magnitude
from scripts.sweeps.cases import Answer, Arrays, Case, Outcome
from scripts.sweeps.tally import Tally

TOLERANCES = {"float32": 1e-4, "float16": 4e-3}
"""Relative to an output's largest value, or to 1. A quantized output may be off by one step."""


@dataclass(frozen=True)
class PortedCase(Case):
    expected: Arrays = field(default_factory=dict)
    steps: dict[str, float] = field(default_factory=dict)
    obstacle: str | None = None


def feeds_for(ported: av.Graph, feeds: Arrays) -> Arrays:
    """In the ported inputs' types and shapes. State starts from its first value."""
    network = ported.snapshot()
    given = {name: network[name].data.array for name in ported.inputs.keys() - feeds.keys()}
    return given | {
        name: np.asarray(feeds[name]).astype(info.dtype.numpy).reshape(info.shape)
        for name, info in ported.inputs.items()
        if name in feeds
    }


def is_quantized(graph: av.Graph) -> bool:
    return any(
        info.is_quantized for site in graph.snapshot().sites.values() for info in site.outputs
    )


def ported_case(case: Case, graph: av.Graph, expected: Arrays) -> PortedCase:
    """A model that the check refuses counts as caught, and so does an overflow that it warns of.

    Saving must take any other.
    """
    ported, network = av.port(graph, "armnn"), graph.snapshot()
    report = ported.validate("armnn")
    overflows = any(y.dtype == np.float16 and np.isinf(y).any() for y in expected.values())
    warned = [x for x in report.warnings if overflows and x.rule == "cpuref/float16-overflow"]
    if named := [*report.errors, *warned]:
        return PortedCase(case.operator, case.change, b"", {}, case.about, obstacle=str(named[0]))
    model = to_bytes(ported.snapshot(), ".armnn", validate)
    plain = [name for name, end in graph.outputs.items() if not network.info(end).is_quantized]
    if has_state(network):
        for variable, array in graph.run(case.feeds).state.items():
            expected = {**expected, f"{variable}_next": array}
    steps = {
        name: float(ported.snapshot().info(end).is_quantized and name not in plain)
        for name, end in ported.outputs.items()
    }
    feeds = feeds_for(ported, case.feeds)
    return PortedCase(case.operator, case.change, model, feeds, case.about, expected, steps)


def ask_runtime(case: PortedCase) -> Answer:
    if case.obstacle:
        return Answer(case.obstacle)
    return run_in_armnn(case.model, ".armnn", case.feeds, case.expected)


def ask_armviz(case: PortedCase, runtime: Answer) -> Answer:
    return Answer(case.obstacle, case.expected)


def difference(case: PortedCase, expected: Arrays, actual: Arrays) -> str | None:
    for name, wanted in expected.items():
        shape = wanted.shape if 1 <= wanted.ndim <= 5 else (wanted.size,)
        if (given := actual[name]).shape != shape:
            return f"{name} is {given.shape}, not {shape}"
        allowed = case.steps[name] or TOLERANCES.get(wanted.dtype.name, 0) * magnitude(wanted)
        wanted, given = wanted.astype(float).ravel(), given.astype(float).ravel()
        if (is_off := ~np.isclose(given, wanted, rtol=0, atol=allowed, equal_nan=True)).any():
            return f"{name} has {given[is_off][:3]} for {wanted[is_off][:3]}"
    return None


def meets_targets(tally: Tally) -> bool:
    return not any(tally.outcomes[outcome] for outcome in Outcome if outcome.is_failure)
