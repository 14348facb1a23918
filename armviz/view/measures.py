"""Numbers that a graph can be coloured by, one for each layer."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from armviz.analysis.comparison import Comparison
from armviz.analysis.costs import costs_of
from armviz.analysis.statistics import Statistics, computed_tensors, first_nan, statistics
from armviz.core.execution import Run
from armviz.core.text import byte_size
from armviz.view.wording import number, percentage, quantity


@dataclass(frozen=True)
class Measured:
    values: dict[str, float]
    word: Callable[[float], str]
    remark: str = ""
    first: str | None = None
    """The layer that the remark points to."""


Measure: TypeAlias = Callable[[Run], Measured]


def _cost(figure: str, word: Callable[[float], str]) -> Measure:
    def measure(run: Run) -> Measured:
        costs = costs_of(run.network)
        values = {name: value for name, c in costs.layers.items() if (value := getattr(c, figure))}
        total = word(getattr(costs, figure))
        return Measured(values, word, f"{total if costs.complete else f'At least {total}'} in all.")

    return measure


def _of_values(run: Run, figure: Callable[[Statistics], float | None]) -> dict[str, float]:
    layers = costs_of(run.network).layers  # the layers that compute, without weights
    values: dict[str, float] = {}
    for handle, tensor in computed_tensors(run):
        if handle.layer in layers and (value := figure(statistics(tensor))) is not None:
            values[handle.layer] = max(value, values.get(handle.layer, 0))
    return values


def _range(run: Run) -> Measured:
    def width(found: Statistics) -> float | None:
        low, high = found.minimum, found.maximum
        return None if low is None or high is None else high - low

    return Measured(_of_values(run, width), number, "The largest real value less the smallest.")


def _saturation(run: Run) -> Measured:
    values = _of_values(run, lambda found: found.saturated)
    remark = "The share of values at an end of their type." if values else "No layer is quantized."
    return Measured(values, percentage, remark)


def _nans(run: Run) -> Measured:
    values = _of_values(run, lambda found: found.nans + found.infinities or None)
    first = first_nan(run)
    remark = "The first NaN is made by" if first else "No layer makes a NaN."
    return Measured(values, quantity, remark, first)


def _error_text(share: float) -> str:
    return percentage(share) if math.isfinite(share) else "differs"


def errors_of(comparison: Comparison) -> Measured:
    values = {
        row.layer: math.inf if row.relative_error is None else row.relative_error
        for row in comparison.rows
        if row.relative_error is not None or row.diverges
    }
    first = comparison.first_divergence
    remark = "The first layer that diverges is" if first else "No layer diverges."
    return Measured(
        values, _error_text, f"The largest error as a share of the range. {remark}", first
    )


MEASURES: dict[str, Measure] = {
    "MACs": _cost("macs", quantity),
    "Parameters": _cost("parameters", quantity),
    "Activation memory": _cost("activation_bytes", byte_size),
    "Range": _range,
    "Saturation": _saturation,
    "NaN and infinity": _nans,
}
