import numpy as np

import armviz as av
from armviz import layers as L
from armviz.analysis.causes.cause import blocked_layers
from tests.support.graphs import only_error, single
from tests.support.models import CASES


def cause(graph, layer=None):
    error = next(e for e in graph.validate().errors if layer in (None, e.layer))
    return graph.cause(error)


def test_a_size_leads_back_to_its_field(tour):
    tour.edit("resize", target_height=9)
    found = cause(tour)
    assert [(o.name, o.slot, o.shape, o.labels, o.clashing) for o in found.operands] == [
        ("resize", "input0", (1, 9, 8, 3), list("NHWC"), (1,)),
        ("grey", "input1", (1, 8, 8, 3), list("NHWC"), (1,)),
    ]
    assert found.path == ["stack", "resize", "grey", "dims"]
    assert found.settings == [("resize", "target_height")]
    assert found.sentences[0] == "H of resize is 9 because resize.target_height is 9."


def test_rounding_and_doubling_are_put_in_words():
    found = cause(av.load(CASES / "two_faults_skip_concat_and_gemm.onnx"), "joined")
    assert found.sentences[0] == (
        "W of up is 6 because act gives 7, down rounds 7/2 down, and up doubles it."
    )
    assert ("down", "stride_x") in found.settings


def test_layers_that_pass_a_size_on_are_on_the_path_but_not_in_the_words():
    graph = av.Graph()
    x = last = graph.input("x", av.TensorInfo((4,)))
    last = graph.add(L.Pad(pad_list=[(1, 2)]), last, name="pad")
    for index in range(3000):
        last = graph.add(L.Floor(), last, name=f"floor{index}")
    graph.add(L.Stack(), last, x)
    found = cause(graph)
    assert len(found.path) == 3003
    assert found.sentences[0] == (
        "Axis 0 of floor2999 is 7 because the input x has 4, and pad adds 3 to 4."
    )


def test_a_rank_leads_back_to_the_layer_that_added_an_axis(tour):
    tour.add(L.Floor(), "stack", name="floor")
    tour.add(tour["resize"].descriptor, "floor", name="again")
    found = cause(tour)
    assert found.path[:3] == ["again", "floor", "stack"]
    assert found.sentences[0].startswith("floor has 5 axes because stack")


def test_a_type_leads_back_to_the_cast():
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((2,)))
    whole = graph.add(L.Identity(), graph.add(L.Cast(to="Signed32"), x, name="cast"), name="same")
    graph.add(L.Addition(), x, whole, name="add")
    found = cause(graph)
    assert ("cast", "to") in found.settings
    assert "same is Signed32 because cast.to is Signed32." in found.sentences


def test_sizes_that_a_tensor_feeds_lead_back_through_it():
    graph = av.Graph()
    like = graph.input("like", av.TensorInfo((2, 3)))
    sizes = graph.add(L.Shape(), like, name="sizes")
    x = graph.input("x", av.TensorInfo((8,)))
    graph.add(L.Reshape(target_shape=()), x, target_shape=sizes, name="reshape")
    assert set(cause(graph).path) == {"reshape", "x", "sizes", "like"}


def test_a_declared_shape_is_set_beside_the_inferred_one(tour):
    tour.declare("pad", av.TensorInfo((1, 8, 7, 3)))
    found = cause(tour)
    assert [(o.slot, o.shape, o.clashing) for o in found.operands] == [
        ("declared", (1, 8, 7, 3), (2,)),
        ("inferred", (1, 8, 8, 3), (2,)),
    ]
    assert found.path == ["pad", "image"]


def test_a_cycle_lights_its_members(tour):
    tour.connect("resize", "pad")
    assert set(cause(tour).path) == {"pad", "resize"}


def test_names_cannot_drive_a_terminal():
    graph = single(L.Stack(), np.ones(2), np.ones(3))
    graph.rename("x0", "a\x1b[2J")
    assert "\x1b" not in repr(graph.cause(only_error(graph)))


def test_blocked_layers(tour):
    assert blocked_layers(tour.snapshot()) == set()
    tour.edit("pad", pad_list=[(0, 0)])
    assert blocked_layers(tour.snapshot()) == {"resize", "stack"}


def test_a_size_is_followed_through_a_gather_of_one_entry_of_a_shape():
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", av.TensorInfo((2, 7)))
    length = graph.add(L.Gather(), graph.add(L.Shape(), x), np.int64(1))
    filled = graph.add(L.Fill(), graph.add(L.ExpandDims(axes=[0]), length), name="filled")
    graph.add(L.Addition(), filled, graph.input("y", av.TensorInfo((5,))))
    (error,) = graph.validate().errors
    assert "filled is 7 because the input x has 7" in str(graph.cause(error))


def test_a_cause_starts_with_the_field_that_was_edited(tmp_path):
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", av.TensorInfo((3, 5)))
    turned = graph.add(L.Transpose(dim_mappings=[1, 0]), x, name="turned")
    graph.output(graph.add(L.Addition(), turned, graph.input("y", av.TensorInfo((5, 3)))))
    graph.save(tmp_path / "model.onnx")
    graph = av.load(tmp_path / "model.onnx")
    graph.edit("turned", dim_mappings=[0, 1])
    first, *_ = graph.cause(graph.validate().errors[0]).sentences
    assert first == "turned.dim_mappings was changed from [1, 0] to [0, 1]."
