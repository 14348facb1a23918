"""A check that could not run on a layer says so, and gives no all-clear."""

import json

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.analysis.costs import costs_of
from armviz.cli import main
from armviz.core.execution.run import Run
from armviz.core.execution.subgraph import Subgraph
from armviz.view.graph.measures import MEASURES
from tests.support.graphs import single
from tests.support.models import public_model


def measured(graph, name):
    return MEASURES[name](Run(graph.snapshot(), use_samples=True))


def root_of_negatives(shape):
    graph = av.Graph()
    tail = graph.input("x", av.TensorInfo(shape))
    for operation in ("Exp", "Neg", "Sqrt"):
        tail = graph.add(L.ElementwiseUnary(operation=operation), tail, name=operation.lower())
    return graph


def sum_of_two(shape):
    return single(L.Addition(), av.TensorInfo(shape), av.TensorInfo(shape))


# Validation


def test_rules_that_met_unknown_sizes_prove_nothing():
    report = sum_of_two((None, 3)).validate()
    assert (report.ok, report.errors, report.warnings) == (True, [], [])
    assert report.unchecked == {"layer": "x0 has sizes that are not set: ?×3."}
    assert report.headline == "1 layer not fully checked"
    assert "not set" in repr(report)
    assert "not set" in report._repr_html_()
    assert sum_of_two((None, 3)).validate("armnn").headline != "No problems"
    assert "no problems" not in repr(sum_of_two((None, 3)))
    assert sum_of_two((2, 3)).validate().headline == "No problems"


def test_a_layer_that_takes_any_size_needs_none():
    assert root_of_negatives((None, 3)).validate().headline == "No problems"


def test_a_stand_in_is_unchecked_but_its_declared_shape_checks_what_follows():
    graph = single(L.StandIn(operator="Warp"), np.float32([1]), outputs=av.TensorInfo((2,)))
    graph.add(L.Pad(pad_list=[(1, 1)]), "layer")
    report = graph.validate()
    assert report.unchecked == {"layer": "armviz has no rules for layer (Warp)."}
    assert report.headline == "1 warning, 1 layer not fully checked"


def test_a_setting_that_the_data_gives_is_unchecked():
    graph = av.Graph()
    x, pads = graph.input("x", av.TensorInfo((2,))), graph.input("p", np.int32([[1, 1]]))
    graph.add(L.Pad(pad_list=[]), x, pad_list=pads, name="pad")
    assert graph.validate().unchecked == {"pad": "The data decides the sizes that pad works with."}


def test_unknown_sizes_inside_a_subgraph_leave_its_holder_unchecked():
    body = av.Graph(dialect="ONNX")
    found = body.add(L.NonZero(), body.input("x", av.TensorInfo((3,))), name="found")
    body.output(body.add(L.Reduce(reduce_operation="Sum"), found))
    branch = Subgraph.of(body.snapshot())
    layer = L.If(then_branch=branch, else_branch=branch)
    graph = single(layer, np.array([True]), np.float32([1, 0, 2]), dialect="ONNX")
    assert graph.validate().unchecked == {
        "layer": "Inside layer: The data decides the sizes that found works with."
    }


def test_the_check_command_says_what_it_left_out(tmp_path, capsys):
    sum_of_two((None, 3)).save(path := tmp_path / "m.armviz")
    assert main(["check", str(path)]) == 0
    printed = capsys.readouterr().out
    assert "No problems" not in printed
    assert "x0 has sizes that are not set" in printed
    main(["check", str(path), "--json"])
    document = json.loads(capsys.readouterr().out)
    assert (document["valid"], list(document["unchecked"])) == (True, ["layer"])


# Values


@pytest.mark.parametrize("find", [av.first_nan, av.first_infinity])
def test_none_needs_every_value(find):
    with pytest.raises(av.ArmvizError, match=r"4 layers not checked\. x: it has no data"):
        find(root_of_negatives((3,)).run())
    with pytest.raises(av.ArmvizError, match="needs every size set"):
        find(root_of_negatives((None,)))
    assert find(single(L.Floor(), np.float32([1.5]))) is None


