"""Changed ONNX models, against ONNX Runtime's CPU provider. docs/formats.md gives the method."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

import armviz as av
from armviz.core.errors import NoWorkloadError, RunError, TooLargeError, WorkloadBugError
from scripts.sweeps.cases import Answer, Arrays, Case
from scripts.sweeps.onnx import oracles, seeds
from scripts.sweeps.onnx.changes import CHANGES, pick
from scripts.sweeps.onnx.drafts import Draft, operator_of

_EXPORT_EVERY = 12


def make_case(rng: Generator, number: int) -> Case:
    is_export = number % _EXPORT_EVERY == _EXPORT_EVERY - 1
    draft = _export(rng) if is_export else _seed(rng, number - number // _EXPORT_EVERY)
    name, original = operator_of(draft.node), draft.serialized()
    while draft.serialized() == original:
        kind = pick(rng, [*CHANGES])
        about = pick(rng, CHANGES[kind])(draft, rng) or ""
    if not is_export and (place := rng.random()) < 0.1:
        (draft.move_into_function if place < 0.05 else draft.move_into_branches)()
        about += " in a function" if place < 0.05 else " in a branch"
    draft.has_free_sizes = rng.random() < 0.1
    return Case(name, kind, draft.serialized(), draft.feeds, about)


def _seed(rng: Generator, turn: int) -> Draft:
    """The operators take turns. Most often only the first input is fed, as in real models."""
    names = [*seeds.by_operator()]
    draft = pick(rng, seeds.sound(names[turn % len(names)])).copy()
    if rng.random() < 0.8:
        draft.fed &= set(draft.node.input[:1])
    return draft


def _export(rng: Generator) -> Draft:
    draft = pick(rng, seeds.exports()).copy()
    nodes = draft.model.graph.node
    draft.position = pick(rng, [n for n, node in enumerate(nodes) if node.op_type != "Constant"])
    return draft


def ask_runtime(case: Case) -> Answer:
    answer = oracles.run_in_onnxruntime(case.model, case.feeds)
    return replace(answer, aside=oracles.aside_of(case.model, answer.refusal))


def ask_armviz(case: Case, runtime: Answer, target: str | None = None) -> Answer:
    """What only the data can show, such as a wild index, is refused by the run."""
    try:
        graph = av.load(case.model)
    except av.FormatError as error:
        return Answer(str(error))
    if errors := graph.validate(target).errors:
        assert all(found.code != av.Code.LAYER_BUG for found in errors), errors
        return Answer(errors[0].message)
    try:
        feeds = {name: case.feeds[name] for name in graph.inputs}
        return Answer(outputs=dict(graph.run(feeds).outputs))
    except (NoWorkloadError, TooLargeError):
        return Answer()
    except WorkloadBugError:
        raise
    except RunError as error:
        return Answer(f"In the run: {error}")


def excuse(case: Case, runtime: Answer, ours: Answer) -> str | None:
    """ONNX's checker knows only part of the specification, so a disagreement gets a second look."""
    if runtime.refusal is not None:
        is_crash = runtime.refusal.startswith("it crashed")
        return oracles.CRASHES if is_crash and oracles.checker_accepts(case.model) else None
    if oracles.breaks_prose(case.model, case.feeds):
        return oracles.AGAINST_PROSE
    if (reference := oracles.reference_outputs(case.model, case.feeds)) is None:
        return None
    if ours.refusal is None:
        is_excused = reference and not difference(case, ours.outputs, reference)
    else:
        is_excused = not reference or difference(case, reference, runtime.outputs)
    return oracles.AGAINST_REFERENCE if is_excused else None


def difference(case: Case, actual: Arrays, expected: Arrays) -> str | None:
    for name, wanted in expected.items():
        given = actual[name]
        if (
            "float8" in given.dtype.name and wanted.dtype == np.uint8
        ):  # ONNX Runtime gives their bytes.
            wanted = wanted.view(given.dtype)
        if (given.dtype, given.shape) != (wanted.dtype, wanted.shape):
            return f"{name} is {given.dtype} {given.shape}, not {wanted.dtype} {wanted.shape}"
        if case.operator.startswith("Random"):
            continue
        ours, theirs = given.astype(float), wanted.astype(float)
        if case.operator.startswith("Cast") and wanted.dtype.kind in "iu":
            ends = _ends(wanted.dtype)
            ours = np.where(np.isin(given, ends) | np.isin(wanted, ends), theirs, ours)
        slack = _tolerance(case, wanted)
        if not (close := np.isclose(ours, theirs, 0, slack, equal_nan=True)).all():
            return f"{name} holds {ours[~close][:3]} in place of {theirs[~close][:3]}"
    return None


def _ends(dtype: np.dtype) -> tuple[int, int]:
    """A cast of a float beyond them is undefined: armviz stops at them, and the runtime wraps."""
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def _tolerance(case: Case, expected: np.ndarray) -> float:
    """A part of the largest value; a step for a quantized one; nothing for other integers."""
    if expected.dtype.kind in "iub":
        return float("Q" in case.operator)
    reals = np.abs(expected.astype(float))
    return (1e-2 if expected.itemsize <= 2 else 1e-4) * reals[np.isfinite(reals)].max(initial=0.01)
