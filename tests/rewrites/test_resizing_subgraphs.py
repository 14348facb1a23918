"""`av.resize_inputs` through branches and loops, judged by ONNX Runtime."""

import numpy as np
import onnx
import pytest

import armviz as av
from armviz import layers as L
from tests.rewrites.test_resizing import EXPORTED, Net, noise
from tests.support.onnx_models import onnxruntime_outputs

OLD = (1, 10, 6)


def subgraph(shape, body):
    net = Net(*shape)
    return L.Subgraph.of(net.giving(body(net, *shape)).snapshot())


def unchanged(net, *_):
    return net.add(L.Identity(), net.x)


def in_else_branch(body, shape):
    """The flag's sample is true, so no trial takes this branch."""
    net = Net(*shape)
    layer = L.If(then_branch=subgraph(shape, unchanged), else_branch=subgraph(shape, body))
    flag = net.graph.input("flag", av.TensorInfo((), "Boolean"))
    net.graph.edit("flag", sample="Ones")
    return net.giving(net.add(layer, flag, net.x))


def in_loop(body, shape, rounds=3, told=None):
    """`told` picks entries of the input's shape, which the body gets and does not read."""
    inner = Net(*shape)
    inner.round = inner.graph.input("round", av.TensorInfo((), "Signed64"))
    going = inner.add(L.Identity(), inner.graph.input("going", av.TensorInfo((), "Boolean")))
    result = body(inner, *shape)
    net, arguments = Net(*shape), {}
    if told is not None:
        arguments["told"] = net.add(L.Gather(axis=0), net.add(L.Shape(), net.x), np.int64(told))
        inner.graph.input("told", av.TensorInfo(np.shape(told), "Signed64"))
    held = L.Subgraph(inner.graph.snapshot(), ("round", "going", "x", *arguments), (going, result))
    loop = L.Loop(body=held, carried=int(inner.graph[result].outputs[0].shape == shape))
    return net.giving(net.add(loop, np.int64(rounds), None, net.x, *arguments.values()))


