"""Try each stated limit under a cap on memory and time: python -m scripts.limits [NAME ...]

At its limit a model must load, validate and run, and then be explored and drawn, all on a stack of
1 MB, as Windows gives. Past it, it must raise an ArmvizError.
"""

import io
import math
import random
import resource
import sys
import tempfile
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from onnx.helper import make_node

import armviz as av
from armviz import layers as L
from armviz.core.execution.subgraph import MAX_NESTING
from armviz.core.layer.node import MAX_SLOTS
from armviz.core.tensors.shapes import MAX_RANK
from armviz.formats.limits import MAX_FILE_SIZE, MAX_LAYERS
from armviz.view.graph.scene import MAX_CONNECTIONS
from scripts.caps import Hang, cap_memory, time_cap
from tests.support.onnx_models import graph_of, model_of, value
from tests.support.tflite_models import one_operator

SECONDS_CAP, STACK_CAP = 60, 2**20
X = np.ones(1, np.float32)


def run(source: object, x: object = X) -> av.Graph:
    graph = av.load(source)
    graph.validate()
    dict(graph.run(dict.fromkeys(graph.inputs, x)).outputs)  # type: ignore[arg-type]
    return graph


def explore(graph: av.Graph) -> None:
    explorer = av.explore(graph)
    explorer.wait()
    notice = explorer.children[0].notice  # Where the explorer shows what went wrong.
    explorer.close()
    if notice:
        raise (RuntimeError if "a bug" in notice["text"] else av.ArmvizError)(notice["text"])


def draw(graph: av.Graph) -> None:
    av.draw(graph).savefig(io.BytesIO(), format="png")


def file_size(size: int) -> av.Graph:
    """A small model, followed by a hole that takes no room on the disk."""
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "large.tflite")).open("wb") as file:
            file.write(one_operator("ABS", X)[0])
            file.truncate(size)
        return run(path)


def layers(count: int) -> av.Graph:
    nodes = [make_node("Relu", [f"t{n}"], [f"t{n + 1}"]) for n in range(count - 1)]
    return run(model_of(nodes, {"t0": X}, [f"t{count - 1}"]))


def built(count: int, sources: Callable[[int], Iterable[int]]) -> av.Graph:
    """A graph that no file's limit guards. `sources` numbers the layers that each one reads."""
    graph = av.Graph()
    outputs, layer = [graph.input("x", X)], L.ElementwiseVariadic()
    for number in range(1, count):
        outputs.append(graph.add(layer, *(outputs[each] for each in sources(number))))
    return graph


def fan(count: int) -> av.Graph:
    return built(count, lambda _: [0])


def skips(count: int) -> av.Graph:
    """A chain in which each layer also reads one far back."""
    return built(count, lambda number: [number - 1, number // 2])


def dense(count: int) -> av.Graph:
    """Each layer reads all before it."""
    return built(count, range)


def tangle(count: int) -> av.Graph:
    """Two wide rows, joined at random."""
    chance, half = random.Random(0), count // 2
    return built(count, lambda n: [0] if n < half else chance.sample(range(1, half), 3))


def inputs(count: int) -> av.Graph:
    return run(model_of([make_node("Concat", ["x"] * count, ["y"], axis=0)], {"x": X}, ["y"]))


def rank(count: int) -> av.Graph:
    x = X.reshape([1] * count)
    return run(model_of([make_node("Add", ["x", "x"], ["y"])], {"x": x}, ["y"]), x)


def elements(count: int) -> av.Graph:
    graph = av.Graph()
    padded = graph.add(L.Pad(pad_list=[(0, count - 1)]), X)
    graph.run()[padded]
    return graph


def nesting(depth: int) -> av.Graph:
    node = make_node("Relu", ["x"], ["y0"])
    for level in range(depth):
        deep = graph_of([node], [], [f"y{level}"])
        flat = graph_of([make_node("Neg", ["x"], ["z"])], [], ["z"])
        node = make_node("If", ["yes"], [f"y{level + 1}"], then_branch=deep, else_branch=flat)
    return run(model_of([node], {"x": X}, [f"y{depth}"], {"yes": np.array(True)}))


def rounds(count: int) -> av.Graph:
    state = [value("round", np.int64, ()), value("going", bool, ()), value("a", np.float32, (1,))]
    body = graph_of([make_node("Neg", ["a"], ["b"])], state, ["going", "b"])
    loop = make_node("Loop", ["count", "", "x"], ["y"], body=body)
    return run(model_of([loop], {"x": X}, ["y"], {"count": np.array(count)}))


DENSEST = math.isqrt(2 * MAX_CONNECTIONS)
TRIALS: list[tuple[Callable[[int], av.Graph], int, list[int]]] = [
    (file_size, 3 * 10**9, [MAX_FILE_SIZE, MAX_FILE_SIZE + 1]),  # The cap refuses the first.
    (layers, MAX_LAYERS, [MAX_LAYERS + 1]),
    (fan, MAX_LAYERS, [MAX_LAYERS + 1]),
    (skips, MAX_LAYERS, []),
    (tangle, MAX_LAYERS, []),
    (dense, DENSEST, [DENSEST + 1]),
    (inputs, MAX_SLOTS, [MAX_SLOTS + 1]),
    (rank, MAX_RANK, [MAX_RANK + 1]),
    (elements, 5 * 10**8, [5 * 10**8 + 1, 10**18]),
    (nesting, MAX_NESTING, [MAX_NESTING + 1]),
    (rounds, 10_000, [10_001, 2**62]),
]
"""Each trial, the size that must work, and those that must be refused."""


def attempt(trial: Callable[[int], av.Graph], size: int, must_work: bool) -> bool:
    outcome, as_stated, times = "runs", must_work, []
    subject: Any = size
    try:
        for step in (trial, explore, draw):
            with time_cap(SECONDS_CAP) as spent:
                times.append(spent)
                subject = step(subject) or subject
    except av.ArmvizError as error:
        outcome, as_stated = str(error), not must_work
    except (Exception, Hang) as error:
        outcome, as_stated = repr(error), False
    verdict, seconds = (
        "ok" if as_stated else "FAILED",
        " + ".join(f"{t.seconds:.1f}" for t in times),
    )
    print(f"{verdict:6} {trial.__name__} = {size:,} ({seconds} s): {outcome}", flush=True)
    return as_stated


def main(names: list[str]) -> int:
    cap_memory()
    resource.setrlimit(resource.RLIMIT_STACK, (STACK_CAP, STACK_CAP))
    threading.stack_size(STACK_CAP)
    results = [
        attempt(trial, size, size == most)
        for trial, most, refused in TRIALS
        if not names or trial.__name__ in names
        for size in (most, *refused)
    ]
    return int(not results or not all(results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
