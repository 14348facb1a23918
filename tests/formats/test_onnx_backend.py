from tests.support.onnx_backend import cases, outcome


def test_single_node_cases_pass_or_are_refused():
    outcomes = {case.name: outcome(case) for case in cases() if len(case.model.graph.node) == 1}
    assert {name: how for name, (status, how) in outcomes.items() if status == "wrong"} == {}
    assert sum(status == "pass" for status, _ in outcomes.values()) >= 650