def heads(net, b, s, c):
    return net.reshape(net.add(L.Softmax(axis=-1), net.reshape(net.x, b, s, 2, c // 2)), b, s, c)


def last_step(net, b, s, c):
    """This slice would fit a longer input too."""
    return net.add(L.Subtraction(), net.x, net.cut(net.x, 1, s - 1, s))


def in_onnxruntime(graph, path, x):
    graph.save(path)
    feeds = {"x": x} | ({"flag": np.array(False)} if "flag" in graph else {})
    return onnxruntime_outputs(onnx.load(path), feeds)["y"]


@pytest.mark.parametrize("holder", [in_else_branch, in_loop])
@pytest.mark.parametrize("body", [heads, last_step])
@pytest.mark.parametrize(("old", "new"), [(OLD, (4, 14, 6)), ((5, 10, 6), "b x s x 6")])
def test_a_resized_subgraph_equals_one_built_at_that_size(holder, body, old, new, tmp_path):
    holder(body, old).save(path := tmp_path / "model.onnx")
    resized = av.resize_inputs(av.load(path), {"x": new})
    assert not resized.validate().diagnostics
    x = noise(4, 14, 6)
    expected = in_onnxruntime(holder(body, x.shape), path, x)
    np.testing.assert_allclose(in_onnxruntime(resized, path, x), expected, atol=1e-6, strict=True)


def batch_softmax(net, *_):
    return net.graph.add(L.Softmax(axis=0), net.x, name="culprit")


def table(net, b, s, c):
    return net.graph.add(L.Addition(), net.x, noise(1, s, c), name="culprit")


def middle(net, b, s, c):
    part = net.graph.add(L.StridedSlice(begin=[5], end=[6], axes=[1]), net.x, name="culprit")
    return net.add(L.Addition(), net.x, part)


@pytest.mark.parametrize("holder", [in_else_branch, in_loop])
@pytest.mark.parametrize(
    ("body", "shape"), [(batch_softmax, (4, 10, 6)), (table, (1, 14, 6)), (middle, (1, 14, 6))]
)
def test_what_cannot_follow_in_a_subgraph_is_named_and_never_valid(holder, body, shape):
    errors = av.resize_inputs(holder(body, OLD), {"x": shape}).validate().errors
    assert "culprit" in errors[0].message
    freed = av.resize_inputs(holder(body, OLD), {"x": "b x s x 6"})
    freed.set_sizes(b=shape[0], s=shape[1])
    assert not freed.validate().ok


def test_a_batch_on_a_later_axis_of_an_argument_is_checked_too():
    def mixing(net, *_):
        return net.graph.add(L.Softmax(axis=1), net.x, name="culprit")

    net, turned = Net(*OLD), (10, 1, 6)
    layer = L.If(then_branch=subgraph(turned, unchanged), else_branch=subgraph(turned, mixing))
    graph = net.giving(net.add(layer, net.graph.input("flag", True), net.permute(net.x, 1, 0, 2)))
    assert "culprit" in av.resize_inputs(graph, {"x": (4, 10, 6)}).validate().errors[0].message


def test_a_branch_that_the_whole_batch_decides_mixes_its_entries():
    net = Net(*OLD)
    peak = net.graph.add(L.Reduce(reduce_operation="Max"), net.x, name="culprit")
    is_small = net.add(L.Comparison(operation="Less"), peak, np.float32(1000))
    layer = L.If(then_branch=subgraph(OLD, unchanged), else_branch=subgraph(OLD, last_step))
    graph = net.giving(net.add(layer, is_small, net.x))
    assert "culprit" in av.resize_inputs(graph, {"x": (4, 10, 6)}).validate().errors[0].message


def each_step(net, *_):
    return net.add(L.Gather(axis=1), net.x, net.round)


def every_other_step(net, *_):
    return net.add(L.Gather(axis=1), net.x, net.add(L.Addition(), net.round, net.round))


@pytest.mark.parametrize(("body", "rounds"), [(each_step, 10), (every_other_step, 5), (heads, 10)])
def test_a_loop_whose_rounds_may_be_a_length_is_named(body, rounds):
    graph = in_loop(body, OLD, rounds)
    assert graph.validate().ok
    (error,) = av.resize_inputs(graph, {"x": (1, 14, 6)}).validate().errors
    assert "may have come from that size" in error.message
    assert av.resize_inputs(graph, {"x": (4, 10, 6)}).validate().ok


@pytest.mark.parametrize("told", [0, [0, 1, 2]], ids=["batch", "shape"])
@pytest.mark.parametrize(("body", "rounds"), [(each_step, 10), (every_other_step, 5)])
def test_a_loop_that_is_told_other_sizes_may_still_stop_at_the_old_length(body, rounds, told):
    resized = av.resize_inputs(in_loop(body, OLD, rounds, told), {"x": (4, 14, 6)})
    assert "may have come from that size" in resized.validate().errors[0].message


def test_a_branch_that_gives_a_constant_of_the_old_size_is_named():
    graph = in_else_branch(lambda net, *shape: net.add(L.Identity(), noise(*shape)), OLD)
    (error,) = av.resize_inputs(graph, {"x": (1, 14, 6)}).validate().errors
    assert "would give different sizes" in error.message


def test_a_scripted_loop_keeps_its_results_or_names_the_obstacle(tmp_path):
    path, x = EXPORTED / "scripted_loop.onnx", noise(1, 5, 6)
    resized = av.resize_inputs(av.load(path), {"x": x.shape})
    expected = onnxruntime_outputs(onnx.load(path), {"x": x})["y"]
    np.testing.assert_array_equal(in_onnxruntime(resized, tmp_path / "model.onnx", x), expected)
    folded = av.resize_inputs(av.simplify(resized), {"x": (1, 9, 6)})
    assert "limit of 5" in folded.validate().errors[0].message
    assert "gate/ReduceMean" in str(av.resize_inputs(resized, {"x": (3, 5, 6)}).validate())
