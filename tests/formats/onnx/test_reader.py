import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node as node

import armviz as av
from armviz.formats.onnx.operator import operator
from armviz.formats.onnx.tensors import TYPES
from tests.support.onnx_models import (
    assert_matches_onnxruntime,
    assert_model_matches,
    const,
    graph_of,
    model_of,
    one_node,
    value,
)

X = np.float32([[1, -2, 3], [-4, 5, -6]])
FEEDS = {"x": X}


def plus_w(**fields):
    return model_of([node("Add", ["x", "w"], ["y"])], FEEDS, ["y"], **fields)


def only_warning(model):
    (warning,) = av.load(model).validate()
    assert not warning.is_error
    return warning.message


def test_names():
    nodes = [
        node("Abs", ["x"], ["a"], "first"),
        node("Neg", ["a"], ["b"]),
        node("Add", ["b", "w"], ["c"], "first"),
        node("Neg", ["c"], ["d"], "x"),
        node("Neg", ["d"], ["y"], "w"),
    ]
    graph = av.load(model_of(nodes, FEEDS, ["y"], {"w": X, "unused": X}))
    assert [layer.name for layer in graph] == ["x", "first", "b", "w_2", "first_2", "x_2", "w"]
    assert graph.outputs == {"y": av.Handle("w")}
    assert graph["first_2"].origin.tensors == ("c",)


def test_name_that_is_not_utf8():
    data = one_node("Abs", X)[0].SerializeToString().replace(b"node", b"no\xffe")
    assert "no\ufffde" in av.load(data)


def test_nodes_out_of_order_and_outputs_that_are_inputs_or_constants():
    nodes = [node("Neg", ["a"], ["y"]), node("Abs", ["x"], ["a"])]
    outputs = av.load(model_of(nodes, FEEDS, ["y", "x", "w"], {"w": 2 * X})).run(FEEDS).outputs
    np.testing.assert_array_equal([*outputs.values()], [-abs(X), X, 2 * X])


def test_initializer_listed_as_an_input_is_a_constant():
    model = plus_w(constants={"w": X})
    model.graph.input.append(value("w", np.float32, X.shape))
    assert list(av.load(model).inputs) == ["x"]


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("number", TYPES)
def test_tensor_of_each_type(number, raw):
    array = np.array([[0, 1, -100]]).astype(helper.tensor_dtype_to_np_dtype(number))
    tensor = (
        numpy_helper.from_array(array) if raw else helper.make_tensor("w", number, (1, 3), array)
    )
    graph = av.load(model_of([node("Constant", [], ["y"], "held", value=tensor)], [], ["y"]))
    held = graph.run()["held"]  # By its bytes, since NumPy knows no NaN of the narrow types.
    assert (held.dtype, held.shape, held.tobytes()) == (array.dtype, array.shape, array.tobytes())


@pytest.mark.parametrize(
    "held",
    [{"value_int": 3}, {"value_ints": [1, 2]}, {"value_float": 0.5}, {"value_floats": [2.0]}],
)
def test_constant_node_with_plain_values(held):
    assert_matches_onnxruntime("Constant", **held)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_initializer(indices):
    values = numpy_helper.from_array(np.float32([7, 8]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), X.shape)
    graph = av.load(plus_w(sparse_initializer=[sparse]))
    assert graph.run()["w"].tolist() == [[0, 7, 0], [0, 0, 8]]


def test_symbolic_size_stays_unknown_until_set_or_fed():
    ends = [value(name, np.float32, ["batch", 3]) for name in "xy"]
    model = model_of([node("Abs", ["x"], ["y"])], ends[:1], ends[1:])
    graph = assert_model_matches(model, FEEDS)
    assert graph["y"].outputs[0].shape == (None, 3)
    assert graph["x"].descriptor.size_names == ("batch", "")
    assert av.load(model, {"x": (7, 3)})["y"].outputs[0].shape == (7, 3)


def test_unknown_operator_keeps_its_name_and_declared_shape():
    nodes = [node("Mystery", ["x"], ["m"], domain="acme"), node("Abs", ["m"], ["y"])]
    model = model_of(nodes, FEEDS, ["y"], value_info=[value("m", np.float32, [4])])
    assert "acme.Mystery" in only_warning(model)
    assert av.load(model)["y"].outputs[0].shape == (4,)
    del model.graph.value_info[:]
    assert "acme.Mystery" in only_warning(model)


def test_stand_in_for_a_standard_operator_gets_its_shape_from_onnx():
    model, _ = one_node("RandomUniformLike", X)
    assert "RandomUniformLike" in only_warning(model)
    assert av.load(model)["node"].outputs == [av.TensorInfo((2, 3))]


