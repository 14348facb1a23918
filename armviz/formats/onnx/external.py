"""Tensor data that an ONNX model keeps in other files."""

from functools import cached_property
from pathlib import Path

from armviz.core.errors import FormatError
from armviz.formats.onnx.protos import TensorProto, text


class ExternalData:
    """The files beside a model. A model must not be able to read any others."""

    def __init__(self, model: Path | None = None) -> None:
        self._model = model

    def read(self, proto: TensorProto, size: int | None) -> bytes | memoryview:
        """A tensor's bytes. Without `size`, as many as the model says, or else to the end."""
        entries = {entry.key: text(entry.value) for entry in proto.external_data}
        location = entries.get("location", "")
        where = f"{text(proto.name)} keeps its data in {location!r}"
        if self._model is None:
            raise FormatError(f"{where}, so the model must be loaded from its path.")
        try:
            path = (self._model.parent / location).resolve()
            if not any(map(path.is_relative_to, self._folders)):
                raise FormatError(f"{where}, which is outside the model's folder.")
            if not path.is_file():
                raise FormatError(f"{where}, but there is no such file in the model's folder.")
            start, end = int(entries.get("offset") or 0), path.stat().st_size
            size = int(entries.get("length") or end - start) if size is None else size
            if not 0 <= start <= start + size <= end:
                raise FormatError(f"{where}, which is too short to hold it.")
            with path.open("rb") as file:
                file.seek(start)
                return file.read(size)
        except FormatError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise FormatError(f"{where}, which cannot be read: {error}") from None

    @cached_property
    def _folders(self) -> list[Path]:
        """Where links may lead. As in ONNX Runtime, a linked model's real folder is one place."""
        assert self._model is not None
        model = self._model
        folders = [model.parent.resolve(), model.resolve().parent]
        if model.is_symlink():
            # Hugging Face links into a repository's blobs, and the large ones on to a shared store.
            blobs = (model.parent / model.readlink()).parent.resolve()
            store = blobs.parent.parent / "blobs"
            if blobs.name == "blobs" and (store / ".huggingface-shared-blobs").is_file():
                folders += [blobs, store]
        return folders
