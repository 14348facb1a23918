"""Input data from files. Expected pixels are worked out by hand."""

import io
import random

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from PIL import Image

import armviz as av
from armviz import layers as L
from armviz.formats.inputs.data import attach_input, read_input
from tests.support.graphs import assert_same

RED, BLUE, WHITE = [255, 0, 0], [0, 0, 255], [255, 255, 255]
BYTES = av.TensorInfo((1, None, None, 3), "Unsigned8")


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png(pixels, dtype=np.uint8, **options):
    return saved(Image.fromarray(np.array(pixels, dtype)), **options)


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


def pb(array):
    return numpy_helper.from_array(array).SerializeToString()


def palette(**options):
    image = Image.fromarray(np.uint8([[0, 1]]))
    image.putpalette(RED + BLUE)
    return saved(image, **options)


def attached(layer, content):
    graph = av.Graph()
    graph.add(layer, name="x")
    with graph.editing() as network:
        attach_input(network, "x", content, "upload")
    return graph


IMAGES = {
    "rgb": (png([[RED, BLUE]]), [RED, BLUE]),
    "alpha": (png([[[*RED, 255], [*BLUE, 0]]]), [RED, WHITE]),
    "grey": (png([[7, 200]]), [[7] * 3, [200] * 3]),
    "grey and alpha": (png([[[7, 255], [9, 0]]]), [[7] * 3, WHITE]),
    "one bit": (png([[False, True]], bool), [[0] * 3, WHITE]),
    "palette": (palette(), [RED, BLUE]),
    "clear palette entry": (palette(transparency=1), [RED, WHITE]),
    "gif": (palette(kind="GIF"), [RED, BLUE]),
    "16 bits": (png([[257 * 100, 65535]], np.uint16), [[100] * 3, WHITE]),
    "clear 16-bit level": (png([[257, 514]], np.uint16, transparency=514), [[1] * 3, WHITE]),
    "16-bit pgm": (b"P5 2 1 1023\n\x00\x00\x03\xff", [[0] * 3, WHITE]),
    "8 bits in a 32-bit tiff": (png([[7, 255]], np.int32, kind="TIFF"), [[7] * 3, WHITE]),
    "16 bits in a 32-bit tiff": (png([[257, 65535]], np.int32, kind="TIFF"), [[1] * 3, WHITE]),
    "float tiff": (png([[0.2, 1]], np.float32, kind="TIFF"), [[51] * 3, WHITE]),
    "cmyk": (saved(Image.new("CMYK", (2, 1), (0, 255, 255, 0)), "JPEG", quality=100), [RED, RED]),
    "pillow image": (Image.new("RGB", (2, 1), "blue"), [BLUE, BLUE]),
}


@pytest.mark.parametrize("kind", IMAGES)
def test_images_as_people_have_them(kind):
    content, row = IMAGES[kind]
    assert_same(read_input(content, BYTES), [[row]], np.uint8)


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6  # The stored left edge is the top.
    content = png([[255] * 8 + [0] * 8] * 8, kind="JPEG", exif=exif)
    assert_same(read_input(content, av.TensorInfo((None, None))), [[1] * 8] * 8 + [[0] * 8] * 8)


