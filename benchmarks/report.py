"""What the benchmarks share: generated models, timing and the printing of tables."""

import subprocess
import sys
import tempfile
import time
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from onnx import helper

import armviz as av
from armviz import layers as L
from tests.support import onnx_models
from tests.support.models import PUBLIC

TOOLS = PUBLIC.parent / "tools"
_SCRATCH = tempfile.TemporaryDirectory()


@cache
def _generated():
    subprocess.run([sys.executable, TOOLS / "make_deep_models.py", _SCRATCH.name], check=True)
    return Path(_SCRATCH.name)


def deep_model(nodes):
    """A residual ONNX chain of 100, 1,000 or 10,000 nodes."""
    return _generated() / f"res{nodes}.onnx"


def deep_transformer(layers):
    """Narrow blocks of attention over `batch×seq`, with each Reshape's target made from a Shape."""
    g = av.Graph(dialect="ONNX")
    x, weights = g.input("x", av.TensorInfo("batch x seq x 16")), np.eye(16, dtype=np.float32)

    def reshaped(tensor, like, *trailing):
        leading = g.add(L.Shape(end=2), like)
        target = g.add(L.Concat(concat_axis=0), leading, np.int32(trailing))
        return g.add(L.Reshape(target_shape=[-1]), tensor, target_shape=target)

    def swapped(tensor):
        return g.add(L.Transpose(dim_mappings=[0, 2, 1, 3]), tensor)

    block = 0
    while len(g) < layers:
        projections = (g.add(L.BatchMatMul(), x, weights) for _ in range(3))
        query, key, value = (swapped(reshaped(each, each, 2, 8)) for each in projections)
        scores = g.add(L.BatchMatMul(transpose_y=True), query, key)
        shares = g.add(L.Softmax(axis=-1), scores, name=f"b{block}_softmax")
        mixed = reshaped(swapped(g.add(L.BatchMatMul(), shares, value)), x, 16)
        x, block = g.add(L.Addition(), x, g.add(L.BatchMatMul(), mixed, weights)), block + 1
    g.output(x)
    g.save(path := scratch(f"transformer{layers}.armviz"))
    return path


def external_model(width, layers=128):
    """A chain of square matrix products, with its weights in a file beside it."""
    weights, path = np.eye(width, dtype=np.float32), scratch(f"external{width}.onnx")
    names = [f"x{n}" for n in range(layers + 1)]
    nodes = [helper.make_node("MatMul", [x, f"{x}_w"], [y]) for x, y in pairwise(names)]
    model = onnx_models.model_of(nodes, {"x0": weights[:1]}, names[-1:])
    with (data := path.with_suffix(".data")).open("wb") as file:
        for node in nodes:
            tensor = model.graph.initializer.add(name=node.input[1], dims=weights.shape)
            tensor.data_type, tensor.data_location = tensor.FLOAT, tensor.EXTERNAL
            tensor.external_data.add(key="location", value=data.name)
            tensor.external_data.add(key="offset", value=str(file.tell()))
            file.write(weights)
    path.write_bytes(model.SerializeToString())
    return path


def scratch(name):
    """A path that is removed at exit."""
    return Path(_SCRATCH.name) / name


def least_time(work, repeats):
    """In milliseconds of this thread's CPU time, which other processes do not inflate."""
    times = []
    for _ in range(repeats):
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return min(times) * 1e3


def heading(*columns):
    print(f"\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
