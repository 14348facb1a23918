"""Named sizes in tables, explanations, cards, figures and saved forms, and values to look at."""

import warnings
from io import BytesIO

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.analysis.conditions.looking import SampleRun
from armviz.core.tensors.shapes import as_dims
from armviz.view.graph.scene import Scene
from armviz.view.wording import brief_shape
from tests.support.graphs import pyramid


def test_tables_and_reports_give_formulas_and_conditions():
    g = pyramid()
    assert "N×⌊H/4⌋×⌊W/4⌋×16" in repr(g)
    for text in (repr(g), g._repr_html_(), repr(g.validate()), g.validate()._repr_html_()):
        assert "needs that H is a multiple of 4." in text
    g.set_sizes(H=6, W=8)
    assert [*g.validate().conditions.values()] == [False, True]
    assert "H is a multiple of 4 (broken)" in repr(g.validate())


def test_the_table_counts_what_validate_does():
    g = av.Graph(dialect="ONNX")
    g.add(L.Reshape(target_shape=[5, 2]), g.input("x", av.TensorInfo("seq x 2")))
    assert g.validate().headline == "1 warning"
    assert repr(g).splitlines()[0].endswith("1 warning")


def test_an_explanation_has_the_formula_beside_the_number_while_it_is_true():
    g = pyramid()
    g.set_sizes(N=1, H=8, W=12)
    lines = repr(g.explain("quarter")).splitlines()
    assert lines[0].endswith("1×4×6×4 → 1×2×3×16 = N×⌊H/4⌋×⌊W/4⌋×16")
    assert lines[2].endswith("= 2 = ⌊H/4⌋")
    assert str(g.to_networkx().edges["quarter", "last", "input"]["dims"][1]) == "⌊H/4⌋"
    g.set_sizes(H=6)
    assert "⌊H/4⌋" not in repr(g.explain("last"))


def test_a_long_shape_keeps_all_its_axes_and_numbers():
    dims = as_dims(("batch_size", 12, "sequence_length", "past_length + sequence_length", 1234567))
    brief = brief_shape(dims, 40)
    assert len(brief) <= 40
    assert [word[:4] for word in brief.split("×")] == ["batc", "12", "sequ", "(pas", "1234"]
    assert brief.endswith("…)×1234567")


def test_a_long_label_gets_room_before_the_next_edge():
    g = av.Graph()
    x = g.input("x", av.TensorInfo(("batch_size", "sequence_length", 384)))
    relu = g.add(L.Activation(function="ReLu"), x, name="relu")
    g.add(L.Addition(), relu, x)
    scene = Scene(g.snapshot())
    card = scene.card_of(("relu",))
    assert scene.cards[card]["label"] == "batch_size×sequence_length×384"
    lanes = [x for edge in scene.edges for x in edge.route[::3] if x > scene.x[card] + 98]
    assert min([*lanes, scene.bounds[2]]) >= scene.x[card] + 6 * 30


def test_figures_have_the_glyphs_and_names_stay_text():
    g = av.Graph(dialect="ONNX")
    x = g.input("x", av.TensorInfo(("“$a$<b>”", "2*ceil(H/2)", "W//3")))
    g.output(g.add(L.Activation(function="ReLu"), x))
    with warnings.catch_warnings(action="error"):
        av.draw(g).savefig(BytesIO(), format="png")
    assert "“$a$<b>”×2·⌈H/2⌉×⌊W/3⌋" in [text.get_text() for text in av.draw(g).axes[0].texts]
    assert "<b>”" not in g._repr_html_()


@pytest.mark.parametrize("sizes", [{}, {"H": 8}])
def test_code_and_files_keep_the_names(sizes, tmp_path):
    g = pyramid()
    g.declare("half", av.TensorInfo(("N", "H//2", "W//2", 4)))
    g.add(L.Input(shape=(None,), size_names=("odd, <name>",)), name="odd")
    g.set_sizes(sizes)
    g.save(tmp_path / "g.armviz")
    exec(g.to_code(), scope := {})
    for copy in (scope["g"], av.load(tmp_path / "g.armviz")):
        assert copy.sizes == {"N": None, "H": None, "W": None, "odd, <name>": None} | sizes
        assert str(copy["half"].declared[0]) == "Float32 N×⌊H/2⌋×⌊W/2⌋×4"


def test_values_come_at_sizes_that_work_and_the_graph_stays_free():
    g = pyramid()
    g.set_sizes(W=12)
    run = SampleRun(g.snapshot())
    assert (run.guessed, run["last"].shape) == ({"N": 1, "H": 64}, (1, 16, 3, 16))
    assert g.sizes == {"N": None, "H": None, "W": 12}
    assert av.trace(g, "last", (0, 0, 0, 0))["image"].sum() == 1
    with pytest.raises(av.ArmvizError, match="no data"):
        g.run()["last"]


def test_an_inputs_data_gives_its_sizes_to_the_others():
    g = av.Graph(dialect="ONNX")
    x = g.input("x", np.ones((3, 2), np.float32), av.TensorInfo("N x 2"))
    g.add(L.Concat(concat_axis=1), x, g.input("y", av.TensorInfo("N x M")), name="both")
    assert SampleRun(g.snapshot())["both"].shape == (3, 2 + 8)


def test_an_edit_keeps_the_values_before_it_and_only_those():
    g = pyramid()
    before = SampleRun(g.snapshot())
    values = before["last"], before["quarter"]
    g.edit("last", function="Square")
    after = SampleRun(g.snapshot())
    assert after["quarter"] is values[1]
    np.testing.assert_array_equal(after["last"], values[1] ** 2)
    g.edit("mask", sample="Ramp")
    assert SampleRun(g.snapshot()).pending(["half"]) == ["mask", "masked", "half"]
    g.remove("last")
    g.add(L.Activation(function="Linear", a=0, b=7), "quarter", name="last")
    assert (SampleRun(g.snapshot())["last"] == 7).all()