@pytest.mark.parametrize(
    ("info", "options", "expected"),
    [
        (("Float32",), {}, [0, 0.2, 1]),
        (("Float32",), {"pixel_range": "0..255"}, [0, 51, 255]),
        (("Float32",), {"pixel_range": "-1..1"}, [-1, -0.6, 1]),
        (("Float32",), {"mean": [0.5, 0.1, 0], "std": 0.5}, [-1, 0.2, 2]),
        (("QAsymmU8", 1 / 128, 128), {}, [0, 51, 255]),
        (("QAsymmS8", 1 / 255, -128), {}, [-128, -77, 127]),
        (("QSymmS16", 0.5), {}, [-32768, -19661, 32767]),
        (("QAsymmS8", 0.01, 5), {"pixel_range": "-1..1"}, [-95, -55, 105]),
        (("Signed32",), {}, [0, 51, 255]),
    ],
)
def test_value_ranges(info, options, expected):
    info = av.TensorInfo((1, 2, 2, 3), *info)
    values = read_input(png([[[0, 51, 255]]]), info, **options)
    assert (values.shape, values.dtype) == (info.shape, info.dtype.numpy)
    np.testing.assert_allclose(values[0, 1, 1], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("info", "pixel_range"),
    [(("Unsigned8",), "0..1"), (("Signed8",), "0..255"), (("QAsymmU8", 1 / 128, 128), "0..255")],
)
def test_a_range_that_the_input_cannot_hold_is_refused(info, pixel_range):
    with pytest.raises(av.ArmvizError, match="Choose another range"):
        read_input(png([[RED]]), av.TensorInfo((1, 2, 2, 3), *info), pixel_range)


def test_channels_first_and_open_sizes():
    values = read_input(png([[RED, BLUE]]), av.TensorInfo((None, 3, None, None)))
    assert_same(values, [[[[1, 0]], [[0, 0]], [[0, 1]]]], np.float32)
    resizable = L.Input(shape=(1, 9, 9, 3), resizable=(1, 2))
    assert read_input(png([[RED, BLUE]]), resizable).shape == (1, 1, 2, 3)


@pytest.mark.parametrize("shape", [(1, 784), (1, 8, 8, 5), (None,) * 4, None, (7,)])
def test_a_picture_needs_an_input_shaped_like_one(shape):
    with pytest.raises(av.ArmvizError, match="A picture needs"):
        read_input(png([[RED]]), av.TensorInfo(shape))


def test_arrays_from_files(tmp_path, monkeypatch):
    info, values = av.TensorInfo((None, 2)), np.float32([[1, 2], [3, 4]])
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "é x.NPY").write_bytes(npy(np.asfortranarray(values.astype(">f8"))))
    assert_same(read_input("~/é x.NPY", info), values, np.float32)
    assert_same(read_input(npz(only=values), info), values)
    assert_same(read_input(npz(a=values, b=-values), info, name="b"), -values)


@pytest.mark.parametrize("batch", [1, None])
@pytest.mark.parametrize("form", [np.asarray, npy, pb, np.ndarray.tobytes])
def test_one_example_is_a_batch_of_one(form, batch):
    values, layer = np.float32([[0.0137, -3, 31.4159]] * 2), L.Input(shape=(batch, 2, 3))
    assert_same(read_input(form(values), layer), [values], np.float32)
    if form is not np.asarray:
        assert_same(attached(layer, form(values)).run()["x"], [values], np.float32)


def test_a_run_and_sample_data_take_one_example_too():
    graph = av.Graph()
    graph.input("x", av.TensorInfo((None, 2)))
    assert_same(graph.run({"x": [1.0, 2.0]})["x"], [[1, 2]], np.float32)
    graph.set_data("x", [3.0, 4.0])
    assert_same(graph.run()["x"], [[3, 4]], np.float32)
    graph.edit("x", shape=(2, 2), resizable=())
    with pytest.raises(av.ArmvizError, match="The data is 2, but 2×2"):
        graph.run({"x": [1.0, 2.0]})


@pytest.mark.parametrize("start", [b"BM", b"PK", b"P5 ", b"\0\0\1\0", b"\x10\x01\x4a"])
def test_raw_values_may_begin_like_a_format(start):
    content = start.ljust(64, b"\x07")
    assert_same(read_input(content, av.TensorInfo((64,), "Unsigned8")), list(content), np.uint8)


