"""Models with several signatures, against LiteRT's signature runners."""

import json

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import armviz as av
from armviz.cli import main
from tests.support.oracles import floats
from tests.support.tflite_models import Model, options

WEIGHTS = floats(64, 64)
X = floats(1, 64)


def codec(centre=64, code="decode_code:0"):
    """`encode` multiplies by weights; `decode` subtracts a centre and multiplies by the same."""
    model, info = Model(), av.TensorInfo((1, 64))
    x, y = model.input("encode_x:0", info), model.output("call:0", info)
    weights = model.constant("weights", WEIGHTS)
    model.operator("FULLY_CONNECTED", [x, weights, -1], [y], options("FullyConnected"))
    model.signature("encode", {"x": x}, {"code": y})
    model.begin_subgraph()
    x, y = model.input(code, info), model.output("call_1:0", info)
    centred, weights = (
        model.tensor("centred", info),
        model.tensor("w", av.TensorInfo((64, 64)), buffer=1),
    )
    model.operator(
        "SUB", [x, model.constant("centre", floats(1, centre))], [centred], options("Sub")
    )
    model.operator("FULLY_CONNECTED", [centred, weights, -1], [y], options("FullyConnected"))
    model.signature("decode", {"code": x}, {"restored": y, "copy": y})
    return model


def assert_runs_as_litert(graph, data, signature, key):
    expected = Interpreter(model_content=data).get_signature_runner(signature)(**{key: X})
    outputs = graph.run({key: X}).outputs
    for name, wanted in expected.items():
        np.testing.assert_allclose(outputs[name], wanted, atol=1e-4)


def test_each_signature_opens_by_its_own_names():
    data = codec().to_bytes()
    encode, decode = (av.load(data, signature=name) for name in ("encode", "decode"))
    assert (decode.signature, decode.signatures) == ("decode", ["encode", "decode"])
    assert (list(encode.inputs), list(encode.outputs)) == (["x"], ["code"])
    assert (list(decode.inputs), list(decode.outputs)) == (["code"], ["restored", "copy"])
    assert_runs_as_litert(encode, data, "encode", "x")
    assert_runs_as_litert(decode, data, "decode", "code")
    with pytest.raises(av.ArmvizError, match="Did you mean 'decode'"):
        av.load(data, signature="decod")


@pytest.mark.parametrize("signature", [None, "encode"])
def test_an_input_and_an_output_answer_to_both_names(signature):
    data = codec().to_bytes()
    graph = av.load(data, signature=signature)
    assert list(graph.inputs) == ["x" if signature else "encode_x:0"]
    assert_runs_as_litert(graph, data, "encode", "x")
    outputs = graph.run({"encode_x:0": X}).outputs
    np.testing.assert_array_equal(outputs["call:0"], outputs["code"])
    for name in ("x", "encode_x:0"):
        (info,) = av.load(data, {name: (3, 64)}, signature=signature).inputs.values()
        assert info.shape == (3, 64)
    with pytest.raises(av.ArmvizError, match="given twice"):
        graph.run({"x": X, "encode_x:0": X})
    graph.rename(*graph.inputs, "renamed")
    assert_runs_as_litert(graph, data, "encode", "x")


def test_an_inputs_name_is_taken_from_another_layer():
    model = codec()
    model.graph.tensors[2].name = "code"
    graph = av.load(data := model.to_bytes(), signature="decode")
    assert list(graph.inputs) == ["code"]
    assert_runs_as_litert(graph, data, "decode", "code")


def test_a_first_subgraph_that_is_no_signature_is_kept():
    model = codec()
    del model.root.signatureDefs[0]
    graph = av.load(model.to_bytes(), signature="decode")
    assert graph.signatures == ["main", "decode"]
    graph.open_signature("main")
    assert list(graph.inputs) == ["encode_x:0"]


