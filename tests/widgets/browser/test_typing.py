"""What is typed arrives exactly, or is refused beside its box. No gesture is lost or doubled."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.widgets.browser.gestures import add_layer, box, card, select, type_into

FILL = "g = examples.tour(); av.explore(g, 'grey')"
RESIZE = "g = examples.tour(); av.explore(g, 'resize')"
VALUE, HEIGHT = "g['grey'].descriptor.value", "g['resize'].descriptor.target_height"


def test_numbers_arrive_as_typed(any_kernel):
    notebook, page = any_kernel, any_kernel.page
    notebook.show(FILL)
    for text in ("3.14159", "0.001", "224", "-3", "1e-5", "0.0137", "31.4159"):
        type_into(box(page, "value"), text)
        notebook.expect_python(VALUE, float(text))
        expect(box(page, "value")).to_have_value(text)
    select(page, "resize")
    for text, number in (("224", 224), ("-3", -3), ("1e9", 10**9)):
        type_into(box(page, "target_height"), text, then="Tab")
        notebook.expect_python(HEIGHT, number)


def test_a_late_answer_does_not_replace_what_is_being_typed(notebook):
    page = notebook.page
    notebook.show(RESIZE)
    notebook.python("lag = 0.3")
    page.locator(".armviz-field-target_height .noUi-handle").press("ArrowRight")
    type_into(box(page, "target_height"), "22", then=None)
    expect(page.locator(".armviz-output-shape")).to_have_text("1×21×20×3")
    page.wait_for_timeout(100)  # The form's own answer follows the shape's.
    page.keyboard.type("4")
    page.keyboard.press("Enter")
    type_into(box(page, "target_width"), 137)
    expect(page.locator(".armviz-output-shape")).to_have_text("1×224×137×3")
    expect(box(page, "target_height")).to_have_value("224")


def test_escape_takes_typing_back(notebook):
    notebook.show(RESIZE)
    type_into(box(notebook.page, "target_height"), 77, then="Escape")
    type_into(box(notebook.page, "target_width"), 13)
    expect(notebook.page.locator(".armviz-output-shape")).to_have_text("1×20×13×3")
    expect(box(notebook.page, "target_height")).to_have_value("20")


def test_what_is_no_whole_number_is_refused_beside_its_box(notebook):
    page = notebook.page
    notebook.show(RESIZE)
    refusal = page.locator(".armviz-field-target_height .armviz-refusal")
    reasons = {"1.5": "not a whole", "2,5": "ambiguous", "abc": "not a number", "": "is needed"}
    for text, reason in reasons.items():
        type_into(box(page, "target_height"), text)
        expect(refusal).to_contain_text(reason)
        expect(box(page, "target_height")).to_be_focused()
        expect(box(page, "target_height")).to_have_value(text)
        assert notebook.value_of(HEIGHT) == 20
    type_into(box(page, "target_height"), 20)
    expect(refusal).to_have_count(0)


def test_a_drag_edits_and_ends_where_the_handle_is(any_kernel):
    notebook, page = any_kernel, any_kernel.page
    notebook.show(RESIZE)
    handle = page.locator(".armviz-field-target_height .noUi-handle")
    handle.hover()
    page.mouse.down()
    at = handle.bounding_box()
    page.mouse.move(at["x"] - 30, at["y"], steps=15)
    page.mouse.up()
    position = round(float(handle.get_attribute("aria-valuenow")))
    assert position < 20
    notebook.expect_python(HEIGHT, position)
    expect(box(page, "target_height")).to_have_value(str(position))


def test_a_click_that_ends_a_renaming_counts(any_kernel):
    notebook, page = any_kernel, any_kernel.page
    notebook.show(RESIZE)
    type_into(page.locator(".armviz-name"), "smaller", then=None)
    page.get_by_role("button", name="NearestNeighbor").click(delay=120)
    notebook.expect_python("'smaller' in g and g['smaller'].descriptor.method", "NearestNeighbor")
    page.get_by_role("tab", name="Connections").click()
    type_into(page.locator(".armviz-name"), "tiny", then=None)
    page.get_by_label("declared").click(delay=120)
    notebook.expect_python("'tiny' in g and g['tiny'].declared[0] is not None", True)
    expect(page.get_by_label("Declared shape of output 0")).to_be_visible()
    expect(page.get_by_label("declared", exact=True)).to_be_focused()


def test_a_switch_that_shows_or_hides_a_field_keeps_the_focus(notebook):
    page = notebook.page
    notebook.show("g = examples.tour(); av.explore(g, 'pad')")
    for mode, fields in (("Constant", 1), ("Symmetric", 0)):
        page.get_by_role("button", name=mode).click()
        expect(page.locator(".armviz-field-pad_value")).to_have_count(fields)
        expect(page.get_by_role("button", name=mode)).to_be_focused()


def test_parts_of_a_declaration_typed_in_quick_succession_all_arrive(notebook):
    page = notebook.page
    notebook.show(
        "g = chain(av.TensorInfo((2, 3), 'QAsymmU8', 0.5, 7), floor=L.Identity())\n"
        "g.declare('floor', g['floor'].outputs[0]); av.explore(g)"
    )
    page.get_by_role("tab", name="Connections").click()
    scale = page.get_by_label("Declared scale of output 0")
    type_into(scale, "")
    notice = page.locator(".armviz-notice")
    expect(notice).to_have_text("A quantized tensor needs a number for its scale.")
    assert 0 < notice.bounding_box()["y"] - scale.bounding_box()["y"] < 40
    expect(scale).to_have_value("0.5")
    notebook.python("lag = 0.3")
    type_into(scale, 0.0137, then="Tab")
    page.keyboard.type("31", delay=200)
    page.keyboard.press("Enter")
    declared = "[(info := g['floor'].declared[0]).scale, info.offset]"
    notebook.expect_python(declared, [0.0137, 31])


@pytest.mark.parametrize("pause", [0, 350], ids=["at once", "after the answer"])
def test_a_double_click_is_one_action(notebook, pause):
    page = notebook.page
    notebook.show(
        "g = chain(ramp(2, 2), a=L.Pad(pad_list=[(-1, 0), (0, 0)]), b=L.Floor(), c=L.Floor())\n"
        "g.add(L.Pad(pad_list=[(-1, 0), (0, 0)]), 'x', name='d'); av.explore(g)"
    )

    def double_click(locator):
        locator.hover()
        for count in (1, 2):
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            page.wait_for_timeout(pause)

    double_click(page.locator(".armviz-fix").first)
    select(page, "b")
    assert notebook.value_of("len(g.validate().errors)") == 1
    double_click(page.get_by_role("button", name="Delete", exact=True))
    expect(card(page, "b")).to_have_count(0)
    select(page, "x")
    assert notebook.value_of("sorted(layer.name for layer in g)") == ["a", "c", "d", "x"]


def test_delete_on_an_outputs_pill_removes_only_that_mark(notebook):
    page = notebook.page
    notebook.show("g = chain(ramp(2), floor=L.Floor()); g.output('floor', 'z'); av.explore(g)")
    page.locator(".armviz-pill-title", has_text="z").click(force=True)
    page.keyboard.press("Delete")
    notebook.expect_python("[len(g), *g.outputs]", [2, "y"])


def test_a_corrected_file_can_be_picked_again(notebook, tmp_path):
    page, path = notebook.page, tmp_path / "data.npy"
    notebook.show("g = chain(ramp(2), floor=L.Floor()); av.explore(g)")
    page.get_by_role("button", name="Input").click()
    for data in (np.float32([1, 2, 3]), np.float32([31.5, -3])):
        np.save(path, data)
        with page.expect_file_chooser() as chooser:
            page.get_by_text("Upload…").click()
        assert page.locator("input[type=file]").last.input_value() == ""
        chooser.value.set_files(path)
        expect(page.locator(".armviz-notice:visible")).to_have_count(int(len(data) == 3))
    notebook.expect_python("g.run()['floor'].tolist()", [31, -3])


def test_the_second_click_on_a_menus_item_reaches_nothing_beneath(notebook):
    page = notebook.page
    notebook.show(RESIZE)
    menu = page.locator(".armviz-menu-holder", has_text="Colour by")
    menu.locator(".armviz-drops").click()
    item = page.get_by_role("button", name="Saturation")
    for beneath in (page.get_by_role("button", name="NCHW"), page.locator(".noUi-base").first):
        at, to = item.bounding_box(), beneath.bounding_box()
        shift = f"{to['x'] - at['x']}px {to['y'] - at['y'] - 4}px"  # Wherever a width may put it.
        menu.locator(".armviz-menu").evaluate("(menu, by) => menu.style.translate = by", shift)
        page.mouse.dblclick(to["x"] + 12, to["y"] + 2)
        expect(item).to_be_hidden()
        menu.locator(".armviz-menu").evaluate("menu => menu.style.translate = ''")
        menu.locator(".armviz-drops").click()
    select(page, "pad")
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()


def test_a_click_counts_though_leaving_a_box_moves_its_button(notebook):
    notebook.show(RESIZE)
    type_into(box(notebook.page, "target_height"), "2,5", then=None)
    notebook.page.get_by_role("button", name="NearestNeighbor").click(delay=300)
    notebook.expect_python("g['resize'].descriptor.method", "NearestNeighbor")


def test_delete_before_the_kernel_has_answered_removes_the_new_layer(notebook):
    notebook.show(RESIZE)
    select(notebook.page, "pad")
    notebook.python("lag = 0.3")
    notebook.page.keyboard.type("arelu")
    for key in ("Enter", "Delete"):
        notebook.page.keyboard.press(key)
    select(notebook.page, "grey")
    assert notebook.value_of("['pad' in g, 'relu' in g]") == [True, False]


def test_an_outputs_pill_is_let_go_when_the_selection_moves(notebook):
    page = notebook.page
    notebook.show(RESIZE)
    page.locator(".armviz-pill-title", has_text="stack").click(force=True)
    page.get_by_placeholder("Search layers").fill("pad")
    expect(page.locator(".armviz-name")).to_have_value("pad")
    add_layer(page, "ReLu")
    assert notebook.value_of("str(g['relu'].inputs['input'])") == "pad"


def test_arrow_keys_walk_a_menu_of_sources(any_kernel):
    notebook, page = any_kernel, any_kernel.page
    notebook.show("g = chain(ramp(2), **{name: L.Floor() for name in 'abcde'}); av.explore(g, 'e')")
    page.get_by_role("tab", name="Connections").click()
    for _ in range(4):
        page.get_by_label("Source of input").press("ArrowUp")
        page.wait_for_timeout(200)
    notebook.expect_python("str(g['e'].inputs['input'])", "x")


def test_undo_follows_text_that_was_typed_twice(notebook):
    page = notebook.page
    notebook.show(RESIZE)
    for _ in range(2):
        type_into(box(page, "target_height"), 27)
    page.keyboard.press("Control+z")
    expect(page.locator(".armviz-output-shape")).to_have_text("1×20×20×3")


def test_a_click_on_a_sliders_track_gives_it_the_keys(notebook):
    notebook.show(RESIZE)
    notebook.page.locator(".noUi-base").first.click(position={"x": 8, "y": 2})
    expect(notebook.page.locator(".noUi-handle").first).to_be_focused()
