"""Input data from arrays, .npy and .npz files and images, fitted to a graph's input."""

import io
import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from armviz.core.boundary import Input
from armviz.core.cache import CACHE
from armviz.core.dtypes import Array
from armviz.core.errors import ArmvizError, DataError, UsageError
from armviz.core.network import Network
from armviz.core.pictures import PixelRange, shape_for_picture
from armviz.core.samples import Sample
from armviz.core.tensor import Tensor, TensorInfo
from armviz.core.text import byte_size, listing
from armviz.formats.files import read_file

_NPY, _NPZ = b"\x93NUMPY", b"PK"


class _Picture(NamedTuple):
    pixels: Array


def read_input(
    source: Any,
    info: TensorInfo | Input,
    pixel_range: PixelRange | str | None = None,
    mean: Sequence[float] | float | None = None,
    std: Sequence[float] | float | None = None,
    *,
    name: str | None = None,
) -> Array:
    """Stored values for an input, from an array, an image, or a file's path or bytes.

    `info` is `g.inputs[name]`, or `g[name].descriptor`, which also tells the resizable sizes.
    An array must have that shape and type. A picture is stretched to it, and gives it a height
    and width where those are open. `pixel_range` is what the pixels' 0..255 become: "0..255",
    "0..1", "-1..1", or "MeanStd", which a `mean` or `std` implies. `name` picks from a .npz.
    """
    if not isinstance(info, TensorInfo | Input):
        raise UsageError(f"read_input needs the input's TensorInfo, g.inputs[name], not {info!r}.")
    layer = _with_range(info if isinstance(info, Input) else Input.of(info), pixel_range, mean, std)
    with _naming(os.fspath(source) if isinstance(source, str | os.PathLike) else None):
        data = _read(source, name)
        if not isinstance(data, _Picture):
            return _fitted_array(layer, data)[1].array
        shape = shape_for_picture(layer.fixed_shape, data.pixels, layer.shape)
        return layer.replace(shape=shape).fit(data.pixels)


def attach_input(network: Network, input_name: str, content: bytes, filename: str) -> None:
    """Make an uploaded file the sample data of an input. On an error, nothing changes.

    A picture is kept as pixels, and fitted anew whenever the input's size or range is edited.
    """
    node = network[input_name]
    layer = node.layer
    if not isinstance(layer, Input):
        raise UsageError(f"{input_name} is a {layer.kind}, not an input.")
    with _naming(filename):
        data = _decode(bytes(content), input_name)
        if isinstance(data, _Picture):
            # A resizable size stays as it was set, unless it is still a file's placeholder of 1.
            wanted = layer.shape and tuple(
                None if size == 1 and axis in layer.resizable else size
                for axis, size in enumerate(layer.shape)
            )
            layer = layer.fed_with(shape_for_picture(wanted, data.pixels, layer.shape))
            layer, tensor = layer.replace(sample=Sample.Picture), Tensor.of(data.pixels)
        else:
            layer, tensor = _fitted_array(layer, data)
    network.update(replace(node, layer=layer, data=tensor))


def inputs_named_in(content: bytes, filename: str, names: Iterable[str]) -> list[str]:
    """Those of these inputs for which a .npz file has an array. Other files name none."""
    if not content.startswith(_NPZ):
        return []
    with _naming(filename), _reading(".npz"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = _members(archive)
    return [name for name in names if _named(members, name)]


def _with_range(layer: Input, pixel_range: object, mean: object, std: object) -> Input:
    if mean is None and std is None:
        return layer if pixel_range is None else layer.replace(pixel_range=pixel_range)
    layer = layer.replace(
        pixel_range=PixelRange.MeanStd if pixel_range is None else pixel_range,
        mean=0 if mean is None else mean,
        std=1 if std is None else std,
    )
    if layer.pixel_range is not PixelRange.MeanStd:
        raise UsageError(f"mean and std go with the range MeanStd, not with {layer.pixel_range}.")
    return layer


def _fitted_array(layer: Input, data: Any) -> tuple[Input, Tensor]:
    if isinstance(data, np.ndarray) and not np.can_cast(data.dtype, np.float64):
        raise DataError(f"The data is {data.dtype}, but {layer.dtype} is needed.")
    tensor = Tensor.of(data, layer.info)
    return layer.fed_with(tensor.array.shape), tensor


def _read(source: Any, name: str | None) -> Any:
    if isinstance(source, str | os.PathLike):
        return _decode(read_file(source), name)
    if isinstance(source, bytes | bytearray | memoryview):
        return _decode(bytes(source), name)
    if not isinstance(source, np.ndarray):
        from PIL import Image

        if isinstance(source, Image.Image):
            from armviz.formats.images import pixels_of

            return _Picture(pixels_of(source))
    return source


def _decode(content: bytes, name: str | None) -> Array | _Picture:
    """The content decides the format: file names are often wrong."""
    if not content:
        raise DataError("The file is empty.")
    if content.startswith(_NPY):
        with _reading(".npy"):
            return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if content.startswith(_NPZ):
        with _reading(".npz"), zipfile.ZipFile(io.BytesIO(content)) as archive:
            return _from_archive(archive, name)
    from armviz.formats.images import decode_image

    return _Picture(decode_image(content))


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    return {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}


def _named(members: dict[str, zipfile.ZipInfo], name: str) -> zipfile.ZipInfo | None:
    return members.get(name) or members.get(f"in:{name}")  # A record of a run also has `out:`.


def _from_archive(archive: zipfile.ZipFile, name: str | None) -> Array:
    members = _members(archive)
    if not members:
        raise DataError("It is a zip file with no arrays.")
    member = next(iter(members.values())) if len(members) == 1 else _named(members, name or "")
    if member is None:
        held = listing(map(repr, list(members)[:12]))
        problem = "Choose one with name=" if name is None else f"None is named {name!r}"
        raise DataError(f"It holds {len(members)} arrays, {held}. {problem}.")
    if member.file_size > CACHE.budget:
        raise DataError(
            f"{member.filename} unpacks to {byte_size(member.file_size)}, "
            f"more than the memory budget of {byte_size(CACHE.budget)}."
        )
    with archive.open(member) as file:
        return np.lib.format.read_array(file, allow_pickle=False)


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except ArmvizError:
        raise
    except Exception as error:  # NumPy and zipfile raise a dozen unrelated types.
        if "allow_pickle" in str(error):
            raise DataError("It holds pickled Python objects, which are never loaded.") from None
        raise DataError(f"It is a damaged {kind} file: {str(error).rstrip('.')}.") from None


@contextmanager
def _naming(filename: str | None) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"{filename}: {error}" if filename else error) from None