def test_a_fault_in_another_signature_is_found_explained_and_fixed():
    data = codec(centre=3).to_bytes()
    with pytest.raises(RuntimeError, match="failed to prepare"):
        Interpreter(model_content=data).get_signature_runner("decode")(code=X)
    graph = av.load(data)
    before = graph.clone()
    (error,) = graph.validate()
    assert (error.layer, error.signature) == ("centred", "decode")
    assert error.message.startswith("centred, in the signature decode: ")
    assert "1 error" in repr(graph)
    assert graph[error.path].origin.operator == "SUB"
    assert [operand.shape for operand in graph.cause(error).operands] == [(1, 64), (1, 3)]
    graph.apply(error.fixes[0])
    assert graph.validate().ok
    assert not before.validate().ok
    before.set_data(("decode", "centre"), floats(1, 64))
    before.open_signature("decode")
    assert_runs_as_litert(before, codec().to_bytes(), "decode", "code")


def test_what_another_signature_leaves_unchecked_is_said():
    model = codec()
    found, doubled = (model.tensor(n, av.TensorInfo((1, 2), "int64")) for n in ("found", "doubled"))
    model.operator("WHERE", [0], [found])
    model.operator("ADD", [found, found], [doubled], options("Add"))
    report = av.load(model.to_bytes()).validate()
    assert list(report.unchecked) == ["decode/doubled"]


def test_a_signature_that_names_a_wrong_tensor_is_a_fault():
    model = codec()
    model.root.signatureDefs[1].outputs[0].tensorIndex = 50
    data = model.to_bytes()
    with pytest.raises(ValueError, match="Invalid tensor index"):
        Interpreter(model_content=data).get_signature_runner("decode")(code=X)
    (error,) = av.load(data).validate()
    assert "restored of decode" in error.message


def test_signatures_survive_a_save_and_share_their_weights(tmp_path):
    data, path = codec().to_bytes(), tmp_path / "codec.armviz"
    av.load(data).save(path)
    assert path.stat().st_size < 2 * WEIGHTS.nbytes
    assert list(av.load(path).inputs) == ["encode_x:0"]
    assert_runs_as_litert(av.load(path), data, "encode", "x")
    av.load(path, signature="decode").save(path)
    assert av.load(path).signatures == ["encode", "decode"]
    assert_runs_as_litert(av.load(path), data, "decode", "code")


def test_the_commands_take_a_signature(tmp_path, capsys):
    broken, sound, x, out = (str(tmp_path / n) for n in ("a.tflite", "b.tflite", "x.npz", "y.npz"))
    (tmp_path / "a.tflite").write_bytes(codec(centre=3).to_bytes())
    (tmp_path / "b.tflite").write_bytes(data := codec().to_bytes())
    assert main(["check", broken, "--json"]) == 1
    (error,) = json.loads(capsys.readouterr().out)["errors"]
    assert (error["signature"], error["layer"]) == ("decode", "centred")
    assert main(["summary", sound, "--signature", "decode", "--input-shape", "5x64"]) == 0
    assert "code: Float32 5×64" in capsys.readouterr().out
    np.savez(x, x=X, code=X)
    interpreter = Interpreter(model_content=data)
    assert main(["run", sound, "--signature", "decode", "-i", x, "-o", out]) == 0
    expected = interpreter.get_signature_runner("decode")(code=X)["restored"]
    np.testing.assert_allclose(np.load(out)["restored"], expected, atol=1e-4)
    assert main(["run", sound, "-i", x, "-o", out]) == 0
    np.testing.assert_allclose(np.load(out)["call:0"], X @ WEIGHTS.T, atol=1e-4)


def test_the_explorer_goes_to_a_fault_in_another_signature():
    graph = av.load(codec(centre=3).to_bytes())
    explorer = av.explore(graph)
    explorer.handle({"action": "step_problem", "by": 0})
    assert (graph.signature, explorer.selected) == ("encode", ("decode", "centred"))
    explorer.close()
