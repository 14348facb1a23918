"""The page to share, opened from a file."""

import json
import random
import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import armviz as av
from armviz import examples, layers as L
from armviz.cli import main
from armviz.view.graph.cards import WIDTH
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.scene import Scene
from tests.support.graphs import EXPORTED
from tests.support.models import CASES
from tests.support.onnx_models import exported_by_torch
from tests.widgets.browser.gestures import card, group

VIT = EXPORTED.with_name("baked_vit_batch.onnx")
SECOND_BROKEN = CASES.with_name("runtime_cases") / "two_signatures_second_broken.tflite"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "page.html"


@pytest.fixture
def visit(lab, path):
    """No page may make a request or log an error."""
    visits = []
    yield lambda: visits.append(lab.open_file(path)) or visits[-1][0]
    for page, errors, requests in visits:
        page.close()
        assert (errors, requests) == ([], [path.as_uri()])


def test_groups_search_and_fields(visit, path):
    assert main(["draw", str(VIT), "-o", str(path)]) == 0
    page = visit()
    expect(page.locator(".armviz-name")).to_have_value(VIT.name)
    toggle = group(page, "layers.0…2 ×3").locator(".armviz-toggle")
    place = toggle.bounding_box()
    toggle.click()
    expect(page.locator(".armviz-frame")).to_have_count(1)
    assert toggle.bounding_box() == pytest.approx(place, abs=0.5)

    second = [x.name for x in av.load(VIT) if x.layer.kind == "Softmax"][1]
    page.locator(".armviz-search input").press_sequentially("softmax")
    page.keyboard.press("Enter")
    expect(page.locator(".armviz-count")).to_have_text("2 of 3")
    expect(card(page, second)).to_be_in_viewport()
    expect(page.locator(".armviz-facts")).to_contain_text("beta1")
    page.get_by_role("button", name="Close all groups").click()
    expect(page.locator(".armviz-frame")).to_have_count(0)
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".armviz-page")).to_have_css("background-color", "rgb(33, 33, 33)")


def test_the_save_menus_page_opens_at_a_fault_with_its_cause(notebook, visit, path):
    notebook.show(f"av.explore(av.load({str(SECOND_BROKEN)!r}))")
    notebook.page.locator(".armviz-toolbar").get_by_role("button", name="Save").click()
    with notebook.page.expect_download() as download:
        notebook.page.get_by_role("button", name="Page to share").click()
    download.value.save_as(path)
    page = visit()
    expect(card(page, "centred")).to_contain_class("armviz-is-error armviz-is-selected")
    expect(page.locator(".armviz-cause")).to_contain_text("Axis 1 of centre is 3")
    page.locator(".armviz-operands").get_by_role("button", name="code").click()
    expect(page.locator(".armviz-name")).to_have_value("code")


def test_names_stay_text(visit, path):
    names = [
        "</script><img src=x>",
        "<!--<script>",
        "\"'{code}&amp;",
        "a\u202eb\ud800",
        "__proto__",
    ]
    g = examples.chain(examples.ramp(2), **dict.fromkeys(names, L.Floor()))
    g.add(L.Reshape(target_shape=(3,)), names[0], name="<b>bold</b>")
    g.save(path)
    page = visit()
    expect(page.locator(".armviz-problem")).to_contain_text("<b>bold</b>: ")
    shown = page.locator(".armviz-card > .armviz-muted").all_text_contents()
    assert set(shown) == {*names, "<b>bold</b>"} - {names[3]} | {"a\\u202eb\\ud800"}
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_it_holds_no_values_and_no_paths(path):
    model = exported_by_torch()
    model.doc_string = "Trained in /home/ann"
    path.with_name("m.onnx").write_bytes(model.SerializeToString())
    g = av.load(path.with_name("m.onnx"))
    g.set_data("x", np.float32([61_803, 61_804]))
    g.add(L.Multiplication(), "x", np.float32([27_182]))
    g.add(L.Addition(), g.input("ids", np.int32([14_142, 14_143])), np.int32([31_415, 31_416]))
    g.add(L.Activation(function="BoundedReLu"), "x", a=np.float32(57_721))
    g.add(L.Reshape(target_shape=(2,)), "x", target_shape=np.int32([1, -1]))
    g.save(path)
    text = path.read_text("utf-8")
    assert "net.py:6" in text
    assert "= [1, -1]" in text
    assert not re.findall(
        rf"6180|2718|1414|3141|5772|0\.7312|/ann|{re.escape(str(path.parent))}", text
    )


def stretched(page, opened):
    """The page keeps its scene to itself, so its function is called once more."""
    module = (Path(av.__file__).parent / "widgets/static/page/stretching.js").read_text()
    script = f"""keys => {{
        const CARD_WIDTH = {WIDTH};
        {re.sub("(?m)^import .*|^export ", "", module)}
        const contents = JSON.parse(document.getElementById("armviz-contents").textContent);
        const opened = contents.groups.flatMap(({{ key }}, at) => keys.includes(key) ? at : []);
        return JSON.stringify(stretchedScene(contents, new Set(opened.filter(Boolean))).scene);
    }}"""
    return json.loads(page.evaluate(script, opened))


@pytest.mark.parametrize("model", [VIT, EXPORTED])
def test_the_stretched_scene_has_the_explorers_edges_and_no_overlap(visit, path, model):
    (g := av.load(model)).save(path)
    outline = Outline(g.snapshot())
    opened = random.Random(0).sample(sorted(outline.by_key), len(outline.by_key) * 4 // 5)
    check_stretched(stretched(visit(), opened), Scene(g.snapshot(), outline, opened))


def check_stretched(scene, expected):
    def edges(cards, listed):
        keys = [(x["layer"], x["title"], x.get("group"), *x.get("within", ())) for x in cards]
        return {(keys[source], keys[target]) for source, target, *_ in listed}

    cards, x, y = scene["cards"], scene["x"], scene["y"]
    assert edges(cards, scene["edges"]) == edges(expected.cards, expected.edges)
    for source, target, _, route in scene["edges"]:
        assert route[0] == pytest.approx(x[source])
        assert abs(route[-3] - x[target]) < WIDTH / 2
        assert route[-1] == pytest.approx(y[target])
    boxes = [
        (x[at] - WIDTH / 2, y[at], x[at] + WIDTH / 2, y[at] + each["height"])
        for at, each in enumerate(cards)
    ]
    frames = {at: (left, y[at], right, bottom) for at, left, _, right, bottom in scene["frames"]}
    for (first, a), (_, b) in combinations(enumerate(frames.get(*x) for x in enumerate(boxes)), 2):
        is_apart = a[2] <= b[0] or b[2] <= a[0] or a[3] <= b[1] or b[3] <= a[1]
        is_inside = a[0] <= b[0] and a[1] <= b[1] and b[2] <= a[2] and b[3] <= a[3]
        assert is_apart or (is_inside and first in frames)
