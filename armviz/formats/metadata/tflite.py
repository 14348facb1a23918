"""A TFLite model's description of itself: its buffers of metadata, and the files after it."""

import io
import zipfile
import zlib
from contextlib import suppress
from typing import Any, SupportsBytes

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.layer.node import Origin
from armviz.core.text import byte_size
from armviz.formats.importer.flatbuffer import Schema, Table
from armviz.formats.importer.large_files import LargeFile
from armviz.formats.metadata.facts import OperatorFacts
from armviz.formats.tflite.reader import TfliteFile
from armviz.formats.tflite.writer.header import restored
from armviz.formats.tflite.writer.tables import WHOLE_SCHEMA

_SCHEMA = Schema(
    {
        "Model": "name:s description:s version:s subgraphs:[SubGraph] author:s license:s",
        "SubGraph": "_ _ inputs:[Tensor] outputs:[Tensor]",
        "Tensor": "name:s description:s _ _ steps:[Step] _ files:[File]",
        "Step": "options:StepOptions",
        "Normalization": "mean:[f] std:[f]",
        "File": "name:s",
    },
    unions={"StepOptions": "Normalization"},
)
_MOST_UNPACKED = 8_000_000
"""Bytes of all the appended files together, since a small archive can unpack to any size."""
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_LONGEST_TEXT = 1000


class TfliteMetadata:
    def __init__(self, header: SupportsBytes) -> None:
        self._file = TfliteFile(
            header if isinstance(header, LargeFile) else restored(bytes(header))[0]
        )
        self._operators: dict[int, list[Table]] = {}

    def of_model(self) -> dict[str, Any]:
        model = WHOLE_SCHEMA.root("Model", self._file.outline)
        buffers = {x.name: np.asarray(self._file.held(x.buffer)).tobytes() for x in model.metadata}
        described: dict[str, Any] = {}
        with suppress(KeyError, FormatError):  # A damaged one stays among the other buffers.
            described = _described(buffers["TFLITE_METADATA"])
            del buffers["TFLITE_METADATA"]
        return {
            "producer": model.description,
            **described,
            "properties": {name: _as_text(content) for name, content in buffers.items()},
            "files": _appended_files(self._file.outline[-_MOST_UNPACKED:]),
        }

    def of_operator(self, origin: Origin) -> OperatorFacts:
        subgraph = origin.subgraph
        if subgraph not in self._operators:
            self._operators[subgraph] = self._file.subgraph(subgraph).operators
        if not 0 <= origin.index < len(self._operators[subgraph]):
            return OperatorFacts()

        def name(index: int) -> str:
            return "" if index < 0 else self._file.tensor((subgraph, index, 0)).name or f"#{index}"

        table = self._operators[subgraph][origin.index]
        return OperatorFacts(
            tuple(map(name, table.inputs.tolist())), tuple(map(name, table.outputs.tolist()))
        )


def _described(data: bytes) -> dict[str, Any]:
    model = _SCHEMA.root("Model", data)
    texts = ("name", "version", "description", "author", "license")
    return {key: getattr(model, key) for key in texts} | {
        side: [_tensor(each) for main in model.subgraphs[:1] for each in getattr(main, side)]
        for side in ("inputs", "outputs")
    }


def _tensor(table: Table) -> dict[str, Any]:
    entry = {"name": table.name, "description": table.description}
    for normalization in filter(None, (step.options for step in table.steps)):
        entry |= {key: values.tolist() for key, values in normalization.as_dict().items()}
    if files := [file.name for file in table.files]:
        entry["files"] = files
    return entry


def _as_text(content: bytes) -> str:
    """Some buffers hold a padded string, such as a version. Others have formats of their own."""
    text = content.rstrip(b"\0").decode("latin-1")
    is_text = text.isascii() and text.isprintable() and len(text) <= _LONGEST_TEXT
    return text if is_text else byte_size(len(content))


def _appended_files(data: bytes) -> dict[str, list[str] | None]:
    """The lines of each, such as a classifier's labels. None for one that is not readable text."""
    files: dict[str, list[str] | None] = {}
    room = _MOST_UNPACKED
    with suppress(*_UNREADABLE), zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.filelist:
            files[member.filename] = None
            is_usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
            if is_usual and member.file_size <= room:
                room -= member.file_size
                with suppress(*_UNREADABLE), archive.open(member) as file:
                    files[member.filename] = file.read(member.file_size).decode().splitlines()
    return files
