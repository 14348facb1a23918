"""The .armnn reader.

armnn_serialized.zip holds single-layer files that Arm NN 23.08's serializer wrote: cases from
tests/vectors under their ids, and the layers that have no vectors, with CpuRef's results where it
runs them. Older forms, which that version cannot write, are assembled here from the schema's ids.
"""

import io
import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import pytest

import armviz as av
from armviz import layers as L
from tests.support.graphs import assert_same
from tests.support.models import public_model
from tests.support.vectors import array_of, assert_matches, read_cases

with zipfile.ZipFile(Path(__file__).with_name("armnn_serialized.zip")) as archive:
    FILES = {name: archive.read(name) for name in archive.namelist()}
CASES = [case for case in read_cases() if f"{case['id']}.armnn" in FILES]


def valid(source):
    graph = av.load(source)
    assert graph.validate().diagnostics == ()
    return graph


def assert_gives(graph, recorded):
    run = graph.run({key[3:]: recorded[key] for key in recorded if key.startswith("in:")})
    for key in (key for key in recorded if key.startswith("out:")):
        np.testing.assert_allclose(run.outputs[key[4:]], recorded[key], 0, 1e-5, strict=True)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_a_serialized_vector(case):
    graph = valid(FILES[f"{case['id']}.armnn"])
    loaded, stated = graph["layer"].descriptor, getattr(L, case["layer"])(**case["descriptor"])
    assert type(loaded) is type(stated)
    for name in case["descriptor"]:
        value = getattr(loaded, name)
        if isinstance(value, float):
            assert value == pytest.approx(getattr(stated, name))
        elif value is not None:
            assert value == getattr(stated, name)
    data = {f"in{n}": array_of(tensor) for n, tensor in enumerate(case["inputs"])}
    run = graph.run({name: data[name] for name in graph.inputs})
    for index, tensor in enumerate(case.get("outputs", ())):
        if "data" in tensor:
            assert_matches(run.outputs[f"out{index}"], tensor, exact=case.get("exact", False))


@pytest.mark.parametrize("name", [name[:-4] for name in FILES if name.endswith(".npz")])
def test_sequence_lstm_matches_cpuref(name):
    assert_gives(valid(FILES[f"{name}.armnn"]), np.load(io.BytesIO(FILES[f"{name}.npz"])))


def test_layers_without_a_workload():
    layer = valid(FILES["QLstm-7.armnn"])["layer"].descriptor
    assert (layer.cell_clip, layer.projection_clip, layer.hidden_state_zero_point) == (1.5, 2.5, 3)
    assert valid(FILES["QuantizedLstm-0.armnn"])["layer"].outputs[0].dtype == "QSymmS16"
    assert av.load(FILES["StandIn-0.armnn"])["layer"].outputs[0].shape == (4, 5)


@pytest.mark.parametrize(
    "name",
    [
        "convnet_nchw_float32",
        "convnet_per_axis_int8",
        "pad_stack_fill_resize",
        "resnet8_int8",
        "split_concat_views",
    ],
)
def test_public_models(name):
    path = public_model(f"{name}.armnn")
    assert_gives(valid(path), np.load(path.with_suffix(".npz")))


