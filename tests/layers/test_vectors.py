"""Every case that the real Arm NN ran."""

import pytest

import armviz as av
from armviz import layers as L
from armviz.core.errors import DataError, NoWorkloadError
from tests.support.vectors import assert_matches, build, read_cases

CASES = [case for case in read_cases() if hasattr(L, case["layer"])]


def cases(kind):
    chosen = [case for case in CASES if case.get("error_kind") == kind]
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case["id"])


@cases(None)
def test_values(case):
    graph, handles = build(case)
    assert graph.validate().diagnostics == ()
    run = graph.run()
    for handle, tensor in zip(handles, case["outputs"], strict=True):
        assert graph["layer"].outputs[handle.index].shape == tuple(tensor["shape"])
        if "data" in tensor:
            assert_matches(run[handle], tensor, exact=case.get("exact", False))


@cases("invalid")
def test_invalid_is_rejected_on_its_layer(case):
    graph, _ = build(case)
    errors = graph.validate().errors
    assert {error.layer for error in errors} <= {"layer"}
    assert av.Code.LAYER_BUG not in {error.code for error in errors}
    is_fault_in_data = case["id"].endswith("invalid-index")
    assert errors or is_fault_in_data
    with pytest.raises(av.ArmvizError if errors else DataError, match="layer: "):
        graph.run()["layer"]


@cases("unsupported")
def test_unsupported_is_computed_or_has_no_workload(case):
    graph, _ = build(case)
    assert graph.validate().errors == []
    if case["id"].endswith("no-workload"):
        with pytest.raises(NoWorkloadError, match="no workload"):
            graph.run()["layer"]
    else:
        value, info = graph.run()["layer"], graph["layer"].outputs[0]
        assert (value.shape, value.dtype) == (info.shape, info.dtype.numpy)
