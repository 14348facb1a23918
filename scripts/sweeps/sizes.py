"""Whether a model's conditions hold at just the sizes at which ONNX Runtime runs it.

The models are those in the folder `$ARMVIZ_EXPORTS`, or else in `tests/exported`. Its `index.json`
names each input's sizes, and gives settings of them that work.
"""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

import armviz as av
from scripts.sweeps.cases import Answer, Arrays, Case
from scripts.sweeps.tally import TARGET, Tally

FOLDER = Path(os.environ.get("ARMVIZ_EXPORTS") or Path(__file__).parents[2] / "tests/exported")
_NEAREST_EDGES, _FURTHEST_EDGE = 80, 600

Sizes = dict[str, int]


def make_case(rng: np.random.Generator, number: int) -> Case:
    files = sorted(_index())
    file = files[number % len(files)]
    entry = _index()[file]
    working = entry.get("sizes") or [entry["exported_at"]]
    sizes = dict(working[rng.integers(len(working))])
    change = (_scaled, _one_changed, _all_changed, _at_an_edge)[rng.integers(4)]
    sizes = change(rng, file, sizes)
    feeds = {
        value.name: np.ones(
            [sizes.get(size, size) for size in entry["inputs"][value.name]],
            onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type),
        )
        for value in _model(file).graph.input
    }
    kind = change.__name__.strip("_")
    return Case(file, kind, _model(file).SerializeToString(), feeds, json.dumps(sizes))


def _scaled(rng: np.random.Generator, file: str, sizes: Sizes) -> Sizes:
    """This keeps sums and multiples, so it mostly works."""
    factor = int(rng.integers(1, 4))
    return {name: size * factor for name, size in sizes.items()}


def _one_changed(rng: np.random.Generator, file: str, sizes: Sizes) -> Sizes:
    name = str(rng.choice(sorted(sizes)))
    return sizes | {name: int(rng.integers(1, 2 * sizes[name] + 4))}


def _all_changed(rng: np.random.Generator, file: str, sizes: Sizes) -> Sizes:
    return {name: int(rng.integers(1, rng.choice([4, size + 8]))) for name, size in sizes.items()}


def _at_an_edge(rng: np.random.Generator, file: str, sizes: Sizes) -> Sizes:
    """One size on either side of a place where the conditions' verdict changes, or else at 1."""
    edges = []
    for name in sizes:
        reach = min(max(4 * sizes[name], _NEAREST_EDGES), _FURTHEST_EDGE)
        line = [sizes | {name: size} for size in range(1, reach)]
        verdicts = [_broken(file, each) is None for each in line]
        for at in np.flatnonzero(np.diff(verdicts)):
            edges += line[at : at + 2]
    edges = edges or [sizes | {name: 1} for name in sizes]
    return edges[rng.integers(len(edges))]


def ask_runtime(case: Case) -> Answer:
    session = _session(case.operator)
    try:
        results = session.run(None, dict(case.feeds))
    except Exception as error:  # Its errors have no common base.
        return Answer(str(error))
    outputs = zip(session.get_outputs(), results, strict=True)
    return Answer(outputs={output.name: np.array(result.shape) for output, result in outputs})


def ask_armviz(case: Case, runtime: Answer) -> Answer:
    """As its outputs, what their formulas come to."""
    sizes = json.loads(case.about)
    if broken := _broken(case.operator, sizes):
        return Answer(broken)
    network = _graph(case.operator).snapshot()
    shapes = {
        name: [n.evaluate(sizes) if isinstance(n, av.Dim) else n for n in dims]
        for name, handle in network.outputs.items()
        if (dims := network.info(handle).dims) is not None
    }
    return Answer(outputs={k: np.array(shape) for k, shape in shapes.items() if None not in shape})


def difference(case: Case, actual: Arrays, expected: Arrays) -> str | None:
    wrong = (name for name in actual if not np.array_equal(actual[name], expected[name]))
    return next((f"{name} is {actual[name]}, not {expected[name]}" for name in wrong), None)


def meets_targets(tally: Tally) -> bool:
    return tally.agreement >= TARGET


def _broken(file: str, sizes: Sizes) -> str | None:
    errors, conditions = _findings(file)
    reasons = [*errors, *(each for each in conditions if not each.holds(sizes))]
    return str(reasons[0]) if reasons else None


@cache
def _graph(file: str) -> av.Graph:
    return av.load(_model(file))


@cache
def _findings(file: str) -> tuple[list[Any], list[Any]]:
    return [*_graph(file).validate().errors], _graph(file).conditions()


@cache
def _index() -> dict[str, Any]:
    return dict(json.loads((FOLDER / "index.json").read_text()))


@cache
def _model(file: str) -> onnx.ModelProto:
    """With the index's names for its inputs' sizes, and no note of any other size."""
    model = onnx.load(FOLDER / file)
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    for value in model.graph.input:
        sizes = _index()[file]["inputs"][value.name]
        for dim, size in zip(value.type.tensor_type.shape.dim, sizes, strict=True):
            if isinstance(size, str):
                dim.dim_param = size
    return model


@cache
def _session(file: str) -> onnxruntime.InferenceSession:
    """Unoptimized, since a fused operator may take other sizes than the model's own."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(_model(file).SerializeToString(), options)
