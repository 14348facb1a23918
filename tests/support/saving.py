"""Graphs that are hard to save, and what must be equal after saving."""

import ml_dtypes
import numpy as np

import armviz as av
from armviz import layers as L
from armviz.core.layer.node import FileClaim, Node, Origin

HOSTILE = '"""\n\'\\ import os; <b>$x$ \x1b[2J [red] \u202e名\ud800'


def founding():
    """What the version-1 fixture holds."""
    g = av.Graph()
    x = g.input("x", np.uint8([[[[10], [12]]]]), av.TensorInfo((1, 1, 2, 1), "QAsymmU8", 0.5, 10))
    pad = g.add(L.Pad(pad_list=[(0, 0), (0, 0), (1, 0), (0, 0)], pad_value=14), x, name="pad")
    twice = g.add(L.Stack(axis=0), pad, pad, name="stack")
    g.declare(twice, av.TensorInfo((2, 1, 1, 3, 1), "QAsymmU8", 0.25, 0))
    g.output(twice, "y")
    g.output(g.add(L.Fill(value=-np.inf), np.int32([2]), name="fill"))
    return g


def every_type():
    g = av.Graph()
    values = np.random.default_rng(0).uniform(0, 100, 200)
    for dtype in av.DataType:
        for shape in [(), (0, 3), (2, 3), (10, 20)]:
            held = values % 2 if dtype.bits < 8 else values
            array = held[: int(np.prod(shape))].reshape(shape).astype(dtype.numpy)
            g.output(g.constant(f"{dtype}{shape}", array, av.TensorInfo(shape, dtype)))
    g.constant("odd", np.float32([np.nan, -np.inf, -0.0, 1e-45, 0.1, 7.038531e-26]))
    g.constant("wide", np.uint64([2**64 - 1]))
    g.constant("same", np.full((9, 9), -0.0, np.float16))
    g.constant("halves", np.full((9, 9), 0.5, ml_dtypes.bfloat16))
    scales = av.TensorInfo((100,), "QSymmS8", np.linspace(0.1, 1, 100), 0, 0)
    g.constant("per axis", np.arange(100), scales)
    return g


def inputs():
    g = av.Graph()
    g.input("open", av.TensorInfo((None, 3)))
    g.input("unranked", av.TensorInfo(None, "QAsymmS8", 0.5, -3))
    g.add(L.Input(shape=(2, 2), sample="Random", seed=7, size_names=["n", "m"]), name="random")
    g.add(L.Input(shape=(-4,), dtype="QAsymmU8", scale=[1, np.inf]), name="absurd")
    g.input("picture", np.arange(12, dtype=np.uint8).reshape(2, 2, 3))
    g.edit("picture", shape=(1, 3, 4, 4), dtype="Float32", sample="Picture", pixel_range="-1..1")
    return g


def broken():
    g = av.Graph(shape_inference_method="ValidateOnly", allow_expanded_dims=True)
    x = g.input(HOSTILE, np.ones((2, 3), np.float32))
    first = g.add(L.Pad(pad_list=[(0, -1)], pad_value=np.inf), name="class")
    second = g.add(L.Stack(axis=9), first, None, x, x, name="g", outputs=av.TensorInfo((7, None)))
    g.connect(second, first)
    g.disconnect(second, 3)
    g.add(L.Constant(), name="1 empty")
    g.add(L.Pad(pad_list=[]), x, pad_list=np.int32([[1, 1], [0, 0]]), name="G")
    g.output(second, HOSTILE)
    return g


def from_a_file():
    """One declared shape that is right, and one that is wrong."""
    g = av.Graph()
    x = g.input("x", np.ones(2, np.float32))
    with g.editing() as network:
        for index, (name, size) in enumerate({"right": 4, "wrong": 9}.items()):
            declared, origin = (av.TensorInfo((size,)),), Origin("PAD", index, 0, (name,))
            layer = L.Pad(pad_list=[(1, 1)])
            network.add(Node(name, layer, {"input": x}, declared, FileClaim(), origin=origin))
    g.validate()
    return g


GRAPHS = [av.Graph, founding, every_type, inputs, broken, from_a_file]


def assert_equivalent(copy, graph):
    """Equal descriptors, connections, infos, faults and values."""
    assert (copy.options, list(copy.outputs.items())) == (
        graph.options,
        list(graph.outputs.items()),
    )
    assert {layer.name for layer in copy} == {layer.name for layer in graph}
    assert {d.message for d in copy.validate()} == {d.message for d in graph.validate()}
    runs = copy.run(), graph.run()
    for layer in graph:
        twin = copy[layer.name]
        assert (twin.descriptor, twin.inputs) == (layer.descriptor, layer.inputs)
        assert twin.outputs == layer.outputs
        assert _outcome(runs[0], layer.name) == _outcome(runs[1], layer.name), layer.name


def _outcome(run, name):
    try:
        return run[name].dtype, run[name].shape, run[name].tobytes()
    except av.ArmvizError as error:
        return type(error)
