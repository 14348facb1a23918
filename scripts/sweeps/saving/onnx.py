"""Edited models, saved as .onnx, against ONNX Runtime and ONNX's checker.

The cases take the public and exported models in turn. Every other one stops in .armviz first.
A refusal to save counts as a failure.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import onnx

import armviz as av
from scripts.sweeps.cases import Answer, Arrays, Case
from scripts.sweeps.editing import edited
from scripts.sweeps.onnx.oracles import NO_KERNEL, aside_of, run_in_onnxruntime
from scripts.sweeps.saving.cases import Saved, none_fails, written
from tests.support.models import PUBLIC

_EXPORTED = PUBLIC.parent / "exported"
_TOLERANCES = {"float16": 2e-2, "float32": 2e-4, "float64": 1e-9}
"""Relative to an output's largest value."""
_USUAL_SIZES = {"batch": 1, "height": 64, "width": 64}


@cache
def sized_models() -> list[tuple[Path, av.Graph]]:
    """The public and exported models, with each free size set to one that works."""
    index = json.loads((_EXPORTED / "index.json").read_text())
    models = []
    for path in (*sorted(PUBLIC.glob("onnx/*.onnx")), *sorted(_EXPORTED.glob("*.onnx"))):
        graph, known = av.load(path), index.get(path.name, {})
        sizes = known.get("exported_at") or known.get("sizes", [_USUAL_SIZES])[0]
        dims = [size for info in graph.inputs.values() for size in info.dims]
        graph.set_sizes({str(n): sizes.get(str(n), 64) for n in dims if not isinstance(n, int)})
        models.append((path, graph))
    return models


def _can_be_fetched(graph: av.Graph) -> bool:
    """ONNX Runtime's Python API gives only NumPy's own types, and so no BFloat16."""
    network = graph.snapshot()
    return all(network.info(end).dtype.numpy.isbuiltin == 1 for end in network.outputs.values())


def edited_case(name: str, graph: av.Graph, rng: np.random.Generator, *, stops: bool) -> Saved:
    result = edited(graph, rng, _can_be_fetched)
    model, refusal = written(result.graph, ".onnx", stops=stops)
    return Saved(name, result.change, model, result.feeds, result.about, refusal, result.outputs)


def make_case(rng: np.random.Generator, number: int) -> Saved:
    turn, position = divmod(number, len(sized_models()))
    path, graph = sized_models()[position]
    return edited_case(path.stem, graph, rng, stops=turn % 2 == 1)


def ask_runtime(case: Saved) -> Answer:
    if case.refusal:
        return Answer(case.refusal)
    try:
        onnx.checker.check_model(case.model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        return Answer(f"The checker refuses it: {error}")
    answer = run_in_onnxruntime(case.model, case.feeds)
    if answer.refusal and aside_of(case.model, answer.refusal) == NO_KERNEL:
        return Answer(answer.refusal, aside=NO_KERNEL)
    return answer


def ask_armviz(case: Saved, runtime: Answer) -> Answer:
    """A valid file that is beyond ONNX Runtime is caught if the check for that target says so."""
    errors = av.load(case.model).validate("onnxruntime").errors if case.model else []
    return Answer(errors[0].message if errors else None, case.expected)


def difference(case: Case, actual: Arrays, expected: Arrays) -> str | None:
    if [*actual] != [*expected]:
        return f"the outputs are {[*expected]}, not {[*actual]}"
    for name, ours in actual.items():
        theirs = expected[name]
        if (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
            return f"{name} is {ours.dtype} {ours.shape}, not {theirs.dtype} {theirs.shape}"
        largest = np.abs(ours.astype(float)).max(initial=1)
        gap = np.abs(ours.astype(float) - theirs).max(initial=0)
        if not gap <= _TOLERANCES.get(ours.dtype.name, 0) * largest:
            return f"{name} differs by {gap:g}, and reaches {largest:g}"
    return None


def excuse(case: Saved, runtime: Answer, ours: Answer) -> str | None:
    """Rounding errors can grow without bound, as where huge logits meet a Softmax."""
    if runtime.refusal:
        return None
    graph = av.load(case.model)
    if difference(case, case.expected, dict(graph.run(case.feeds).outputs)):
        return None
    return "only layer by layer" if av.compare(graph, "runtime", case.feeds).agrees else None


meets_targets = none_fails