def test_a_format_comes_before_raw_values_of_the_same_size():
    tensor = helper.make_tensor("a name", TensorProto.INT64, [2], [1, 2]).SerializeToString()
    assert len(tensor) == 16
    assert_same(read_input(tensor, av.TensorInfo((2,), "Signed64")), [1, 2], np.int64)
    picture = png([[7]])
    assert (read_input(picture, av.TensorInfo((1, 1, len(picture), 1), "Unsigned8")) == 7).all()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (npy(np.zeros(3, np.uint8)), "The data is 3, but 2 is needed"),
        (npy(np.zeros(2, np.float32)), "float32, but Unsigned8"),
        (npy(np.array([1, 300])), r"1\.\.300 is not in 0\.\.255"),
        (npy(np.array(["a", "b"])), "<U1, but Unsigned8"),
        (npy(np.array([{}, {}])), "pickled"),
        (npz(a=np.array([{}, {}])), "pickled"),
        (npz(a=1, b=2), "'a' and 'b'"),
        (npy(np.zeros(2, np.uint8))[:-1], "damaged .npy"),
        (npz(a=1)[:-9], "damaged .npz"),
        (png([[RED] * 99] * 99)[:-40], "cannot be decoded"),
        (saved(Image.new("RGB", (2, 2)), "EPS"), "EPS images are not read"),
        (png([[0, 900]], np.float32, kind="TIFF"), r"0\.0\.\.900\.0"),
        (png([[0, 900]], np.int32, kind="TIFF"), r"levels are 0\.\.900"),
        (png([[0, 255]], np.uint16), r"levels are 0\.\.255"),
        (b"\1\2\3", "has 3 bytes, but the input needs 2 bytes"),
        (b"7\n", "It is text"),
        (b"\x1c\0\0\0TFL3", "It is a TFLite model"),
        (pb(np.uint8([1, 2]))[:-1], "cannot be read as an ONNX tensor"),
        (b"", "empty"),
        (b"1,2\n", "not an image"),
        ("missing.png", "missing.png: No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_refused_with_its_cause(source, message):
    with pytest.raises(av.ArmvizError, match=message):
        read_input(source, av.TensorInfo((2,), "Unsigned8"))


@pytest.mark.filterwarnings("ignore")
def test_mutated_files_give_data_or_an_error():
    rng, outcomes = random.Random(0), set()
    pixels = np.arange(48, dtype=np.uint8).reshape(1, 4, 4, 3)
    for content in (npy(pixels), npz(x=pixels), png(pixels[0]), png(pixels[0], kind="BMP")):
        for _ in range(100):
            mutated = bytearray(content)
            mutated[rng.randrange(len(content))] = rng.randrange(256)
            try:
                outcomes.add(read_input(mutated, av.TensorInfo(pixels.shape, np.uint8)).shape)
            except av.ArmvizError:
                outcomes.add("refused")
    assert outcomes == {pixels.shape, "refused"}


def test_an_attached_picture_is_refitted_after_edits():
    graph = attached(L.Input(shape=(None, None, None, 3)), memoryview(png([[RED, RED]])))
    assert_same(graph.run()["x"], [[[[1, 0, 0]] * 2]])
    graph.edit("x", shape=(1, 3, 2, 2), pixel_range="-1..1")
    assert_same(graph.run()["x"][0, :, 1, 1], [1, -1, -1])


@pytest.mark.parametrize(("size", "expected"), [(1, (1, 1, 2, 3)), (8, (1, 8, 8, 3))])
def test_an_attached_picture_resizes_only_placeholders(size, expected):
    graph = attached(L.Input(shape=(1, size, size, 3), resizable=(1, 2)), png([[RED, RED]]))
    assert graph.inputs["x"].shape == expected


def test_attached_arrays_set_open_sizes_each_time():
    graph = attached(L.Input(shape=(None, 2), sample="Ramp"), npy(np.zeros((3, 2))))
    with graph.editing() as network:
        attach_input(network, "x", npz(x=np.ones((5, 2)), y=0), "both.npz")
        with pytest.raises(av.ArmvizError, match=r"wide.npy: The data is 5×3, but \?×2"):
            attach_input(network, "x", npy(np.ones((5, 3))), "wide.npy")
    assert_same(graph.run()["x"], np.ones((5, 2)), np.float32)
