"""The bytes of whatever a graph was loaded from."""

from pathlib import Path
from typing import Any

from armviz.formats.files import read_file


def bytes_of(source: Any) -> bytes:
    if isinstance(source, Path):
        return read_file(source)
    return bytes(source.SerializeToString() if hasattr(source, "SerializeToString") else source)
