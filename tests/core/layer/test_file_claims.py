"""A file's declared shapes bind to the graph as it was built, though nothing asks for inference."""

from dataclasses import replace

import pytest

import armviz.layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.ir.edits import SetFields
from armviz.core.ir.network import Network
from armviz.core.layer.node import FileClaim, Handle, Node
from armviz.core.tensors.tensor import TensorInfo

X = Node("x", L.Input(shape=(2, 3)))
WIDER = Node("wider", L.Input(shape=(2, 7)))


def pad(declared=(3, 3)):
    layer = L.Pad(pad_list=((1, 0), (0, 0)))
    return Node("pad", layer, {"input": Handle("x")}, (TensorInfo(declared),), FileClaim())


def network_of(*nodes):
    network = Network()
    network.add(*nodes)
    return network


PAD_MORE = SetFields("pad", {"pad_list": ((2, 0), (0, 0))}).apply


@pytest.mark.parametrize(
    ("edit", "shape"),
    [
        (PAD_MORE, (4, 3)),
        (lambda network: network.change(PAD_MORE), (4, 3)),
        (lambda network: network.update(replace(X, layer=L.Input(shape=(5, 3)))), (6, 3)),
        (lambda network: network.connect(Handle("wider"), "pad", "input"), (3, 7)),
        (lambda network: network.replace_uses(Handle("x"), Handle("wider")), (3, 7)),
    ],
)
def test_claim_gives_way_to_an_edit_straight_after_building(edit, shape):
    network = network_of(X, WIDER, pad())
    edit(network)
    assert network.diagnostics() == []
    assert network.info(Handle("pad")).shape == shape


def test_wrong_claim_returns_when_the_first_edit_is_taken_back():
    network = network_of(X, pad(declared=(9, 3)))
    network.remove("x")
    network.add(X)
    network.connect(Handle("x"), "pad", "input")
    assert [found.code for found in network.diagnostics()] == [Code.DECLARED_SHAPE]


def test_claim_that_comes_with_an_update_binds_before_the_next():
    network = network_of(X, replace(pad(), claim=None))
    network.update(pad())
    PAD_MORE(network)
    assert network.diagnostics() == []


def test_claim_binds_to_a_producer_that_is_listed_after_it():
    network = network_of(pad(declared=(9, 3)), X)
    assert [node.name for node in network] == ["x", "pad"]
    assert [found.code for found in network.diagnostics()] == [Code.DECLARED_SHAPE]
