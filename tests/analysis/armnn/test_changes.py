"""Checking only what an edit reaches finds the same changes as checking the whole graph twice."""

import random
from collections import Counter

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.analysis.armnn import armnn_diagnostics
from armviz.analysis.armnn.changes import armnn_changes
from armviz.core.ir.edits import Connect, Prune, Remove, ReplaceUses, SetOutput
from armviz.core.ir.trial import Trial
from armviz.core.layer.node import Handle


def entangled(dialect):
    """Layers of one shape, whose findings rest on their producers, readers and outputs."""
    graph, ones = av.Graph(dialect=dialect), np.ones((1, 4, 4, 1), np.float32)
    x, other = (graph.input(name, av.TensorInfo(ones.shape)) for name in ("x", "other"))
    mirror = L.Pad(pad_list=[(0, 0), (1, 1), (1, 1), (0, 0)], padding_mode="Reflect")
    shared = graph.constant("shared", ones)
    for _ in range(2):
        x = graph.add(L.Convolution2d(data_layout="NHWC"), graph.add(mirror, x), ones[:, 1:, 1:])
        x = graph.add(L.Addition(), graph.add(L.Addition(), x, shared), other)
        views = L.Splitter(view_origins=[(0, 0, 0, 0)] * 2, view_sizes=[ones.shape] * 2)
        _, x = graph.add(views, x)
    graph.output(x)
    return graph.snapshot()


def random_edit(network, generator):
    names = [node.name for node in network]
    at = generator.randrange(1, len(names))
    name, earlier = names[at], Handle(generator.choice(names[:at]))
    edits = [Remove((name,)), Prune((name,)), ReplaceUses(Handle(name), earlier)]
    edits += [SetOutput(output, earlier) for output in (*network.outputs, "more")]
    edits += [Connect(name, slot, earlier) for slot in network[name].inputs]
    return generator.choice(edits)


def difference(before, after):
    counts = Counter(after)
    counts.subtract(before)
    return {found: count for found, count in counts.items() if count}


@pytest.mark.parametrize("dialect", ["ArmNN", "TFLite", "ONNX"])
def test_random_edits(dialect):
    generator, rules = random.Random(0), set()
    for _ in range(40):
        network = entangled(dialect)
        for _ in range(4):
            edit, edited = random_edit(network, generator), network.clone()
            edit.apply(trial := Trial(network))
            edit.apply(edited)
            if network.outputs and not edited.outputs:
                break  # No fix for Arm NN takes the last output away.
            expected = difference(armnn_diagnostics(network), armnn_diagnostics(edited))
            assert difference(*armnn_changes(network, trial)) == expected, edit
            rules.update(found.rule for found in expected)
            network = edited
    assert len(rules) > 1
