"""Try each stated limit under a cap on memory and time: python -m scripts.limits [NAME ...]

At its limit a model must load, validate and run. Past it, it must raise an ArmvizError.
"""

import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx.helper import make_node

import armviz as av
from armviz import layers as L
from armviz.core.node import MAX_SLOTS
from armviz.core.shapes import MAX_RANK
from armviz.core.subgraph import MAX_NESTING
from armviz.formats.limits import MAX_FILE_SIZE, MAX_LAYERS
from scripts.caps import Hang, cap_memory, time_cap
from tests.support.onnx_models import graph_of, model_of, value
from tests.support.tflite_models import one_operator

SECONDS_CAP = 60
X = np.ones(1, np.float32)


def run(source: object, x: object = X) -> None:
    graph = av.load(source)
    graph.validate()
    dict(graph.run(dict.fromkeys(graph.inputs, x)).outputs)  # type: ignore[arg-type]


def file_size(size: int) -> None:
    """A small model, followed by a hole that takes no room on the disk."""
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "large.tflite")).open("wb") as file:
            file.write(one_operator("ABS", X)[0])
            file.truncate(size)
        run(path)


def layers(count: int) -> None:
    nodes = [make_node("Relu", [f"t{n}"], [f"t{n + 1}"]) for n in range(count - 1)]
    run(model_of(nodes, {"t0": X}, [f"t{count - 1}"]))


def inputs(count: int) -> None:
    run(model_of([make_node("Concat", ["x"] * count, ["y"], axis=0)], {"x": X}, ["y"]))


def rank(count: int) -> None:
    x = X.reshape([1] * count)
    run(model_of([make_node("Add", ["x", "x"], ["y"])], {"x": x}, ["y"]), x)


def elements(count: int) -> None:
    graph = av.Graph()
    padded = graph.add(L.Pad(pad_list=[(0, count - 1)]), X)
    graph.run()[padded]


def nesting(depth: int) -> None:
    node = make_node("Relu", ["x"], ["y0"])
    for level in range(depth):
        deep = graph_of([node], [], [f"y{level}"])
        flat = graph_of([make_node("Neg", ["x"], ["z"])], [], ["z"])
        node = make_node("If", ["yes"], [f"y{level + 1}"], then_branch=deep, else_branch=flat)
    run(model_of([node], {"x": X}, [f"y{depth}"], {"yes": np.array(True)}))


def rounds(count: int) -> None:
    state = [value("round", np.int64, ()), value("going", bool, ()), value("a", np.float32, (1,))]
    body = graph_of([make_node("Neg", ["a"], ["b"])], state, ["going", "b"])
    loop = make_node("Loop", ["count", "", "x"], ["y"], body=body)
    run(model_of([loop], {"x": X}, ["y"], {"count": np.array(count)}))


TRIALS: list[tuple[Callable[[int], None], int, list[int]]] = [
    (file_size, 3 * 10**9, [MAX_FILE_SIZE, MAX_FILE_SIZE + 1]),  # The cap refuses the first.
    (layers, MAX_LAYERS, [MAX_LAYERS + 1]),
    (inputs, MAX_SLOTS, [MAX_SLOTS + 1]),
    (rank, MAX_RANK, [MAX_RANK + 1]),
    (elements, 5 * 10**8, [5 * 10**8 + 1, 10**18]),
    (nesting, MAX_NESTING, [MAX_NESTING + 1]),
    (rounds, 10_000, [10_001, 2**62]),
]
"""Each trial, the size that must work, and those that must be refused."""


def attempt(trial: Callable[[int], None], size: int, must_work: bool) -> bool:
    outcome, as_stated = "runs", must_work
    try:
        with time_cap(SECONDS_CAP) as spent:
            trial(size)
    except av.ArmvizError as error:
        outcome, as_stated = str(error), not must_work
    except (Exception, Hang) as error:
        outcome, as_stated = repr(error), False
    verdict = "ok" if as_stated else "FAILED"
    print(f"{verdict:6} {trial.__name__} = {size:,} ({spent.seconds:.1f} s): {outcome}", flush=True)
    return as_stated


def main(names: list[str]) -> int:
    cap_memory()
    results = [
        attempt(trial, size, size == most)
        for trial, most, refused in TRIALS
        if not names or trial.__name__ in names
        for size in (most, *refused)
    ]
    return int(not results or not all(results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
