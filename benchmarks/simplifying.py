"""`av.simplify` against onnxslim, and saving an unedited model against `onnx.save`."""

import os
import statistics
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnx

import armviz as av
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from benchmarks.report import heading, least_time, row, scratch
from tests.support.models import PUBLIC


def with_armviz(model):
    return to_bytes(av.simplify(av.load(model)).snapshot(), ".onnx", validate)


def with_onnxslim(model):
    import onnxslim

    return onnxslim.slim(onnx.load_model_from_string(model)).SerializeToString()


def node_count(model):
    return len(onnx.load_model_from_string(model).graph.node)


def models():
    return sorted([*PUBLIC.glob("onnx/*.onnx"), *PUBLIC.parent.glob("exported/*.onnx")])


def in_turns(ours, theirs, repeats):
    """The least time of each, taken in turns so that a busy machine slows both alike."""
    times = [(least_time(ours, 1), least_time(theirs, 1)) for _ in range(repeats)]
    return map(min, zip(*times, strict=True))


def first_save(path, save, load, is_new):
    """Of a model that was just loaded, in elapsed milliseconds, which count waits for the disk."""
    model, target = load(path), scratch("saved.onnx")
    if is_new:
        target.unlink(missing_ok=True)
    start = time.perf_counter()
    save(model, target)
    return (time.perf_counter() - start) * 1e3


def saving_table():
    tools = (av.Graph.save, av.load), (onnx.save, onnx.load)
    heading("Model", "MB", "`g.save`", "`onnx.save`", "Time", "Time over an old file")
    hub, every = os.environ.get("ARMVIZ_HUB_MODELS"), []
    for path in (*models(), *(sorted(Path(hub).glob("*.onnx")) if hub else ())):
        (ours, theirs), (ours_again, theirs_again) = (
            np.min([[first_save(path, *tool, is_new) for tool in tools] for _ in range(5)], 0)
            for is_new in (True, False)
        )
        every.append(ratios := (ours / theirs, ours_again / theirs_again))
        times = f"{ours:.2f} ms", f"{theirs:.2f} ms"
        row(path.name, f"{path.stat().st_size / 1e6:.2f}", *times, *(f"{n:.1f}×" for n in ratios))
    means = map(statistics.geometric_mean, np.transpose(every))
    row("Geometric mean", "", "", "", *(f"{n:.1f}×" for n in means))


def simplifying_table():
    """From bytes to bytes."""
    heading("Model", "Nodes", "After armviz", "After onnxslim", "armviz", "onnxslim", "Ratio")
    ratios, tools = [], (with_armviz, with_onnxslim)
    for path in models():
        model = path.read_bytes()
        counts = map(node_count, [model, *(tool(model) for tool in tools)])
        ours, theirs = in_turns(*(partial(tool, model) for tool in tools), 3)
        ratios.append(theirs / ours)
        row(path.name, *counts, f"{ours:.0f} ms", f"{theirs:.0f} ms", f"{ratios[-1]:.1f}×")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}×")


if __name__ == "__main__":
    simplifying_table()
    saving_table()
