"""Resize each public model to a batch of 3, and compare it with three single runs.

python -m scripts.batches [SEED]

The exit code is 1 if a resized model is valid and wrong.
"""

import sys
from collections import Counter

import numpy as np

import armviz as av
from armviz.analysis.conditions.choosing import sample_sizes
from armviz.core.samples.patterns import Sample, pattern
from tests.support.models import PUBLIC_NAMES, public_model

# Two inputs of this model have their batch on a later axis.
BATCH_AXES = {"conv_cache": 1, "tra_cache": 3, "inter_cache": 1}
MOST_ERROR = 2e-3
"""Of an output's range: two roundings of a float16, and half a step of an 8-bit type."""


def outcome(graph: av.Graph, seed: int) -> tuple[str, str]:
    graph.set_sizes(sample_sizes(graph.snapshot()))
    inputs = graph.inputs
    axes = {name: BATCH_AXES.get(name, 0) for name in inputs}
    shapes = {name: list(info.shape or ()) for name, info in inputs.items()}
    if any(shapes[name][axis] != 1 for name, axis in axes.items()):
        return "no batch", ""
    for name, axis in axes.items():
        shapes[name][axis] = 3
    resized = av.resize_inputs(graph, shapes)
    if errors := resized.validate().errors:
        return "obstacle", errors[0].message
    singles = [
        {name: pattern(Sample.Random, info, seed + entry) for name, info in inputs.items()}
        for entry in range(3)
    ]
    batch = {name: np.concatenate([x[name] for x in singles], axes[name]) for name in inputs}
    runs, worst = [graph.run(feeds).outputs for feeds in singles], 0.0
    for name, actual in resized.run(batch).outputs.items():
        axis = int(np.argmax(np.not_equal(actual.shape, runs[0][name].shape)))
        expected = np.concatenate([run[name] for run in runs], axis).astype(float)
        scale = np.ptp(expected) or np.abs(expected).max() or 1
        worst = max(worst, np.abs(actual - expected).max() / scale)
    return "equal" if worst <= MOST_ERROR else "wrong", f"{worst:.1g}"


def main() -> int:
    seed, counts = int(sys.argv[1]) if sys.argv[1:] else 1, Counter[str]()
    for name in PUBLIC_NAMES:
        verdict, detail = outcome(av.load(public_model(name)), seed)
        counts[verdict] += 1
        print(f"{verdict:9}{name}  {detail}", flush=True)
    print(dict(counts))
    return int("wrong" in counts)


if __name__ == "__main__":
    sys.exit(main())
