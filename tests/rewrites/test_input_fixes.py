"""Faults that start at an input: their causes, and the fixes that mend them all at once."""

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.rewrites.repairs import find_fixes
from scripts.sweeps.input_edits import run_sweep
from tests.support.models import CASES, public_model

EXPORTED = CASES.parent / "exported"
BATCH_OF_ONE = CASES.parent / "runtime_cases" / "batch_of_one_in_reshapes.onnx"


def edited(model, **fields):
    graph = av.load(public_model(model))
    graph.edit(name := next(iter(graph.inputs)), **fields)
    return graph, name


def first(graph):
    return next(iter(graph.validate()))


def titles(graph):
    return [fix.title for fix in first(graph).fixes]


def mended(graph):
    fixed = graph.clone()
    fixed.apply(first(graph).fixes[0])
    assert not fixed.validate().diagnostics
    return fixed


def output(graph, data):
    return graph.run({next(iter(graph.inputs)): data}).real(next(iter(graph.outputs.values())))


def test_a_long_cause_keeps_its_root_and_counts_the_middle():
    graph = av.Graph()
    x = last = graph.input("x", av.TensorInfo((4,)))
    for index in range(9):
        last = graph.add(L.Pad(pad_list=[(1, 0)]), last, name=f"pad{index}")
    graph.add(L.Stack(), last, x)
    assert graph.cause(first(graph)).sentences[0] == (
        "Axis 0 of pad8 is 13 because the input x has 4, pad0 adds 1 to 4, 7 layers make it 12, "
        "and pad8 adds 1 to 12."
    )


def test_a_new_picture_size_is_followed_and_so_is_the_next():
    graph, name = edited("mobilenet_v1_025_128_uint8.tflite", shape=(1, 224, 224, 3))
    cause = graph.cause(first(graph))
    assert cause.sentences[0] == "The input input was changed from 1×128×128×3 to 1×224×224×3."
    assert (name, "shape") in cause.settings
    follow, restore, stride = titles(graph)
    assert follow == "Resize the model for input of 1×224×224×3"
    assert restore == "Restore input to 1×128×128×3"
    assert stride.endswith("stride_x to 3, which needs retraining")

    graph = mended(graph)
    graph.edit(name, shape=(1, 96, 96, 3))
    assert titles(graph)[:2] == [
        "Resize the model for input of 1×96×96×3",
        "Restore input to 1×224×224×3",
    ]


def test_a_size_that_cannot_be_followed_moves_to_the_nearest_that_can():
    graph, name = edited("fastestdet.onnx", shape=(1, 3, 390, 390))
    assert mended(graph).inputs[name].shape == (1, 3, 384, 384)


def test_a_free_batch_stays_free_when_the_picture_is_resized():
    graph, _ = edited("resnet8_float32.tflite", shape=(1, 16, 16, 3))
    graph = mended(graph)
    assert graph.sizes == {"batch": 1}
    assert output(graph, np.ones((2, 16, 16, 3), np.float32)).shape == (2, 10)


@pytest.mark.parametrize("is_free", [True, False])
def test_a_batch_goes_to_the_batch_axis(is_free):
    original = av.load(BATCH_OF_ONE)
    graph = original.clone()
    if not is_free:
        graph.apply(first(graph).fixes[1])
        assert graph.sizes == {}
    graph.edit("x", shape=(3, 2, 4, 4))
    assert not any("target_shape" in title for title in titles(graph))
    data = np.random.default_rng(0).normal(size=(3, 2, 4, 4)).astype(np.float32)
    singly = np.concatenate([output(original, entry[None]) for entry in data])
    np.testing.assert_allclose(output(mended(graph), data), singly, atol=1e-5)


def test_a_batch_that_the_file_itself_has_is_followed():
    model = pytest.importorskip("onnx").load(BATCH_OF_ONE)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_value = 3
    del model.graph.value_info[:]
    graph = mended(av.load(model))
    assert output(graph, np.ones((3, 2, 4, 4), np.float32)).shape == (3, 32, 3)


