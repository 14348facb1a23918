"""Saving as .onnx, judged by ONNX's checker and ONNX Runtime."""

from collections import Counter
from dataclasses import replace

import numpy as np
import onnx
from onnx.shape_inference import InferenceError

import armviz as av
from armviz.core.execution.subgraph import Subgraph
from armviz.formats.onnx.checks.opsets import header_of
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from scripts.sweeps.onnx.oracles import checker_accepts
from tests.support.onnx_backend import cases, outcome
from tests.support.onnx_models import onnxruntime_outputs


def saved(graph, force=False):
    return onnx.load_from_string(to_bytes(graph.snapshot(), ".onnx", validate, force))


def after_a_stop(graph):
    return av.load(to_bytes(graph.snapshot(), ".armviz", validate))


def assert_runs_alike(graph, feeds, tolerance=1e-5):
    """Returns the saved model."""
    model = saved(graph)
    assert checker_accepts(model.SerializeToString())
    expected, actual = graph.run(feeds).outputs, onnxruntime_outputs(model, feeds)
    assert [*actual] == [*expected]
    for name, values in actual.items():
        assert (values.dtype, values.shape) == (expected[name].dtype, expected[name].shape)
        np.testing.assert_allclose(values, expected[name], tolerance, tolerance)
    return model


def layers_alone(model):
    """The model's graph with nothing of its file but the opsets."""
    graph = av.load(model)
    with graph.editing() as network:
        _forget(network)
        network.set_options(replace(network.options, header=header_of(model)))
    return graph


def _forget(network):
    for node in [*network]:
        held = {k: _inside(v) for k, v in vars(node.layer).items() if isinstance(v, Subgraph)}
        network.update(replace(node, layer=node.layer.replace(**held), record=None, origin=None))


def _inside(subgraph):
    _forget(network := subgraph.network.clone())
    return Subgraph(network, subgraph.inputs, subgraph.outputs)


def main():
    """Write each of ONNX's node cases that armviz passes from its layers, and run the result."""
    counts = Counter()
    for case in (each for each in cases() if outcome(each)[0] == "pass"):
        try:
            model = saved(layers_alone(case.model))
            onnx.checker.check_model(model, full_check=True)
            status, detail = outcome(replace(case, model=model))
        except (av.SaveError, onnx.checker.ValidationError, InferenceError) as error:
            status, detail = "refused", " ".join(str(error).split())
        counts[status] += 1
        if status != "pass":
            print(f"{status:8}{case.name}: {detail:.220}")
    print(dict(counts))


if __name__ == "__main__":
    main()
