"""The rules of the recurrent, detection and control layers, and hand-worked values."""

from dataclasses import replace

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.errors import DataError
from tests.support.drafts import Draft
from tests.support.graphs import assert_same, only_error


def example(layer, fields=None, **tensors):
    """The layer's example with some fields and inputs replaced. None disconnects a slot."""
    draft = Draft.of(layer.example())
    given = draft.tensors | {k: x if x is None else av.Tensor.of(x) for k, x in tensors.items()}
    given = {slot: tensor for slot, tensor in given.items() if tensor is not None}
    return replace(draft, layer=draft.layer.replace(**fields or {}), tensors=given).build()


def zeros(*shape):
    return np.zeros(shape, np.float32)


def test_lstm_without_an_activation_by_hand():
    weights = Draft.of(L.Lstm.example()).tensors
    cleared = {slot: np.zeros_like(array) for slot, (_, array) in weights.items()}
    changed = {"cell_bias": zeros(4) + 6, "cell_state_in": zeros(2, 4) + 2}
    run = example(L.Lstm, {"activation_func": 0}, **cleared | changed).run()
    # Each gate is half open: the cell is 2/2 + 6/2, and the output is half of that.
    assert_same(run["layer"][0, ::4], [0.5, 0.5, 6, 0.5])
    assert_same(run[av.Handle("layer", 2)], zeros(2, 4) + 4)
    assert_same(run[av.Handle("layer", 3)], zeros(2, 4) + 2)


def test_states_that_are_left_out_are_zero():
    layer, output = L.UnidirectionalSequenceLstm, av.Handle("layer", 2)
    stateless = example(layer, output_state_in=None, cell_state_in=None)
    assert_same(stateless.run()[output], example(layer).run()[output])


def test_a_clash_names_both_inputs_and_hides_only_that_size():
    graph = example(L.Lstm, cell_bias=zeros(5))
    error = only_error(graph)
    assert error.message == (
        "layer: cell_bias must be units, but in_cell_bias gives 5 while units is 4, "
        "as input_to_input_weights has it (in_input_to_input_weights gives 4×3)."
    )
    assert [info.shape for info in graph["layer"].outputs] == [(2, None)] * 4


@pytest.mark.parametrize(
    ("layer", "fields", "tensors", "text"),
    [
        (L.Lstm, {"peephole_enabled": True}, {}, "cell_to_output_weights must be connected"),
        (L.Lstm, {"activation_func": 5}, {}, "4 (TanH) or 6 (Sigmoid), but is 5"),
        (L.UnidirectionalSequenceLstm, {"time_major": True}, {}, "while batch is 5"),
        (L.QLstm, {}, {"cell_bias": zeros(4)}, "cell_bias must be Signed32"),
        (L.QuantizedLstm, {}, {"cell_state_in": zeros(2, 4)}, "cell_state_in must be QSymmS16"),
        (L.Gru, {"hidden_size": 5}, {}, "gives 1×12×4 while units is 5"),
        (L.Gru, {}, {"bias": zeros(1, 12)}, "while 6·units is 4 × 6 = 24"),
        (L.Rnn, {"direction": "Bidirectional"}, {}, "while directions is 2"),
        (L.PackedLstm, {"activations": ["Relu"]}, {}, "must name 3 functions, but has 1"),
        (L.DetectionPostProcess, {"num_classes": 3}, {}, "num_classes + 1 is 3 + 1 = 4"),
        (L.DetectionPostProcess, {"scale_h": 0}, {}, "scale_h must be above 0"),
        (L.NonMaxSuppression, {}, {"scores": zeros(1, 2, 4)}, "while boxes is 3"),
        (L.Svdf, {"rank": 3}, {}, "rank must divide the 2 filters"),
        (L.Loop, {"carried": 2}, {}, "carried must be from 0 to 1"),
        (L.Merge, {}, {"input1": zeros(3, 5)}, "must have one shape"),
        (L.If, {}, {"condition": np.array([True, False])}, "must have one element, but is 2"),
        (L.If, {}, {"input0": np.int32([1])}, "in then_branch, y: "),
        (L.If, {}, {"input1": zeros(1)}, "then_branch must have 2 inputs"),
        (L.While, {}, {"input0": zeros(2)}, "result must have one element, but is 2"),
    ],
)
def test_faults(layer, fields, tensors, text):
    assert text in only_error(example(layer, fields, **tensors)).message


def test_weights_that_a_switch_turns_off_are_a_warning():
    (warning,) = example(L.Lstm, {"cifg_enabled": True}).validate().diagnostics
    assert not warning.is_error
    assert "input_gate_bias unused" in warning.message


def test_a_wild_sequence_length_is_a_fault_in_the_data():
    with pytest.raises(DataError, match="from 0 to 5, but holds 6"):
        example(L.Gru, sequence_lens=np.int32([6])).run()["layer"]


def test_svdf_by_hand():
    # The first filter drops its oldest 0 and takes 1 + 2 + 3: 4/4 + 8/2 + 6. The second: 1 − 3.
    assert_same(example(L.Svdf).run()["layer"], [[11, -2]])


def test_macs():
    site = example(L.UnidirectionalSequenceLstm).snapshot().site("layer")
    assert site.layer.macs(site) == 2 * 5 * 4 * (4 * 3 + 4 * 4)


def test_a_loop_ends_or_meets_its_cap():
    assert_same(example(L.While, {"max_iterations": 7}).run()["layer"], [128])
    with pytest.raises(DataError, match="within max_iterations, 6"):
        example(L.While, {"max_iterations": 6}).run()["layer"]


def test_validation_does_not_run_a_loop_over_constants():
    graph = av.Graph()
    endless = L.While.example().layer.replace(max_iterations=10**18)
    graph.add(endless, zeros(1))
    assert graph.validate().ok


def subgraph(layer, *others):
    graph = av.Graph()
    x = graph.input("x", av.TensorInfo((None,)))
    graph.output(graph.add(layer, x, *others))
    return L.Subgraph.of(graph.snapshot())


def test_a_size_that_the_body_changes_waits_for_the_run():
    short = av.Graph()
    total = short.add(L.Reduce(), short.input("x", av.TensorInfo((None,))))
    short.output(short.add(L.Comparison(operation="Less"), total, np.float32([3])))
    parts = {"condition": L.Subgraph.of(short.snapshot()), "body": subgraph(L.Tile(multiples=[2]))}
    graph = example(L.While, parts)
    assert graph["layer"].outputs[0].shape == (None,)
    assert_same(graph.run()["layer"], [1, 1, 1, 1])


def test_a_fault_in_either_branch_is_an_error_while_the_condition_is_open():
    graph = example(L.If, {"else_branch": subgraph(L.Pad(pad_list=[(1, 1)] * 3))})
    assert graph.validate().diagnostics == ()
    graph.connect(graph.input("open", av.TensorInfo((1,), bool)), "layer", "condition")
    assert "in else_branch, pad: pad_list needs one entry" in only_error(graph).message


def test_subgraphs_compare_by_content():
    one, same, two = (subgraph(L.Addition(), np.float32([n])) for n in (1, 1, 2))
    assert (one, hash(one)) == (same, hash(same))
    assert one != two
