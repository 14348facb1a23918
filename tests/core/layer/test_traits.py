"""A layer's family is a colour. What the engine may assume of a layer, it states itself."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.layer.traits import Family
from armviz.view.graph.inlining import inlined_layers


def running_total(base=av.Layer, **members):
    def compute(self, site, x):
        return np.cumsum(x)

    return type("RunningTotal", (base,), {"accepts": ["Signed32"], "compute": compute, **members})()


def filled_shape(layer):
    """What inference makes of a Fill whose shape is `layer` of the sizes `[?, 3]`."""
    graph = av.Graph()
    sizes = graph.add(L.Shape(), graph.input("x", av.TensorInfo((None, 3))))
    graph.add(L.Fill(), graph.add(layer, sizes), name="fill")
    return graph["fill"].outputs[0].shape


@pytest.mark.parametrize("family", Family)
def test_a_family_does_not_make_a_layer_pointwise(family):
    assert filled_shape(running_total(family=family)) == (None, None)


def test_a_subclass_does_not_inherit_promises_about_the_workload():
    assert filled_shape(running_total(L.Floor)) == (None, None)


def test_a_layer_may_promise_to_be_pointwise():
    class Twice(av.Layer):
        accepts = ("Signed32",)
        is_pointwise = True

        def compute(self, site, x):
            return 2 * x

    assert filled_shape(Twice()) == (None, 6)


def test_a_family_neither_excuses_a_declaration_nor_hides_a_card():
    graph = av.Graph()
    graph.configure(shape_inference_method="ValidateOnly")
    weights = np.ones(300, np.int32)
    graph.add(running_total(family="Boundary"), weights, name="a")
    graph.add(L.Identity(), graph.add(running_total(family="Conversion"), weights, name="b"))
    assert "a" in [error.layer for error in graph.validate().errors]
    assert "b" not in inlined_layers(graph.snapshot(), shape_chains=False)