def test_attribute_that_the_entry_ignores_makes_a_stand_in():
    assert "broadcast = 1" in only_warning(one_node("Add", X, X, opset=6, broadcast=1)[0])


def test_unsupported_type_is_named():
    assert "STRING" in only_warning(one_node("Cast", X, to=TensorProto.STRING)[0])
    words = helper.make_tensor_value_info("x", TensorProto.STRING, [2])
    assert "STRING" in only_warning(model_of([node("Identity", ["x"], ["y"])], [words], ["y"]))


def test_weights_must_have_the_type_of_the_input():
    model, _ = one_node("Conv", X[None], const(np.ones((1, 2, 1), np.float16)))
    assert [error.code for error in av.load(model).validate().errors] == ["input-type"]


def function(name, nodes, **fields):
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("own", 1)]
    return helper.make_function("own", name, ["a"], ["b"], nodes, opsets, **fields)


def test_local_functions_are_inlined_with_their_attributes():
    leaky = node("LeakyRelu", ["t"], ["b"])
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    default = [helper.make_attribute("slope", 0.25)]
    inner = function("Inner", [node("Neg", ["a"], ["t"]), leaky], attribute_protos=default)
    calls = [
        node("Inner", ["a"], ["t"], "one", domain="own", slope=0.5),
        node("Inner", ["t"], ["b"], "two", domain="own"),
    ]
    call = node("Outer", ["x"], ["y"], "call", domain="own")
    model = model_of([call], FEEDS, ["y"], functions=[inner, function("Outer", calls)])
    graph = assert_model_matches(model, FEEDS)
    assert [layer.name for layer in graph] == ["x", "call/one/t", "call/one", "call/t", "call"]


def test_function_that_calls_itself_is_refused():
    again = function("Again", [node("Again", ["a"], ["b"], domain="own")])
    model = model_of([node("Again", ["x"], ["y"], domain="own")], FEEDS, ["y"], functions=[again])
    with pytest.raises(av.ArmvizError, match="nest over 16 deep"):
        av.load(model)


def test_standard_operator_without_an_entry_is_expanded(monkeypatch):
    monkeypatch.delitem(operator.table, "Softsign")
    graph = assert_matches_onnxruntime("Softsign", X)
    assert graph["node"].origin.operator == "Div"


@pytest.mark.parametrize("flag", [True, False])
def test_nested_branches_capture_tensors_and_constants(flag):
    def branch(only):
        return graph_of([only], [], [value(only.output[0], np.float32)])

    def choice(output, then, otherwise):
        return node(
            "If", ["flag"], [output], then_branch=branch(then), else_branch=branch(otherwise)
        )

    inner = choice("c", node("Add", ["a", "w"], ["d"]), node("Neg", ["x"], ["e"]))
    nodes = [node("Abs", ["x"], ["a"]), choice("y", inner, node("Mul", ["x", "w"], ["f"]))]
    feeds = {"x": X, "flag": np.array(flag)}
    assert_model_matches(model_of(nodes, feeds, ["y"], {"w": 3 * X}), feeds)


@pytest.fixture
def external(tmp_path):
    """The path of a model whose weights are in a file beside it."""
    (path := tmp_path / "inner" / "model.onnx").parent.mkdir()
    model = plus_w(constants={"first": X, "w": 2 * X})
    onnx.save(model, path, save_as_external_data=True, location="weights", size_threshold=0)
    return path


def test_external_data(external):
    graph = av.load(external)
    external.with_name("weights").write_bytes(bytes(30))
    np.testing.assert_array_equal(graph.run(FEEDS)["y"], 3 * X)
    with pytest.raises(av.ArmvizError, match="too short"):
        av.load(external)
    with pytest.raises(av.ArmvizError, match="loaded from its path"):
        av.load(external.read_bytes())


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_outside_the_folder_is_refused(external, tmp_path, way):
    outside = external.with_name("weights").rename(tmp_path / "weights")
    external.with_name("link").symlink_to(outside)
    model = onnx.load(external, load_external_data=False)
    location = {"relative": "../weights", "absolute": str(outside), "link": "link"}[way]
    model.graph.initializer[1].external_data[0].value = location
    external.write_bytes(model.SerializeToString())
    with pytest.raises(av.ArmvizError, match="outside the model's folder"):
        av.load(external)


def test_a_declared_size_of_zero_is_unknown():
    result = value("y", np.float32, (0, 0))
    graph = av.load(model_of([helper.make_node("Relu", ["x"], ["y"])], {"x": X}, [result]))
    assert graph.run({"x": X}).outputs["y"].shape == X.shape
