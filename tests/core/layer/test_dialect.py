"""Layers follow a dialect's policies, whatever the dialect is called."""

from dataclasses import replace

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.layer.dialect import ARMNN

X = np.ones((2, 3), np.float32)

# A policy, a layer and its inputs, then the output's shape under Arm NN's policy and its opposite.
# None stands for an error.
CASES = [
    ("negative_indices", L.Concat(concat_axis=-1), [X, X], None, (2, 6)),
    ("scalars", L.Mean(), [X], (1,), ()),
    ("flexible_ranks", L.BatchMatMul(), [X, X[0]], None, (2,)),
    ("mixed_types", L.ElementwiseBinary(operation="Power"), [X, np.int32([2])], None, (2, 3)),
    ("exact_fit", L.StridedSlice(begin=[0], end=[1]), [X], None, (1, 3)),
    ("clamps_slice_start", L.StridedSlice(begin=[-9], end=[-9], stride=[-1]), [X[0]], (0,), (1,)),
]


def shape_under(dialect, layer, inputs):
    graph = av.Graph(dialect=dialect)
    graph.add(layer, *(graph.input(f"x{n}", x) for n, x in enumerate(inputs)), name="y")
    return graph["y"].outputs[0].shape if graph.validate().ok else None


@pytest.mark.parametrize(("policy", "layer", "inputs", "usual", "flipped"), CASES)
def test_one_policy_decides(policy, layer, inputs, usual, flipped):
    assert shape_under(replace(ARMNN, name="Renamed"), layer, inputs) == usual
    opposite = replace(ARMNN, **{policy: not getattr(ARMNN, policy)})
    assert shape_under(opposite, layer, inputs) == flipped
