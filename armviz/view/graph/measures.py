"""Numbers that a graph can be coloured by, one for each layer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from armviz.analysis.compare.results import Comparison
from armviz.analysis.costs import costs_of, uncounted
from armviz.analysis.replaying import Replay
from armviz.analysis.statistics import Statistics, first_with, statistics
from armviz.core.execution.run import Run
from armviz.core.inference.diagnostics import omissions
from armviz.core.text import byte_size, counted
from armviz.view.wording import number, percentage, quantity


@dataclass(frozen=True, eq=False)
class Measured:
    values: dict[str, float]
    word: Callable[[float], str]
    remark: str = ""
    first: str | None = None
    """The layer that the remark points to."""
    caveats: Sequence[str] = ()
    """Which layers were left out, and why."""


Measure: TypeAlias = Callable[[Run], Measured]


def _cost(figure: str, word: Callable[[float], str]) -> Measure:
    def measure(run: Run) -> Measured:
        costs = costs_of(run.network)
        values = {name: value for name, c in costs.layers.items() if (value := getattr(c, figure))}
        total, missing = getattr(costs, figure), uncounted(run.network, costs, figure)
        remark = f"{word(total)} in all."
        if missing:
            remark = f"At least {remark}" if total else "The total is not known."
        return Measured(values, word, remark, caveats=omissions(missing, "counted"))

    return measure


def _of_values(replay: Replay, figure: Callable[[Statistics], float | None]) -> dict[str, float]:
    layers = costs_of(replay.network).layers  # the layers that compute, without weights
    values: dict[str, float] = {}
    for name, tensors in replay:
        figures = (figure(statistics(tensor)) for tensor in tensors if name in layers)
        if found := [value for value in figures if value is not None]:
            values[name] = max(found)
    return values


def _range(run: Run) -> Measured:
    def width(found: Statistics) -> float | None:
        low, high = found.minimum, found.maximum
        return None if low is None or high is None else high - low

    values = _of_values(replay := Replay(run), width)
    remark = "The largest real value less the smallest."
    return Measured(values, number, remark, caveats=omissions(replay.reasons, "measured"))


def _saturation(run: Run) -> Measured:
    values = _of_values(replay := Replay(run), lambda found: found.saturated)
    facts = [fact for site in run.network.sites.values() for fact in site.facts]
    if not any(fact.info.is_quantized or not fact.typed for fact in facts):
        return Measured({}, percentage, "No layer is quantized.")
    remark = "The share of values at an end of their type."
    if not values and not replay.reasons:
        remark = "Only weights are quantized."
    return Measured(values, percentage, remark, caveats=omissions(replay.reasons, "measured"))


def _nans(run: Run) -> Measured:
    values = _of_values(replay := Replay(run), lambda found: found.nans + found.infinities or None)
    remark = "No verdict on NaNs." if replay.reasons else "No layer makes a NaN."
    if first := first_with(replay, np.isnan):
        remark = "The first NaN is made by"
    elif first := first_with(replay, np.isinf):
        remark += " The first infinity is made by"
    return Measured(values, quantity, remark, first, omissions(replay.reasons))


def _error_text(share: float) -> str:
    return percentage(share) if math.isfinite(share) else "differs"


def errors_of(comparison: Comparison) -> Measured:
    values: dict[str, float] = {}
    for row in comparison.rows:
        if row.relative_error is not None or row.diverges:
            error = math.inf if row.relative_error is None else row.relative_error
            values[row.layer] = max(error, values.get(row.layer, 0))
    first = next(iter(comparison.diverging), None)
    verdict = "The first layer that diverges is" if first else f"{comparison.headline}."
    alone = {"this": comparison.removed, "the other": comparison.added}
    caveats = [f"{counted(len(v), 'layer')} only in {k} graph." for k, v in alone.items() if v]
    remark = f"The largest error as a share of the range. {verdict}"
    return Measured(values, _error_text, remark, first, [*comparison.caveats, *caveats])


COSTS: dict[str, Measure] = {
    "MACs": _cost("macs", quantity),
    "Parameters": _cost("parameters", quantity),
    "Activation memory": _cost("activation_bytes", byte_size),
}
MEASURES: dict[str, Measure] = {
    **COSTS,
    "Range": _range,
    "Saturation": _saturation,
    "NaN and infinity": _nans,
}
