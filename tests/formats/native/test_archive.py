"""The .armviz file."""

import io
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from armviz.core.registry import LAYERS
from armviz.examples import playground
from armviz.formats.native.archive import read_network, to_bytes
from tests.support import saving
from tests.support.graphs import assert_same, single

VERSION_1 = Path(__file__).with_name("version-1.armviz")


def opened(data):
    return av.Graph.of(read_network(data))


def reopened(graph):
    return opened(to_bytes(graph.snapshot()))


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def members_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited(old, new):
    members = members_of(VERSION_1.read_bytes())
    assert old in members["graph.json"]
    return zipped({**members, "graph.json": members["graph.json"].replace(old, new, 1)})


@pytest.mark.parametrize("build", saving.GRAPHS)
def test_any_graph_is_kept_whole(build):
    graph = build()
    copy = reopened(graph)
    saving.assert_equivalent(copy, graph)
    assert [(n.declared, n.origin) for n in copy] == [(n.declared, n.origin) for n in graph]
    assert to_bytes(copy.snapshot()) == to_bytes(build().snapshot())


@pytest.mark.parametrize("kind", sorted(LAYERS))
def test_every_layer_is_kept(kind):
    graph = playground(LAYERS[kind])
    saving.assert_equivalent(reopened(graph), graph)


def test_version_1_still_opens():
    outputs = opened(VERSION_1.read_bytes()).run().outputs
    assert_same(outputs["y"], np.reshape([8, 0, 4] * 2, (2, 1, 1, 3, 1)), np.uint8)
    assert_same(outputs["fill"], [-np.inf] * 2, np.float32)


def test_nan_is_kept_in_strict_json():
    data = to_bytes(single(L.Fill(value=np.nan), np.int32([1])).snapshot())
    json.loads(members_of(data)["graph.json"], parse_constant=pytest.fail)
    assert np.isnan(opened(data)["layer"].descriptor.value)


def test_a_files_shapes_follow_edits_made_before_or_after_saving():
    graph = saving.from_a_file()
    after = reopened(graph)
    for each in (graph, after):
        each.edit("x", shape=(5,))
    for each in (reopened(graph), after):
        assert each.validate().ok
        assert each["right"].outputs[0].shape == (7,)


def test_weights_are_stored_once_and_viewed_in_place():
    graph = av.Graph()
    graph.constant("w", np.arange(100_000, dtype=np.float32))
    with graph.editing() as network:
        network.add(type(network["w"])("tied", L.Constant(), data=network["w"].data))
    data = to_bytes(graph.snapshot())
    assert len(data) < 402_000
    assert np.shares_memory(opened(data).run()["tied"], np.frombuffer(data, np.uint8))


def test_a_users_layer_must_be_registered(monkeypatch):
    class Scale(av.Layer):
        by: float = av.param(2.0)

        def compute(self, site, x):
            return x * self.by

    data = to_bytes(single(Scale(by=3), np.float32([1])).snapshot())
    with pytest.raises(av.ArmvizError, match="'layer' is a Scale, which is not registered"):
        opened(data)
    monkeypatch.setitem(LAYERS, "Scale", Scale)
    assert_same(opened(data).run()["layer"], [3])


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    class Odd(av.Layer):
        what: av.Handle = av.param()

    def disk_full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "old.armviz"
    path.write_bytes(b"old")
    with pytest.raises(av.ArmvizError, match=r"layer\.what holds a Handle"):
        single(Odd(what=av.Handle("x"))).save(path)
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(av.ArmvizError, match=r"old\.armviz: No space left"):
        saving.founding().save(path)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {path.name: b"old"}


def test_saving_keeps_links_and_permissions(tmp_path):
    real, link = tmp_path / "real.armviz", tmp_path / "link.armviz"
    real.touch(0o600)
    link.symlink_to(real)
    saving.founding().save(link)
    assert link.is_symlink()
    assert (real.stat().st_mode & 0o777, len(opened(real.read_bytes()))) == (0o600, 5)
    for bad in (tmp_path, tmp_path / "no" / "x.armviz"):
        with pytest.raises(av.ArmvizError, match="Cannot write"):
            av.Graph().save(bad)


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_file_zipped_again_opens(compression):
    data = zipped(members_of(to_bytes(saving.every_type().snapshot())), compression)
    saving.assert_equivalent(opened(data), saving.every_type())


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: VERSION_1.read_bytes()[:-30], "cut short"),
        (lambda: VERSION_1.read_bytes().replace(b"\x0a\x0c\0\0", b"\x0b\x0c\0\0"), "checksum"),
        (lambda: zipped({"x.npy": b""}), "no graph.json"),
        (lambda: zipped({"graph.json": bytes(40 * 10**6)}), "would unpack to 40 MB"),
        (lambda: zipped({"graph.json": b"{}"}, zipfile.ZIP_BZIP2), "neither stored nor deflated"),
        (lambda: zipped({"graph.json": b"[" * 10**5}), "damaged"),
        (lambda: edited(b'"version":1', b'"version":2'), "version 2.*Upgrade"),
        (lambda: edited(b'"at":64', b'"at":6400'), "does not lie within"),
        (lambda: edited(b'"Pad"', b'"os.system"'), "not registered"),
        (lambda: edited(b'"pad_value"', b'"colour"'), "field 'colour'"),
        (lambda: edited(b'["x",0]', b'["z",0]'), "no layer 'z'"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(make, message):
    with pytest.raises(av.ArmvizError, match=message):
        read_network(make())


def mutated_document(data, rng):
    """The file with one JSON value replaced or removed."""
    members = members_of(data)
    document = json.loads(members["graph.json"])
    places, waiting = [], [document]
    while waiting:
        holder = waiting.pop()
        for key in list(holder) if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                waiting.append(holder[key])
    holder, key = rng.choice(places)
    other, other_key = rng.choice(places)
    values = [None, True, -1, 0, 2**62, 10**400, 0.5, "", "nan", [], [[]], {}, other[other_key]]
    holder[key] = json.loads(json.dumps(rng.choice(values)))
    if rng.random() < 0.1:
        del holder[key]
    return zipped({**members, "graph.json": json.dumps(document)}, zipfile.ZIP_STORED)


def mutated_byte(data, rng):
    at = rng.randrange(len(data))
    return data[:at] + rng.randbytes(1) + data[at + 1 :]


@pytest.mark.parametrize("mutate", [mutated_document, mutated_byte])
def test_mutated_files_give_a_graph_or_an_error(mutate):
    graphs = [saving.founding(), saving.broken(), saving.from_a_file(), playground(L.If)]
    files, rng, outcomes = [to_bytes(g.snapshot()) for g in graphs], random.Random(0), set()
    for _ in range(500):
        try:
            outcomes.add(type(opened(mutate(rng.choice(files), rng)).validate()))
        except av.ArmvizError:
            outcomes.add("refused")
    assert outcomes == {av.Report, "refused"}
