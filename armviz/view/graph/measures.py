"""Numbers that a graph can be coloured by, one for each layer."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import NamedTuple, TypeAlias

import numpy as np

from armviz.analysis.compare.results import Comparison, Deviation, Row, decibels
from armviz.analysis.conditions.looking import settings_text
from armviz.analysis.costs import costs_of, uncounted
from armviz.analysis.non_finite import first_with
from armviz.analysis.replaying import Replay
from armviz.analysis.statistics import Statistics, statistics
from armviz.core.dims.dim import Dim
from armviz.core.execution.run import Run
from armviz.core.inference.diagnostics import omissions
from armviz.core.ir.network import Network
from armviz.core.text import byte_size, counted, shorten
from armviz.view.wording import number, percentage, quantity

_NOTE_WIDTH = 240


@dataclass(frozen=True, eq=False)
class Measured:
    values: dict[str, float]
    word: Callable[[float], str]
    remark: str = ""
    first: str | None = None
    """The layer that the remark points to."""
    caveats: Sequence[str] = ()
    """Which layers were left out, and why."""
    others: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """More columns for the table, by their headings."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """The layers to mark in the table, each with the reason."""

    def at(self, guessed: Mapping[str, int]) -> "Measured":
        """With the sizes that were guessed for it, if any."""
        caveat = f"Measured at {settings_text(guessed)}, since those sizes are free."
        return replace(self, caveats=[caveat, *self.caveats]) if guessed else self


Measure: TypeAlias = Callable[[Run], Measured]


def _cost(figure: str, word: Callable[[float], str]) -> Measure:
    def measure(run: Run) -> Measured:
        costs = costs_of(run.network)
        figures = {name: getattr(cost, figure) for name, cost in costs.layers.items()}
        if any(isinstance(value, Dim) for value in figures.values()):
            return Measured({}, word, "It depends on named sizes, which must be set first.")
        values = {name: value for name, value in figures.items() if value}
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


def _noise_text(share: float) -> str:
    return decibels(-20 * math.log10(share) if share else math.inf)


class _Error(NamedTuple):
    deviation: Callable[[Row], Deviation | None]
    figure: Callable[[Deviation], float]
    word: Callable[[float], str]


_OWN, _ACCUMULATED, _RELATIVE = map(attrgetter, ("own", "accumulated", "relative_error"))
ERRORS = {
    "Own error": _Error(_OWN, _RELATIVE, _error_text),
    "Accumulated error": _Error(_ACCUMULATED, _RELATIVE, _error_text),
    # As noise over signal, so that the worst layer has the strongest colour.
    "Own SNR": _Error(_OWN, lambda error: 10 ** (-error.snr / 20), _noise_text),
}
"""The measures that a comparison gives."""


def _worst_by_layer(comparison: Comparison, error: _Error) -> dict[str, float]:
    values: dict[str, float] = {}
    for row in comparison.rows:
        if (found := error.deviation(row)) or row.diverges:
            value = error.figure(found) if found else math.inf
            values[row.layer] = max(value, values.get(row.layer, 0))
    return values


def errors_of(comparison: Comparison, name: str, network: Network) -> Measured:
    """One of `ERRORS`, with the others beside it. `network` is the first graph."""
    values = {each: _worst_by_layer(comparison, error) for each, error in ERRORS.items()}
    others = {
        each: {layer: error.word(value) for layer, value in values[each].items()}
        for each, error in ERRORS.items()
        if each != name
    }
    first = next(iter(comparison.diverging), None)
    remark = f"{comparison.headline}."
    if first is not None and first in network:
        remark = "The first layer that diverges is"
    faults = {row.layer: row.note for row in reversed(comparison.rows) if row.diverges}
    alone = {"this": comparison.removed, "the other": comparison.added}
    caveats = [
        *filter(None, [first and shorten(faults[first], _NOTE_WIDTH)]),
        *comparison.output_lines,
        *comparison.caveats,
        *(f"{counted(len(v), 'layer')} only in {k} graph." for k, v in alone.items() if v),
    ]
    link = first if first in network else None
    return Measured(values[name], ERRORS[name].word, remark, link, caveats, others, faults)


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
