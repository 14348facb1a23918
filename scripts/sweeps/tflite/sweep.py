"""The cases of the TFLite sweep, and the answers of LiteRT and armviz."""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache

import numpy as np

import armviz as av
from armviz.core.errors import WorkloadBugError
from armviz.formats.tflite.operator import operator
from scripts.sweeps.cases import Answer, Arrays, Case
from scripts.sweeps.tflite.changes import change
from scripts.sweeps.tflite.format_rules import broken_rule, empty_window
from scripts.sweeps.tflite.generator import draw_specimen
from scripts.sweeps.tflite.seeds import SEEDS
from scripts.sweeps.tflite.specimen import Specimen
from scripts.sweeps.tflite.values import value_difference
from tests.support.tflite_models import fetched, litert

NOT_IN_LITERT = {"AveragePool3D", "MaxPool3D", "Convolution2DTransposeBias", "FlexErf"}
"""Custom operators that the reference kernels lack, so that they refuse every use."""


@dataclass(frozen=True)
class ChangedModel(Case):
    specimen: Specimen = field(kw_only=True)
    broken_rule: str | None = None


@cache
def operators() -> list[str]:
    if unseeded := operator.table.keys() - SEEDS.keys() - NOT_IN_LITERT:
        raise LookupError(f"Add a seed to {__package__}.seeds for {', '.join(sorted(unseeded))}.")
    return sorted(SEEDS)


def make_case(rng: np.random.Generator, number: int) -> ChangedModel:
    """Its outputs declare no shapes, so that no refusal is caught by a stale one."""
    name = operators()[number % len(operators())]
    model = draw_specimen(name, rng)
    original = deepcopy(model)
    kind, about = change(model, rng)
    described = name, kind, model.to_bytes(), model.feeds(), about
    is_redrawn = kind in ("all types", "high rank")
    rule = broken_rule(model, model if is_redrawn else original)
    return ChangedModel(*described, specimen=model, broken_rule=rule)


def ask_runtime(case: ChangedModel) -> Answer:
    # The reference kernel of this operator leaves out the last channel of each window.
    is_default = case.operator == "LOCAL_RESPONSE_NORMALIZATION"
    try:
        interpreter = litert(case.model, case.feeds, reference=not is_default)
        outputs = {
            each["name"]: fetched(interpreter, each) for each in interpreter.get_output_details()
        }
    except (RuntimeError, ValueError, MemoryError) as error:
        return Answer(str(error))
    aside = case.broken_rule or empty_window(case.operator, outputs) or _by_version(case)
    return Answer(outputs=outputs, aside=aside)


def _by_version(case: ChangedModel) -> str | None:
    has_offset = any(any(tensor.zero_points) for tensor in case.specimen.outputs)
    is_changed = case.operator == "SCATTER_ND" and has_offset
    return "an offset that LiteRT heeds only from version 2.5" if is_changed else None


def ask_armviz(case: ChangedModel, runtime: Answer) -> Answer:
    """An error in the run counts too: only the data can show an index that is out of range."""
    try:
        graph = av.load(case.model)
        report = graph.validate()
        if bugs := [found for found in report if found.code == "layer-bug"]:
            raise WorkloadBugError(bugs[0].message)
        if report.errors:
            return Answer(report.errors[0].message)
        if any(found.code == "unsupported" for found in report):
            return Answer()
        run = graph.run({name: _as_pairs(array) for name, array in case.feeds.items()})
        return Answer(outputs=dict(run.outputs))
    except WorkloadBugError:
        raise
    except av.ArmvizError as error:
        return Answer(str(error))


def difference(case: ChangedModel, actual: Arrays, expected: Arrays) -> str | None:
    differences = (
        value_difference(case.specimen, name, ours, _as_pairs(theirs))
        for (name, ours), theirs in zip(actual.items(), expected.values(), strict=True)
    )
    return next(filter(None, differences), None)


def _as_pairs(array: np.ndarray) -> np.ndarray:
    """armviz holds a complex number on a last axis of 2."""
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array
