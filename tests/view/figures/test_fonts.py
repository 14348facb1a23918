"""Any name can be read in a figure, and found in an SVG."""

import io
from xml.etree import ElementTree

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib.font_manager import fontManager

import armviz as av
from armviz import layers as L
from armviz.cli import main
from armviz.view.figures import fonts

pytestmark = pytest.mark.filterwarnings("error")  # matplotlib warns of each empty box.

NAME = "卷积_1"


@pytest.fixture(autouse=True)
def only_dejavu(monkeypatch):
    fonts.legible("×")  # The system's fonts are listed now, and so stay out below.
    dejavu = [font for font in fontManager.ttflist if font.name.startswith("DejaVu")]
    monkeypatch.setattr(fontManager, "ttflist", dejavu)


def named(*names):
    graph = av.Graph()
    x = graph.input("x", np.ones(2, np.float32))
    for name in names:
        graph.add(L.Floor(), x, name=name)
    return graph


def saved(figure, kind):
    figure.savefig(buffer := io.BytesIO(), format=kind)
    return buffer.getvalue()


def texts_in(svg):
    return [each.text for each in ElementTree.fromstring(svg).iter() if each.tag.endswith("}text")]


def install_font(path, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 900))
    pen.lineTo((900, 0))
    pen.closePath()
    glyphs = {".notdef": TTGlyphPen(None).glyph(), "triangle": pen.glyph()}
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=900, descent=-100)
    builder.setupNameTable({"familyName": "Triangles", "styleName": "Regular", "psName": "T"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    fontManager.addfont(path)


def test_an_installed_font_that_has_the_glyphs_is_used(tmp_path):
    install_font(tmp_path / "triangles.ttf", "卷积")
    figure = av.draw(named(NAME))
    assert NAME in [text.get_text() for text in figure.axes[0].texts]
    assert saved(figure, "png")
    assert b"Triangles" in saved(figure, "svg")


@pytest.mark.parametrize("kind", ["png", "pdf"])
def test_with_no_such_font_a_name_is_spelled_out_and_stays_distinct(kind):
    figure = av.draw(named(NAME, "甲卷积卷积卷积卷积", "乙卷积卷积卷积卷积"))
    assert saved(figure, kind)
    first, second, third = (t.get_text() for t in figure.axes[0].texts if "\\u" in t.get_text())
    assert first == r"\u5377\u79ef_1"
    assert "7532" in second
    assert "4e59" in third


def test_the_text_of_an_svg_is_the_true_text(tmp_path):
    graph = named(NAME, "<a & b>")
    assert {NAME, "<a & b>", "Floor"} <= set(texts_in(saved(av.draw(graph), "svg")))
    assert "<a & b>" in texts_in(saved(av.draw_layer(graph, "<a & b>"), "svg"))
    graph.save(tmp_path / "g.armviz")
    main(["draw", str(tmp_path / "g.armviz"), "-o", str(tmp_path / "g.svg")])
    assert NAME in texts_in((tmp_path / "g.svg").read_bytes())
