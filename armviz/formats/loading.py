"""Opening a model: where its bytes come from, and which reader they go to."""

import importlib
import io
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from armviz.core.collector import collector_paused
from armviz.core.errors import FormatError, NotFoundError, UsageError
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import input_named, open_signature, use_signature_names
from armviz.core.ir.sizing import set_sizes
from armviz.core.tensors.shapes import ShapeLike, as_dims, format_shape
from armviz.core.text import byte_size, listing, shorten, suggestion
from armviz.formats import signatures
from armviz.formats.files import MODEL_SUFFIXES
from armviz.formats.importer.large_files import LARGEST_COPIED, LargeFile
from armviz.formats.limits import MAX_FILE_SIZE
from armviz.formats.signatures import READABLE, FileType
from armviz.formats.sources import ModelSource

_READERS = {
    signatures.TFLITE: "armviz.formats.tflite.reader",
    signatures.ONNX: "armviz.formats.onnx.reader",
    signatures.ARMNN: "armviz.formats.armnn.reader",
    signatures.ARMVIZ: "armviz.formats.native.archive",
}
_FOLDERS = {
    "saved_model.pb": signatures.SAVED_MODEL,
    "Data/com.apple.CoreML": signatures.CORE_ML,
    "coremldata.bin": signatures.CORE_ML,
}


def load_network(
    source: ModelSource,
    input_shapes: Mapping[str, ShapeLike] | None = None,
    signature: str | None = None,
) -> Network:
    """The network in a file, in bytes or in an ONNX ModelProto, with these input sizes set."""
    with collector_paused():
        network = _read(source)
        if signature is not None:
            open_signature(network, signature)
            use_signature_names(network)
        network.diagnostics()  # Inference too is faster with the collector paused.
        if input_shapes is not None:
            _resize_inputs(network, input_shapes)
    return network


def check_agreement(
    network: Network, input_shapes: Mapping[str, ShapeLike], sizes: Mapping[str, int | None]
) -> None:
    """Raise if setting the named sizes would undo a number that `input_shapes` has given."""
    if not input_shapes:
        return
    set_sizes(sized := network.clone(), sizes)
    for key, shape in input_shapes.items():
        layer, given = inputs_of(sized)[input_named(network, key)], as_dims(shape) or ()
        for axis, formula in layer.formulas.items():
            if isinstance(size := given[axis], int) and size != (layer.shape or ())[axis]:
                values = listing(f"{n} to {sizes[n]}" for n in sizes if n in formula.names)
                raise UsageError(
                    f"{key} is given the shape {format_shape(given)}, in which {formula} is "
                    f"{size}, but the sizes set {values}. Give only one of the two."
                )


def _read(source: ModelSource) -> Network:
    if isinstance(source, bytes):
        return _parse(io.BytesIO(source), len(source), None)
    if isinstance(source, Path):
        try:
            return _read_file(source)
        except FormatError as error:
            raise FormatError(f"{shorten(str(source), 200)}: {error}") from None
    from armviz.formats.onnx.reader import read_model

    return read_model(source)


def _read_file(path: Path) -> Network:
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise _folder_error(path) if path.is_dir() else FormatError("This is not a file.")
        with path.open("rb") as file:
            return _parse(file, size, path)
    except OSError as error:
        raise FormatError(f"{error.strerror}.") from None
    except MemoryError:
        raise FormatError("There is not enough memory to read the file.") from None


def _parse(file: BinaryIO, size: int, path: Path | None) -> Network:
    if not size:
        raise FormatError("The file is empty.")
    kind = signatures.likely_type(file)
    if kind is None:
        raise FormatError(f"The file is not {READABLE}. {signatures.EXPORT}")
    if kind not in _READERS:
        raise _other_format("file", kind)
    if size > MAX_FILE_SIZE:
        limit = byte_size(MAX_FILE_SIZE)
        raise FormatError(f"The file takes {byte_size(size)}, and the limit is {limit}.")
    reader = importlib.import_module(_READERS[kind])
    file.seek(0)
    can_wait = size > LARGEST_COPIED and kind in (signatures.ONNX, signatures.TFLITE)
    content = LargeFile(file, path) if path and can_wait else file.read(size)
    network: Network = (
        reader.read_file(file, content, path)
        if kind is signatures.ONNX
        else reader.read_network(content)
    )
    return network


def _other_format(subject: str, kind: FileType) -> FormatError:
    return FormatError(f"The {subject} is {kind.name}, not {READABLE}. {kind.advice}".rstrip())


def _folder_error(folder: Path) -> FormatError:
    inside = sorted([*folder.glob("*"), *folder.glob("onnx/*")])  # As Hugging Face lays it out.
    if models := [p.relative_to(folder) for p in inside if p.suffix.lower() in MODEL_SUFFIXES]:
        return FormatError(f"This is a folder. Open a model in it: {listing(models[:5], 'or')}.")
    kind = next((kind for name, kind in _FOLDERS.items() if (folder / name).exists()), None)
    if kind is not None:
        return _other_format("folder", kind)
    return FormatError(f"This is a folder, not {READABLE}. {signatures.EXPORT}")


def _resize_inputs(network: Network, shapes: Mapping[str, ShapeLike]) -> None:
    inputs = inputs_of(network)
    if not isinstance(shapes, Mapping):
        example = f"{{{next(iter(inputs), 'x')!r}: (1, 224, 224, 3)}}"
        raise UsageError(f"input_shapes takes shapes by input name, as in {example}.")
    for name, given in shapes.items():
        if (name := input_named(network, name)) not in inputs:
            raise NotFoundError(f"The model has no input {name!r}. {suggestion(str(name), inputs)}")
        old, new = inputs[name].shape, as_dims(given)
        if old and new is not None and len(new) != len(old):
            raise UsageError(
                f"{name} is {format_shape(old)}, so it needs {len(old)} sizes, "
                f"but input_shapes gives {format_shape(new)}."
            )
        network.update(replace(network[name], layer=inputs[name].replace(shape=new)))
