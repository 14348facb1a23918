"""The three verdicts on a model, from the real Arm NN and from armviz."""

from collections.abc import Mapping

import numpy as np

import armviz as av
from scripts.sweeps.armnn.runtime import run_in_armnn
from scripts.sweeps.cases import Answer, Arrays, Case
from scripts.sweeps.tally import TARGET, Tally

REFUSED, WRONG, RIGHT = "refused", "wrong", "right"


def real_verdict(
    case: Case, suffix: str, expected: Arrays, tolerances: Mapping[str, float]
) -> Answer:
    """`expected` are the outputs of the format's own runtime."""
    answer = run_in_armnn(case.model, suffix, case.feeds, expected)
    if answer.refusal is not None:
        return Answer(answer.refusal, kind=REFUSED)
    for name, wanted in expected.items():
        if why := _mismatch(answer.outputs[name], wanted, tolerances[name]):
            return Answer(f"{name} {why}", kind=WRONG)
    return Answer(kind=RIGHT)


def _mismatch(actual: np.ndarray, wanted: np.ndarray, tolerance: float) -> str | None:
    if actual.shape != (wanted.shape or (1,)):  # Arm NN has no rank 0.
        return f"is {actual.shape}, not {wanted.shape}"
    actual, wanted = actual.astype(float).ravel(), wanted.astype(float).ravel()
    is_close = np.isclose(actual, wanted, rtol=0, atol=tolerance, equal_nan=True)
    if is_close.all():
        return None
    return f"has {actual[~is_close][:3]} for {wanted[~is_close][:3]}"


def magnitude(values: np.ndarray) -> float:
    """The largest finite value, and at least 1."""
    return float(np.abs(values[np.isfinite(values)].astype(float)).max(initial=1))


def predicted(graph: av.Graph) -> Answer:
    errors = graph.validate(target="armnn").errors
    refusals = [error for error in errors if error.code is not av.Code.ARMNN_MISCOMPUTES]
    if not errors:
        return Answer(kind=RIGHT)
    first = (refusals or errors)[0]
    return Answer(f"[{first.rule}] {first}", kind=REFUSED if refusals else WRONG)


def ask_armviz(case: Case, runtime: Answer) -> Answer:
    return predicted(av.load(case.model))


def meets_targets(tally: Tally) -> bool:
    return tally.agreement >= TARGET
