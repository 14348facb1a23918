"""Each layer's scope, from names, from PyTorch's metadata and from functions."""

import pickle

import pytest
from onnx import TensorProto, helper

import armviz as av
from armviz import examples, layers as L


def model_of(node, functions=()):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "xy")
    graph = helper.make_graph([node], "g", [x], [y])
    return av.load(helper.make_model(graph, opset_imports=OPSETS, functions=functions))


OPSETS = [helper.make_opsetid("", 18), helper.make_opsetid("own", 1)]


@pytest.mark.parametrize(
    ("name", "scope"),
    [
        ("/model/encoder/layer.0/Add", ("model", "encoder", "layer.0")),
        ("model/norm_4/FusedBatchNormV3;model/conv_4/BiasAdd", ("model", "norm_4")),
        ("plain", ()),
    ],
)
def test_a_name_gives_its_scope(name, scope):
    assert examples.chain(examples.ramp(2), **{name: L.Floor()})[name].scope == scope


def test_a_module_path_in_the_metadata_is_kept_through_renaming_and_saving():
    node = helper.make_node("Relu", ["x"], ["y"], name="node_relu")
    modules = ["", "model", "model.layer.0", "model.layer.0.act", "relu"]
    helper.set_metadata_props(node, {"pkg.torch.onnx.name_scopes": str(modules)})
    graph = model_of(node)
    graph.rename("node_relu", "mine")
    assert pickle.loads(pickle.dumps(graph))["mine"].scope == ("model", "layer.0", "act")


def test_all_layers_of_a_function_are_in_its_calls_scope():
    def function(name, *nodes):
        return helper.make_function("own", name, ["a"], ["c"], nodes, OPSETS)

    inner = function("Inner", helper.make_node("Neg", ["a"], ["c"], name="neg"))
    outer = function(
        "Outer",
        helper.make_node("Relu", ["a"], ["b"], name="relu"),
        helper.make_node("Inner", ["b"], ["c"], name="inner", domain="own"),
    )
    call = helper.make_node("Outer", ["x"], ["y"], name="net/block", domain="own")
    _, relu, neg = model_of(call, [inner, outer])
    assert relu.scope == ("net", "block")
    assert neg.scope == ("net", "block", "inner")
