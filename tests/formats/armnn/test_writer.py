"""The .armnn writer.

Its bytes are held to the files that Arm NN's own serializer wrote, in armnn_serialized.zip. With
ARMNN_PYTHON set, the hand-built graphs also run in the real Arm NN.
"""

import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.cli import main
from armviz.formats.armnn.schema import SCHEMA
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from scripts.sweeps.armnn.runtime import run_in_armnn
from scripts.sweeps.saving.armnn import difference, valid_vectors, vector_graph
from tests.formats.armnn.hand_built import GRAPHS, built, lstm, real, using
from tests.support.models import CASES
from tests.support.vectors import array_of, assert_matches

with zipfile.ZipFile(Path(__file__).with_name("armnn_serialized.zip")) as archive:
    FILES = {name: archive.read(name) for name in archive.namelist() if name.endswith(".armnn")}


def written(graph, suffix=".armnn", force=False):
    return to_bytes(graph.snapshot(), suffix, validate, force)


def plain(value):
    """A table as nested data, without what two writers may fairly choose differently."""
    if isinstance(value, Table):
        free = {"index", "source", "is_constant", "overriding_info"}
        return {name: plain(each) for name, each in value.as_dict().items() if name not in free}
    if isinstance(value, float):
        return np.float32(value)
    if isinstance(value, np.ndarray):
        return value.tolist()
    return [*map(plain, value)] if isinstance(value, list) else value


def layers_of(data):
    tables = (each.layer for each in SCHEMA.root("Graph", data).layers)
    return {getattr(table, "binding", table).base.name: table for table in tables}


def bindings(data):
    graph = SCHEMA.root("Graph", data)
    ids = {name: t.binding.id for name, t in layers_of(data).items() if hasattr(t, "binding")}
    return ids, graph.input_ids.tolist(), graph.output_ids.tolist()


def test_an_unedited_file_is_written_as_arm_nn_wrote_it():
    for name, original in FILES.items():
        if name.startswith(("Lstm-s1-000", "Rank", "TransposeConvolution2d")):
            continue  # Arm NN cannot read the first two back, and misnumbers the last's type.
        ours = written(av.load(written(av.load(original), ".armviz")))
        for layer, table in layers_of(original).items():
            assert plain(layers_of(ours)[layer]) == plain(table), name
        assert bindings(ours) == bindings(original)
        assert plain(SCHEMA.root("Graph", ours).versions) == plain(
            SCHEMA.root("Graph", original).versions
        )


def test_vectors_keep_their_values():
    for number, case in enumerate(valid_vectors()):
        if number % 13 == 0 or "armnn_bug" in case:
            graph = av.load(written(vector_graph(case)))
            assert graph.validate("armnn").ok, case["id"]
            run = graph.run(
                {name: array_of(case["inputs"][int(name[2:])]) for name in graph.inputs}
            )
            for name, actual in run.outputs.items():
                assert_matches(actual, case["outputs"][int(name[3:])], exact=case.get("exact"))


@pytest.mark.parametrize("name", GRAPHS)
def test_lowering_keeps_the_values(name):
    graph = GRAPHS[name]
    data, run = written(graph), graph.run()
    feeds, again = {name: np.atleast_1d(run[name]) for name in graph.inputs}, av.load(data)
    assert (again.validate("armnn").diagnostics, [*again.outputs]) == ((), [*graph.outputs])
    assert difference(None, run.outputs, again.run(feeds).outputs) is None
    if "ARMNN_PYTHON" in os.environ:
        answer = run_in_armnn(data, ".armnn", feeds, graph.outputs)
        assert (answer.refusal or difference(None, run.outputs, answer.outputs)) is None


