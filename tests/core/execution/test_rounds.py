"""The values in a subgraph, round by round."""

import numpy as np
import onnx
import pytest
from onnx import helper

import armviz as av
from armviz import examples, layers as L
from armviz.analysis.conditions.looking import SampleRun
from armviz.core.errors import BlockedError, NotRunError
from armviz.core.execution.rounds import inner_run
from tests.support.graphs import BODY, EXPORTED, GATE, doubling
from tests.support.models import CASES
from tests.support.onnx_models import onnxruntime_outputs, value
from tests.support.oracles import floats


def test_each_round_of_a_loop_has_its_values():
    run = doubling().run()
    assert run[(*BODY, "doubled")].tolist() == [2, 4, 6]
    assert run.inside(*BODY, round=2)["doubled"].tolist() == [8, 16, 24]
    assert run.rounds("loop") == 3
    assert (*BODY, "doubled") in run
    assert (*BODY, "tripled") not in run
    with pytest.raises(NotRunError, match="body runs 3 times, so there is no round 3"):
        run.inside(*BODY, round=3)


def test_a_whiles_condition_runs_once_more_than_its_body():
    graph = examples.playground(L.While)
    graph.set_data(*graph.inputs, [20])
    run, name = graph.run(), [*graph][-1].name
    assert run.rounds(name) == 3
    assert run.inside(name, "body", 2)["y"].tolist() == [160]
    assert run.inside(name, "condition", 3)["y"].tolist() == [False]


def test_a_scan_gives_each_round_its_slice():
    graph, rows = av.Graph(), floats(4, 3)
    graph.add(L.Scan.example().layer, np.zeros(3, np.float32), rows, name="scan")
    inner = graph.run().inside("scan", "body", 2)
    np.testing.assert_array_equal(inner["row"], rows[2])
    np.testing.assert_allclose(inner["sum"], rows[:3].sum(0), rtol=1e-6)


def test_the_branch_of_each_round_is_onnxruntimes():
    model, feeds = onnx.load(EXPORTED), {"x": 3 * floats(2, 9, 6)}
    loop = next(node for node in model.graph.node if node.op_type == "Loop")
    body = helper.get_node_attr_value(loop, "body")
    gate = next(node for node in body.node if node.op_type == "If")
    for name, tensor in (("taken", gate.input[0]), ("gated", gate.output[0])):
        body.node.append(helper.make_node("Identity", [tensor], [f"{name}_now"]))
        body.output.append(value(f"{name}_now"))
        loop.output.append(name)
        model.graph.output.append(value(name))
    expected, run = onnxruntime_outputs(model, feeds), av.load(EXPORTED).run(feeds)

    assert run.rounds(GATE[0]) == 9
    assert {*expected["taken"].flat} == {False, True}
    for number, (taken, gated) in enumerate(zip(expected["taken"], expected["gated"], strict=True)):
        other, field = ("else_branch", "then_branch")[:: 1 if taken else -1]
        inner = inner_run(run, (*GATE, field), {GATE[:1]: number})
        np.testing.assert_allclose(*inner.outputs.values(), gated, atol=1e-5)
        with pytest.raises(NotRunError, match=f"its {other} does not run"):
            inner_run(run, (*GATE, other), {GATE[:1]: number})


def test_the_layers_before_a_fault_have_sample_values():
    graph = av.load(CASES.parent / "runtime_cases" / "reshape_inside_loop.onnx")
    run = SampleRun(graph.snapshot())
    inner = inner_run(run, ("decode", "body"))
    np.testing.assert_allclose(inner["project"], run["start"] @ inner["w"], rtol=1e-5)
    with pytest.raises(BlockedError, match="split_heads"):
        inner_run(run, ("decode", "body"), {("decode",): 1})


def test_progress_can_stop_a_loop_between_rounds():
    def stop(done, total):
        if done == 2:
            raise KeyboardInterrupt

    (graph := doubling()).run().compute(["x", "n"])
    assert graph.run(progress=stop).inside(*BODY, round=1)["x"].tolist() == [2, 4, 6]
    with pytest.raises(KeyboardInterrupt):
        graph.run(progress=stop).rounds("loop")


def test_a_trace_and_a_reproducer_have_the_values_of_the_call():
    graph, path = doubling(), (*BODY, "doubled")
    assert av.trace(graph, path, (1,))["x"].tolist() == [False, True, False]
    assert av.reproducer(graph, path).inputs["x"].tolist() == [1, 2, 3]
    assert av.cut(graph, outputs=[path]).run()["doubled"].tolist() == [2, 4, 6]
