"""The first layer that makes a NaN or an infinity."""

from collections.abc import Callable

import numpy as np

from armviz.analysis.replaying import Replay
from armviz.core.errors import RunError
from armviz.core.execution.run import Run
from armviz.core.inference.diagnostics import omissions
from armviz.core.tensors.dtypes import ALL_FLOATS, Array


def first_nan(run: Run) -> str | None:
    """The first layer that has a NaN in an output, and so has none in an input."""
    return _first_or_proof(run, np.isnan, "a NaN")


def first_infinity(run: Run) -> str | None:
    """The first layer that has an infinity in an output, and so has none in an input."""
    return _first_or_proof(run, np.isinf, "an infinity")


def first_with(values: Replay, test: Callable[[Array], Array]) -> str | None:
    """The first layer, of those that have values, with a float that passes the test."""
    for name, tensors in values:
        if any(info.dtype in ALL_FLOATS and test(array).any() for info, array in tensors):
            return name
    return None


def _first_or_proof(run: Run, test: Callable[[Array], Array], what: str) -> str | None:
    """Raises rather than give None if some layer has no values to look at."""
    values = Replay(run)
    if (first := first_with(values, test)) is None and values.reasons:
        raise RunError(f"There is no telling if a layer makes {what}.", *omissions(values.reasons))
    return first