def test_what_the_deserializer_misreads_is_kept_from_it():
    functions = [
        t.descriptor.function
        for t in layers_of(written(GRAPHS["soft relu"])).values()
        if t.table_name == "Activation"
    ]
    assert functions == ["Linear", "ReLu"]
    views = layers_of(written(GRAPHS["unread view"]))["splitter"].descriptor.origins.view_origins
    assert [view.data[1] for view in views] == [1, 0, 3]
    assert (
        len(
            layers_of(written(GRAPHS["lstm, output only"]))[
                "lstm"
            ].gates.cell_to_input_weights.payload.data
        )
        == 4
    )


def test_binding_ids_outlast_edits():
    graph = built(real(2), L.Activation())
    data = bytearray(written(graph))
    table = layers_of(bytes(data))["x"].binding
    data[table._start + table._offsets[1]] = 7
    graph = av.load(bytes(data))
    graph.rename("x", "image")
    graph.output(graph.add(L.Addition(), "image", graph.input("other", real(2))), "sum")
    assert bindings(written(graph)) == ({"image": 7, "other": 8, "y0": 0, "sum": 1}, [7, 8], [0, 1])


def test_every_layer_that_cannot_be_written_is_named(tmp_path):
    graph = built(
        real(1, 4, 2, 2),
        L.Activation(function="Gelu"),
        L.DepthToSpace(block_size=2, order="CRD", data_layout="NCHW"),
        L.Floor(),
        L.Hardmax(),
    )
    (path := tmp_path / "m.armnn").write_bytes(old := written(GRAPHS["rank"]))
    with pytest.raises(av.SaveError, match=r"(?s)no order, which is CRD.*av\.port") as refusal:
        graph.save(path)
    assert sorted(refusal.value.layers) == ["depthtospace", "gelu", "hardmax"]
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == {path: old}


@pytest.mark.parametrize(
    ("graph", "reason"),
    [
        (built(np.int32([1, 2]), L.Pad(pad_list=[(1, 1)])), "Pad takes"),
        (built(av.TensorInfo((2,), "Float64"), L.Floor()), "Float64"),
        (lstm(L.UnidirectionalSequenceLstm, (2, 5, 3)), "final states"),
        (
            built(
                real(4),
                lambda g, x: g.add(L.Tile(multiples=[1]), x, multiples=g.input("n", np.int32([2]))),
            ),
            "multiples to be constant",
        ),
    ],
)
def test_what_arm_nn_would_not_run_is_refused(graph, reason):
    with pytest.raises(av.SaveError, match=reason):
        written(graph)


def test_a_graph_with_errors_is_written_only_by_force():
    graph = built(real(2, 3), using(L.Addition(), real(4)), L.Floor())
    with pytest.raises(av.SaveError, match="1 error") as refusal:
        written(graph)
    assert refusal.value.layers == ("add",)
    assert [found.code for found in av.load(written(graph, force=True)).validate()] == ["broadcast"]


def test_convert(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    graph = av.Graph()
    graph.add(L.Floor(), graph.input("x", av.TensorInfo(("n", 3))))
    graph.save("open.armviz")
    assert main(["convert", "open.armviz", "-o", "m.armnn"]) == 1
    assert "x: Arm NN needs every size" in capsys.readouterr().err
    assert main(["convert", "open.armviz", "-o", "m.armnn", "--size", "n=2"]) == 0
    assert main(["convert", "m.armnn", "-o", "m.armnn", "--input-shape", "5x3"]) == 0
    assert (av.load("m.armnn").inputs["x"].shape, [*av.load("m.armnn").outputs]) == (
        (5, 3),
        ["floor"],
    )
    assert main(["convert", "m.armnn", "-o", "m.txt"]) == 2


def test_a_model_of_another_format_is_spared(tmp_path):
    (path := tmp_path / "m.armnn").write_bytes(
        old := (CASES / "gather_scalar_index.tflite").read_bytes()
    )
    with pytest.raises(av.ArmvizError, match="would replace a TFLite model"):
        GRAPHS["rank"].save(path)
    assert path.read_bytes() == old