def test_a_damaged_file_is_refused_or_loads_with_diagnostics():
    generator, refused = np.random.default_rng(0), 0
    for data in (FILES[name] for name in FILES if name.endswith(".armnn")):
        with pytest.raises(av.ArmvizError):
            av.load(data[: len(data) // 2])
        for _ in range(4):
            damaged = np.frombuffer(data, np.uint8).copy()
            damaged[generator.integers(len(data), size=2)] = generator.integers(256, size=2)
            try:
                report = av.load(damaged.tobytes()).validate()
            except av.ArmvizError:
                refused += 1
            else:
                assert av.Code.LAYER_BUG not in {found.code for found in report}
    assert refused > 20


def write(builder, value):
    """A tuple is a table's fields by id, a list holds tables, and a NumPy scalar lies inline."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        return builder.CreateNumpyVector(value)
    offsets = [None if v is None or isinstance(v, np.generic) else write(builder, v) for v in value]
    if isinstance(value, list):
        builder.StartVector(4, len(value), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()
    builder.StartObject(len(value))
    for slot, (field, offset) in enumerate(zip(value, offsets, strict=True)):
        if offset:
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        elif field is not None:
            getattr(builder, f"PrependUint{8 * field.itemsize}")(
                int(field.view(f"u{field.itemsize}"))
            )
            builder.Slot(slot)
    return builder.EndObject()


def info(shape, dtype=1):
    return np.uint32(shape), np.int8(dtype)


def held(array):
    return info(array.shape), np.uint8(3), (array.ravel().view(np.int32),)


def assembled(kind, parts, inputs, output, seen_as=None):
    """Unnamed inputs, one layer of the union's member `kind`, and an output named y."""

    def base(index, name, sources, infos, override=()):
        slots = [(np.uint32(n), np.uint64(source), *override) for n, source in enumerate(sources)]
        return np.uint32(index), name, None, slots, [(None, each) for each in infos]

    count, override = len(inputs), (np.True_, info(seen_as)) if seen_as else ()
    layers = [(9, ((base(n, "", [], [info(x.shape)]), np.int32(n)),)) for n, x in enumerate(inputs)]
    layers += [(kind, (base(count, "layer", range(count), [output], override), *parts))]
    layers += [(11, ((base(count + 1, "y", [count], []),),))]
    builder = flatbuffers.Builder()
    builder.Finish(write(builder, ([(np.uint8(tag), table) for tag, table in layers],)), b"ARMN")
    return bytes(builder.Output())


def result(kind, parts, inputs, output, **options):
    graph = valid(assembled(kind, parts, inputs, output, **options))
    return graph.run({f"input_{n}": x for n, x in enumerate(inputs)}).outputs["y"]


A, B = np.float32([[4, -1]]), np.float32([[4, -2]])
ORIGINS = (np.uint32(1), np.uint32(2), np.uint32(2), [(np.uint32([0, at]),) for at in (0, 2)])


@pytest.mark.parametrize(
    ("kind", "parts", "inputs", "output", "expected"),
    [
        pytest.param(47, (), [A], info((1, 2)), [[4, 1]], id="Abs"),
        pytest.param(23, (), [abs(A)], info((1, 2)), [[0.5, 1]], id="Rsqrt"),
        pytest.param(19, (), [A, B], info((1, 2), 4), [[True, False]], id="Equal"),
        pytest.param(25, (), [A, B], info((1, 2), 4), [[False, True]], id="Greater"),
        pytest.param(31, (ORIGINS,), [A, B], info((1, 4)), [[4, -1, 4, -2]], id="Merger"),
        pytest.param(
            26,
            ((np.uint32(4), np.uint32(1), np.int8(1)),),
            [A[None, None]],
            info((1, 1, 1, 4)),
            [[[[4, 1.5, -1, -1]]]],
            id="ResizeBilinear",
        ),
        pytest.param(
            8,
            ((np.True_,), held(np.float32([[1], [10]])), held(np.float32([100]))),
            [A],
            info((1, 1)),
            [[94]],
            id="FullyConnected holding its weights",
        ),
        pytest.param(
            7,
            (
                (*[None] * 4, np.uint32(1), np.uint32(1)),
                held(np.float32([[1, 2], [10, 20]]).reshape(2, 2, 1, 1)),
            ),
            [A[..., None, None]],
            info((1, 4, 1, 1)),
            [[[[4]], [[40]], [[-2]], [[-20]]]],
            id="Depthwise holding weights as M, I, H, W",
        ),
    ],
)
def test_older_forms(kind, parts, inputs, output, expected):
    assert_same(result(kind, parts, inputs, output), expected)


def test_an_input_slot_may_override_its_shape():
    assert_same(result(47, (), [A], info((2, 1)), seen_as=(2, 1)), [[4], [1]])


def test_a_concat_follows_an_edit_upstream():
    graph = av.load(assembled(41, (ORIGINS,), [A, B], info((1, 4))), {"input_0": (1, 5)})
    assert (graph.validate().ok, graph["layer"].outputs[0].shape) == (True, (1, 7))


@pytest.mark.parametrize(("kind", "parts"), [(200, ()), (1, ((np.int8(99),),))])
def test_an_unknown_layer_or_setting_becomes_a_stand_in(kind, parts):
    graph = av.load(assembled(kind, parts, [A], info((3,))))
    assert [found.is_error for found in graph.validate()] == [False]
    assert (graph["layer"].descriptor.kind, graph["layer"].outputs[0].shape) == ("StandIn", (3,))
