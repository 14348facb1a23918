"""Input data from arrays, tensor files and images, fitted to a graph's input."""

import io
import os
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import IO, Any, NamedTuple

import numpy as np

from armviz.core.budget import memory_budget
from armviz.core.errors import ArmvizError, DataError, FormatError, UsageError, naming
from armviz.core.execution.feeding import batched
from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network
from armviz.core.samples.patterns import Sample
from armviz.core.samples.pictures import PixelRange, shape_for_picture
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.packing import from_bytes
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import byte_size, listing
from armviz.formats import signatures
from armviz.formats.files import read_file
from armviz.formats.importer.entries import Unsupported

_READABLE = "an image, or a .npy, .npz or ONNX .pb tensor"
_NUMBERS_AS_TEXT = re.compile(rb"(?=[-+.\deE,;\s\[\]]+\Z)(?=\D*\d).*?[,;\s]")


class Picture(NamedTuple):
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
    """`av.read_input`. Unlike its info, an Input's descriptor also tells the resizable sizes."""
    if not isinstance(info, TensorInfo | Input):
        raise UsageError(f"read_input needs the input's TensorInfo, g.inputs[name], not {info!r}.")
    layer = with_range(info if isinstance(info, Input) else Input.of(info), pixel_range, mean, std)
    with naming(os.fspath(source) if isinstance(source, str | os.PathLike) else None):
        data = _read(source, layer, name)
        if not isinstance(data, Picture) and any(x is not None for x in (pixel_range, mean, std)):
            raise UsageError(
                "pixel_range, mean and std apply to an image, but this data is an array. "
                "Arrays are fed as they are: scale it first, or pass Image.fromarray(pixels)."
            )
        return fitted(data, layer)


def fitted(data: Any, layer: Input) -> Array:
    """An input's stored values from an array or a `Picture`."""
    if not isinstance(data, Picture):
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
    with naming(filename):
        data = decode(bytes(content), layer, input_name)
        if isinstance(data, Picture):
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
    """Those of these inputs that a .npz file has an array for, or an ONNX tensor is named after."""
    kind = signatures.file_type(io.BytesIO(content))
    if kind is signatures.NPZ:
        with naming(filename), _reading(".npz"), zipfile.ZipFile(io.BytesIO(content)) as archive:
            return [name for name in names if _named(_members(archive), name)]
    if kind is signatures.ONNX_TENSOR:
        with suppress(DataError):  # Reading it for an input will say why.
            own, _ = _onnx_tensor(content)
            return [name for name in names if name == own]
    return []


def with_range(layer: Input, pixel_range: object, mean: object, std: object) -> Input:
    """The input, set to scale pictures as asked. A mean or std implies the range MeanStd."""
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
    tensor = batched(Tensor.of(data, layer.info), layer)
    return layer.fed_with(tensor.array.shape), tensor


def _read(source: Any, layer: Input, name: str | None) -> Any:
    if isinstance(source, str | os.PathLike):
        return decode(read_file(source), layer, name)
    if isinstance(source, bytes | bytearray | memoryview):
        return decode(bytes(source), layer, name)
    if not isinstance(source, np.ndarray):
        from PIL import Image

        if isinstance(source, Image.Image):
            from armviz.formats.inputs.images import pixels_of

            return Picture(pixels_of(source))
    return source


def decode(content: bytes, layer: Input, name: str | None) -> Array | Picture:
    """What a file holds for an input. The content decides the format: names are often wrong."""
    if not content:
        raise DataError("The file is empty.")
    match kind := signatures.file_type(io.BytesIO(content)):
        case signatures.NPY:
            with _reading(".npy"):
                return np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
        case signatures.NPZ | signatures.DAMAGED_ZIP:
            with _reading(".npz"), zipfile.ZipFile(io.BytesIO(content)) as archive:
                return _from_archive(archive, name)
        case signatures.IMAGE | signatures.ONNX_TENSOR | None:
            pass
        case _:
            raise DataError(f"It is {kind.name}, not {_READABLE}.")
    if _NUMBERS_AS_TEXT.match(content):
        raise DataError(f"It is text, not {_READABLE}. Read it with np.loadtxt, and use np.save.")
    shape = _raw_shape(layer)
    size = TensorInfo(shape, layer.dtype).nbytes
    try:
        if kind is signatures.ONNX_TENSOR:
            return _onnx_tensor(content)[1]
        return _picture(content, size)
    except DataError:  # Raw values may begin like any format with a short signature.
        if kind is signatures.IMAGE or len(content) != size:
            raise
    stored = DataType.Unsigned8 if layer.dtype is DataType.Boolean else layer.dtype
    return from_bytes(np.frombuffer(content, np.uint8), stored, shape or ())


def _raw_shape(layer: Input) -> tuple[int, ...] | None:
    """Raw bytes tell no sizes, so only the batch's may be unknown. It is then 1."""
    shape = layer.shape and (1 if layer.shape[0] is None else layer.shape[0], *layer.shape[1:])
    return shape if is_known(shape) else None


def _picture(content: bytes, raw_size: int | None) -> Picture:
    from armviz.formats.inputs.images import decode_image

    if (pixels := decode_image(content)) is None:
        needed = "a known shape" if raw_size is None else f"{raw_size:,} bytes"
        raise DataError(
            f"It is not {_READABLE}. As raw values it has {len(content):,} bytes, "
            f"but the input needs {needed}."
        )
    return Picture(pixels)


def _onnx_tensor(content: bytes) -> tuple[str, Array]:
    """Its name and values."""
    try:
        from armviz.formats.onnx.tensors import parse_tensor

        return parse_tensor(content)
    except (FormatError, Unsupported) as error:
        raise DataError(f"It cannot be read as an ONNX tensor: {error}") from None


def _members(archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    return {m.filename[:-4]: m for m in archive.infolist() if m.filename.endswith(".npy")}


def _named(members: dict[str, zipfile.ZipInfo], name: str) -> zipfile.ZipInfo | None:
    return members.get(name) or members.get(f"in:{name}")  # A record of a run also has `out:`.


def _from_archive(archive: zipfile.ZipFile, name: str | None) -> Array:
    members = _members(archive)
    member = next(iter(members.values())) if len(members) == 1 else _named(members, name or "")
    if member is None:
        held = listing(map(repr, list(members)[:12]))
        problem = "Choose one with name=" if name is None else f"None is named {name!r}"
        raise DataError(f"It holds {len(members)} arrays, {held}. {problem}.")
    if member.file_size > memory_budget():
        raise DataError(
            f"{member.filename} unpacks to {byte_size(member.file_size)}, "
            f"more than the memory budget of {byte_size(memory_budget())}."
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


def write_npz(file: IO[bytes], arrays: Mapping[str, Array]) -> None:
    with zipfile.ZipFile(file, "w") as archive:  # np.savez fails on an array named "file".
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array)