def test_a_reshape_by_hand_gets_the_batch_on_its_first_axis():
    graph = av.Graph()
    graph.add(L.Reshape(target_shape=(1, 12)), graph.input("x", av.TensorInfo((4, 2, 6))), name="r")
    assert [t for t in titles(graph) if "target_shape" in t] == ["Set r.target_shape to [4, 12]"]


@pytest.mark.parametrize("sizes", [{}, {"batch": 1, "seq": 20}], ids=["free", "set"])
def test_a_baked_length_is_traced_to_its_constant_and_freed(sizes):
    graph = av.load(EXPORTED / "baked_encoder_length.onnx", sizes=sizes)
    cause = graph.cause(first(graph))
    assert "the constant /0/self_attn/Constant_22 holds 10" in cause.sentences[0]
    assert {"x", "/0/self_attn/Constant_22"} <= set(cause.path)
    fixed, pytorch = mended(graph), np.load(EXPORTED / "baked_encoder_length.npz")
    assert fixed.sizes == graph.sizes
    expected = pytorch[f"out:{next(iter(graph.outputs))}"]
    np.testing.assert_allclose(output(fixed, pytorch["in:x"]), expected, atol=1e-4)


def test_a_broken_condition_is_told_with_formulas():
    graph = av.load(EXPORTED / "unet_traced.onnx", sizes={"batch": 1, "height": 18, "width": 16})
    cause = graph.cause(first(graph))
    assert cause.sentences[0].startswith("height is 18 in the input image, but ")
    assert cause.sentences[0].endswith("height is a multiple of 8.")
    assert "is ⌊height/2⌋ = 9 because the input image has height = 18" in str(cause)
    assert mended(graph).sizes == {"batch": 1, "height": 16, "width": 16}


def test_inputs_that_disagree_about_a_name_are_brought_into_line():
    graph = av.Graph()
    graph.add(L.Stack(), *(graph.input(name, av.TensorInfo(("n",))) for name in "ab"))
    graph.edit("a", shape=(3,))
    graph.edit("b", shape=(4,))
    assert graph.cause(first(graph)).sentences[0] == "n is 3 in the input a but 4 in the input b."
    assert mended(graph).inputs["b"].shape == (3,)


def test_an_edited_stride_is_taken_back_before_the_sizes_are_touched():
    graph = av.load(EXPORTED / "unet_traced.onnx", sizes={"batch": 1, "height": 16, "width": 16})
    graph.edit("/MaxPool", stride_y=3)
    assert titles(graph)[0] == "Set /MaxPool.stride_y to 2"


def test_a_new_scale_is_requantized_and_the_bias_left_alone():
    original = av.load(public_model("resnet8_int8.tflite"))
    graph, name = edited("resnet8_int8.tflite", scale=2.0)
    cause = graph.cause(first(graph))
    assert cause.sentences[0].endswith("from QAsymmS8 1·(q + 128) to QAsymmS8 2·(q + 128).")
    assert name in [operand.name for operand in cause.operands]
    halves = np.random.default_rng(0).integers(0, 128, (1, 32, 32, 3))
    np.testing.assert_array_equal(
        output(mended(graph), np.int8(halves - 128)), output(original, np.int8(2 * halves - 128))
    )


def test_an_unsigned_input_gets_the_offset_that_keeps_its_values():
    graph, name = edited("resnet8_int8.tflite", dtype="QAsymmU8")
    assert mended(graph).inputs[name] == av.TensorInfo((1, 32, 32, 3), "QAsymmU8", 1.0, 0)


def test_a_type_and_a_size_have_one_fix():
    graph, _ = edited("mnist.onnx", dtype="Float16", shape=(2, 1, 28, 28))
    assert titles(graph)[0].startswith("Insert a Cast to Float32 after Input3; resize the model")
    assert mended(graph).validate().ok


