"""Tensor data that is not in its proto: in other files, or set apart when the model was parsed."""

import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.tensors.deferred import Held
from armviz.formats.importer.large_files import LARGEST_COPIED, LargeFile
from armviz.formats.onnx.protos import ModelProto, TensorProto, text


class ExternalData:
    """The files beside a model. A model must not be able to read any others."""

    def __init__(
        self,
        path: Path | None = None,
        model: ModelProto | None = None,
        apart: Mapping[int, Held] | None = None,
    ) -> None:
        """`apart` is the raw data that the model's initializers lack, by their positions."""
        self._model = path
        self._tensors = model.graph.initializer[:] if model else []  # They keep their ids.
        self._apart = {id(self._tensors[n]): data for n, data in (apart or {}).items()}
        self._files: dict[str, LargeFile] = {}

    def holds(self, proto: TensorProto) -> bool:
        return id(proto) in self._apart or proto.data_location == TensorProto.EXTERNAL

    def read(self, proto: TensorProto, size: int | None) -> Held:
        """A tensor's bytes. Without `size`, as many as the model says, or else to the end."""
        if proto.data_location != TensorProto.EXTERNAL:
            return self._apart[id(proto)]
        entries = {entry.key: text(entry.value) for entry in proto.external_data}
        location = entries.get("location", "")
        where = f"{text(proto.name)} keeps its data in {location!r}"
        try:
            file = self._file(location, where)
            start = int(entries.get("offset") or 0)
            size = int(entries.get("length") or len(file) - start) if size is None else size
        except FormatError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise FormatError(f"{where}, which cannot be read: {error}") from None
        if not 0 <= start <= start + size <= len(file):
            raise FormatError(f"{where}, which is too short to hold it.")
        data = file[start : start + size]
        return data if self._is_large or len(file) > LARGEST_COPIED else np.asarray(data)

    def _file(self, location: str, where: str) -> LargeFile:
        if self._model is None:
            raise FormatError(f"{where}, so the model must be loaded from its path.")
        if location not in self._files:
            path = (self._model.parent / location).resolve()
            if not any(map(path.is_relative_to, self._folders)):
                raise FormatError(f"{where}, which is outside the model's folder.")
            if not path.is_file():
                raise FormatError(f"{where}, but there is no such file in the model's folder.")
            with path.open("rb", buffering=0) as file:
                self._files[location] = LargeFile(file, path)
        return self._files[location]

    @cached_property
    def _is_large(self) -> bool:
        """Whether all the initializers are, though each may have a small file to itself."""
        return sum(math.prod(each.dims[:]) for each in self._tensors) > LARGEST_COPIED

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
