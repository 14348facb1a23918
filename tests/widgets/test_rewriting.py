"""The explorer's Rewrite menu and Changes tab."""

import numpy as np

import armviz as av
from armviz import layers as L
from armviz.examples import chain
from tests.support.explorers import Driver
from tests.support.onnx_models import one_node


def with_idle_layer():
    neg = L.ElementwiseUnary(operation="Neg")
    return chain(np.float32([[1, -2]]), first=neg, idle=L.Identity(), second=neg, third=neg)


def test_simplifying_lists_its_changes_and_is_one_step_to_undo():
    driver = Driver(with_idle_layer())
    driver.do("simplify")
    assert "idle" not in driver.graph
    assert driver.inspector["tab"] == "changes"
    (rule,) = driver.changes["rules"]
    assert (rule["rule"], rule["rows"][0]["layer"]) == ("remove-idle", "second")
    driver.do("simplify")
    assert driver.notice["text"].startswith("Nothing to simplify")
    driver.do("undo")
    assert "idle" in driver.graph
    assert (driver.changes, driver.inspector["tab"]) == (None, "values")


def test_a_graph_simplified_in_python_opens_with_its_changes():
    assert Driver(av.simplify(with_idle_layer())).changes["rules"][0]["count"] == 1


def test_a_cut_keeps_the_values_on_show():
    driver = Driver(with_idle_layer())
    driver.do("cut_at", layer="second", is_start=False)
    driver.do("cut_at", layer="idle", is_start=True)
    assert [layer.name for layer in driver.graph] == ["idle", "second"]
    assert driver.graph.run().outputs["second"].tolist() == [[1, -2]]
    driver.do("cut_at", layer="second", is_start=True)
    assert "no layer between" in driver.notice["text"]


def test_a_refused_armnn_file_offers_the_port_which_is_one_step_to_undo():
    ui = Driver(av.load(one_node("Erf", np.float32([0, 1]))[0]))
    ui.do("save", suffix="armnn", view="first")
    assert ui.notice["offersPort"]
    ui.do("port")
    assert (ui.graph.dialect, ui.notice) == ("ArmNN", None)
    assert [each["rule"] for each in ui.changes["rules"]] == ["composed-function"]
    ui.do("undo")
    assert ui.graph.dialect == "ONNX"