def test_the_edit_is_remembered_through_new_data_and_a_saved_file(tmp_path):
    graph = av.load(public_model("mnist.onnx"))
    graph.set_data("Input3", np.ones((1, 1, 28, 28)), av.TensorInfo(None, "Float16"))
    graph.save(tmp_path / "edited.armviz")
    assert titles(av.load(tmp_path / "edited.armviz"))[1] == "Restore Input3 to Float32"


def test_all_errors_of_one_edit_share_their_fixes():
    graph, _ = edited("mnist.onnx", dtype="Float16")
    one, *others = graph.validate().errors
    assert others
    assert all(error.fixes[0] is one.fixes[0] for error in others)


def test_a_resizing_fix_keeps_the_edits_made_since_it_was_found():
    graph, _ = edited("mnist.onnx", shape=(2, 1, 28, 28))
    fix = first(graph).fixes[0]
    graph.rename("ReLU32", "renamed")
    graph.apply(fix)
    assert "renamed" in graph
    assert graph.validate().ok


def test_a_search_can_be_stopped_while_it_resizes():
    def stop(done, total):
        if done > 3:
            raise KeyboardInterrupt

    network = edited("mnist.onnx", shape=(2, 1, 28, 28))[0].snapshot()
    with pytest.raises(KeyboardInterrupt):
        find_fixes(network, network.diagnostics()[0], stop)
    assert find_fixes(network, network.diagnostics()[0])[0].title.startswith("Resize")


def test_no_fix_gets_a_tensor_past_an_obstacle():
    graph = av.Graph()
    guard = L.EnsureShape(shape=(1, 3), reason="the next layer would mix the entries")
    graph.add(guard, graph.input("x", av.TensorInfo((2, 3))))
    assert titles(graph) == []


def test_a_slice_of_the_sweep():
    public_model("mnist.onnx")
    models = ["mnist.onnx", "ds_cnn_kws_int8.tflite", "resnet8_int8.armnn", "dtln_lstm.onnx"]
    results = [*run_sweep(1, range(24), models)]
    assert [result for result in results if result.is_failure] == []
    assert sum(result.keeps_meaning is True for result in results) > 15


def test_a_batch_that_changed_with_the_layout_is_told_and_restored():
    graph, name = edited("resnet8_float32.tflite", shape=(3, 3, 32, 32))
    assert "from 1×32×32×3 to 3×3×32×32" in graph.cause(first(graph)).sentences[0]
    assert titles(graph)[:2] == [
        f"Insert a Transpose to 3×32×32×3 after {name}",
        f"Restore {name} to 1×32×32×3",
    ]


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((1, 28, 28), "Float16"), ((3, 28, 28, 1), "Float32"), ((3, 28, 28, 1), "Float16")],
)
def test_one_fix_mends_an_edit_of_layout_batch_and_type(shape, dtype):
    graph, name = edited("mnist.onnx", shape=shape, dtype=dtype)
    original, fixed = av.load(public_model("mnist.onnx")), mended(graph)
    data = np.random.default_rng(0).random(shape).astype(dtype.lower())
    (scores,) = fixed.run({name: data}).outputs.values()
    for entry, row in zip(data.astype(np.float32), scores, strict=True):
        (expected,) = original.run({name: entry.reshape(1, 1, 28, 28)}).outputs.values()
        np.testing.assert_allclose(row, expected[0], atol=1e-4)


def test_a_size_that_a_reshape_swallows_is_a_warning():
    graph, name = edited("resnet8_float32.tflite", shape=(1, 64, 64, 3))
    (warning,) = graph.validate()
    assert (warning.code, warning.is_error) == ("changed-batch", False)
    assert "turns 1×2×2×64 into 4×64" in warning.message
    assert "from 1×32×32×3 to 1×64×64×3" in graph.cause(warning).sentences[0]
    assert titles(graph)[0] == f"Resize the model for {name} of 1×64×64×3"
    fixed = mended(graph)
    assert not list(fixed.validate())
    assert [fixed[each].outputs[0].shape for each in fixed.outputs.values()] == [(1, 10)]
    graph.edit(name, shape=(4, 32, 32, 3))
    assert not list(graph.validate())