@pytest.mark.parametrize("name", ["NaN and infinity", "Range", "Saturation"])
def test_a_measure_of_values_says_which_it_lacks(name):
    graph = single(L.Identity(), av.TensorInfo((None,), "QAsymmS8", 0.5))
    found = measured(graph, name)
    assert "No layer" not in found.remark
    (caveat,) = found.caveats
    assert caveat.startswith("2 layers not")
    assert "needs every size set" in caveat


def test_all_clears_that_have_evidence():
    plain = single(L.Floor(), np.float32([1.5]))
    assert measured(plain, "NaN and infinity").remark == "No layer makes a NaN."
    assert measured(root_of_negatives((None,)), "Saturation").remark == "No layer is quantized."
    assert measured(plain, "MACs").remark == "0 in all."


def test_an_infinity_is_pointed_to():
    graph = single(L.ElementwiseUnary(operation="Log"), np.float32([0]))
    assert measured(graph, "NaN and infinity").first == "layer"


def test_quantized_weights_are_not_called_unquantized():
    graph = av.load(public_model("dtln_dynamic_range.tflite"))
    assert measured(graph, "Saturation").remark == "Only weights are quantized."


# Costs


def product(graph, x):
    """2×4 by 4×4: 32 MACs."""
    return graph.add(L.BatchMatMul(), x, np.ones((4, 4), np.float32))


def loop_of_products(trips, *, stops_early=False):
    body = av.Graph(dialect="ONNX")
    number, going = body.input("round", np.int64(0)), body.input("going", np.bool_(True))
    x = body.input("x", av.TensorInfo((2, 4)))
    if stops_early:
        going = body.add(L.Comparison(operation="Less"), number, np.int64(1))
    body.output(going)
    body.output(product(body, x))
    graph = av.Graph(dialect="ONNX")
    trips = graph.input("trips", np.int64(3)) if trips is None else np.int64(trips)
    layer = L.Loop(body=Subgraph.of(body.snapshot()), carried=1)
    graph.add(layer, trips, None, graph.input("x", av.TensorInfo((2, 4))), name="loop")
    assert graph.validate().ok
    return graph


def test_a_loop_counts_its_body_once_a_round():
    costs = costs_of(loop_of_products(5).snapshot())
    assert (costs.macs, costs.complete) == (5 * 32, True)


@pytest.mark.parametrize(("trips", "stops_early"), [(None, False), (5, True)])
def test_a_loop_that_the_data_may_end_has_no_count(trips, stops_early):
    found = measured(loop_of_products(trips, stops_early=stops_early), "MACs")
    assert found.remark == "The total is not known."
    assert "how often" in found.caveats[0]


@pytest.mark.parametrize(
    ("known", "products", "macs"), [(True, (1, 2), 32), (False, (2, 2), 64), (False, (1, 2), None)]
)
def test_an_if_counts_the_branch_that_runs(known, products, macs):
    def branch(count):
        body = av.Graph(dialect="ONNX")
        tail = body.input("x", av.TensorInfo((2, 4)))
        for _ in range(count):
            tail = product(body, tail)
        body.output(tail)
        return Subgraph.of(body.snapshot())

    graph = av.Graph(dialect="ONNX")
    condition = np.bool_(True) if known else graph.input("c", np.bool_(True))
    layer = L.If(then_branch=branch(products[0]), else_branch=branch(products[1]))
    graph.add(layer, condition, graph.input("x", av.TensorInfo((2, 4))), name="if")
    assert costs_of(graph.snapshot()).layers["if"].macs == macs


def test_layers_that_armviz_does_not_know_are_not_free():
    class Mystery(av.Layer):
        def compute(self, site, x):
            return x

    for layer in (L.StandIn(), Mystery()):
        graph = single(layer, av.TensorInfo((2, 4)), outputs=av.TensorInfo((2, 4)))
        graph.add(L.FullyConnected(), "layer", np.ones((4, 4), np.float32))
        found = measured(graph, "MACs")
        assert found.remark == "At least 32 in all."
        assert found.caveats[0].startswith("1 layer not counted")
        assert measured(graph, "Parameters").remark == "16 in all."


def test_the_integer_lstm_has_macs():
    costs = costs_of(av.examples.playground(L.QuantizedLstm).snapshot())
    assert costs.macs == 2 * 4 * (4 * 3 + 4 * 4)  # Batch × gates × (input + recurrent weights)
