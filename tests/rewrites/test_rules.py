"""The mechanism that applies rules, tried with rules of the test's own."""

import numpy as np

import armviz as av
from armviz import layers as L
from armviz.core.ir import network as network_module
from armviz.core.ir.draft import Draft
from armviz.rewrites.rules import Exactness, apply_rules, rule

X = np.array([[1.0, -2.0, 3.0]], np.float32)


@rule(L.ElementwiseUnary, exactness=Exactness.Exact)
def negate_by_product(at):
    minus_one = at.constant(av.Tensor.of([[-1.0]]))
    at.replace_with(at.add(L.ElementwiseBinary(operation="Mul"), at.x, minus_one))
    return "Multiply by -1"


@rule(L.ElementwiseBinary, exactness=Exactness.Rounding)
def merge_products(at):
    first = at.producer(at.x)
    if not isinstance(first.layer, L.ElementwiseBinary) or not at.only_reader_of(at.x):
        return None
    x, a = first.node.sources()
    product = at.held(a).array * at.held(at.site.inputs[1].source).array
    at.become(at.layer, x, at.constant(av.Tensor.of(product)))
    return "Multiply once"


def negations(count):
    g = av.Graph()
    x = g.input("x", X)
    for n in range(count):
        x = g.add(L.ElementwiseUnary(operation="Neg"), x, name=f"neg{n}")
    g.output(x, "y")
    return g


def test_rules_apply_until_none_does():
    g = negations(5)
    network, done = apply_rules(g.snapshot(), [negate_by_product, merge_products])
    h = av.Graph.of(network)
    assert [node.layer.kind for node in network] == ["Input", "Constant", "ElementwiseBinary"]
    assert h.run().outputs["y"].tolist() == [[-1, 2, -3]]
    assert [each.rule for each in done].count("merge-products") == 4
    assert (done[0].layer, done[0].text, done[0].removed) == ("neg0", "Multiply by -1", ("neg0",))
    assert len(g) == 6


def test_a_rule_is_also_a_fix():
    g = negations(1)
    assert negate_by_product.fix(g.snapshot(), "x") is None
    fix = negate_by_product.fix(g.snapshot(), "neg0")
    g.apply(fix)
    assert not fix.changes_results
    assert "neg0" not in g
    assert g.run().outputs["y"].tolist() == [[-1, 2, -3]]


def test_a_rule_that_plans_an_invalid_layer_does_not_apply():
    @rule(L.ElementwiseUnary, exactness=Exactness.Exact)
    def lose_elements(at):
        at.become(L.Reshape(target_shape=(2,)), at.x)
        return "Reshape"

    assert apply_rules(negations(2).snapshot(), [lose_elements])[1] == []


def test_work_grows_with_the_graph_and_no_faster(monkeypatch):
    network, calls = negations(200).snapshot(), []
    for name in ("infer", "sort_layers"):
        real = getattr(network_module, name)
        counted = lambda *a, name=name, real=real, **k: calls.append(name) or real(*a, **k)  # noqa: E731
        monkeypatch.setattr(network_module, name, counted)
    apply_rules(network, [negate_by_product, merge_products])
    assert calls.count("sort_layers") == 1
    assert calls.count("infer") < 8 * 200


def test_a_draft_finds_a_new_cycle():
    draft = Draft(negations(3).snapshot())
    draft.connect(av.Handle("neg2"), "neg0", "input")
    assert [found.code for found in draft.clone().diagnostics()] == ["cycle"]
