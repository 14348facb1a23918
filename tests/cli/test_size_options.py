"""`--size`, and what the commands say of named sizes."""

import json

import numpy as np
import pytest

import armviz as av
from armviz.cli import main
from armviz.cli.arguments import parse
from armviz.cli.lab import prepare
from tests.support.graphs import pyramid


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pyramid().save("m.armviz")

    def run(words):
        name, *options = words.split()
        try:
            status = main([name, "m.armviz", *options])
        except SystemExit as stop:
            status = stop.code
        return status, "".join(capsys.readouterr())

    return run


def test_check_lists_the_conditions(command):
    status, said = command("check")
    assert status == 0
    assert "needs that H is a multiple of 4.\n" in said
    status, said = command("check --json --size H=6")
    report = json.loads(said)
    assert (status, report["sizes"]) == (1, {"N": None, "H": 6, "W": None})
    assert [(c["names"], c["holds"]) for c in report["conditions"]] == [
        (["H"], False),
        (["W"], None),
    ]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--size HH=8", "no size named 'HH'. Did you mean 'H'?"),
        ("--size H", "not a name and a whole number"),
        ("--size H=-8", "not a name and a whole number"),
        ("--size H=8 --size H=4", "H is set twice"),
        ("--size H=8 --input-shape image=1x4x4x1", "but --size makes it 1×8×4×1"),
    ],
)
def test_a_wrong_size_is_explained(command, options, complaint):
    status, said = command(f"check {options}")
    assert status == 2
    assert complaint in said


def test_summary_gives_formulas_and_keeps_numbers_in_its_json(command):
    assert "4·H·N·W B" in command("summary")[1]
    summary = json.loads(command("summary --json")[1])
    assert summary["layers"][0]["activation_bytes"] is None
    assert summary["layers"][0]["formulas"] == {"activation_bytes": "4·H·N·W"}
    assert summary["layers"][0]["outputs"][0]["dims"] == ["N", "H", "W", 1]
    assert not summary["totals"]["complete"]
    totals = json.loads(command("summary --json --size N=1 --size H=4 --size W=8")[1])["totals"]
    assert (totals["peak_bytes"], totals["complete"]) == (3 * 4 * 32, True)


def test_summary_cuts_a_long_total_short_and_keeps_it_whole_in_its_json(command):
    graph = av.Graph(dialect="ONNX")
    x = graph.input("x", av.TensorInfo("N x W"))
    for step in range(2, 60):
        graph.add(av.layers.StridedSlice(begin=[0], end=[2**62], stride=[step], axes=[1]), x)
    graph.save("m.armviz")
    total = next(line for line in command("summary")[1].splitlines() if "in all" in line)
    assert "…" in total
    assert len(total) < 240
    whole = json.loads(command("summary --json")[1])["totals"]["formulas"]["activation_bytes"]
    assert all(f"⌈W/{step}⌉" in whole for step in range(2, 60))


def test_samples_take_the_sizes_of_the_options_and_of_the_data(command):
    said = command("run --sample ramp --size W=8")[1]
    assert "The samples have N = 1, H = 64." in said
    assert "float32 1×16×2×16" in said
    np.save("image.npy", np.ones((2, 4, 12, 1), np.float32))
    assert "float32 2×1×3×16" in command("run -i image=image.npy --sample ramp")[1]
    status, said = command("run -i image=image.npy --sample ramp --size W=8")
    assert status == 2
    assert "2×4×12×1" in said


def test_the_other_commands_take_sizes(command, tmp_path):
    assert "image at 1×4×64×1" in command("compare m.armviz --size H=4")[1]
    command("draw -o m.svg --size H=8")
    assert "N×2×⌊W/4⌋×16" in (tmp_path / "m.svg").read_text("utf-8")
    path, _ = prepare(parse(["lab", "m.armviz", "--size", "H=8"]))
    notebook = json.loads(path.read_text())
    exec(notebook["cells"][0]["source"].rpartition("\n")[0], scope := {"av": av})
    assert scope["g"].sizes["H"] == 8
