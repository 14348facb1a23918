"""The .armviz file: a zip of one JSON document and one block of raw arrays. See docs/saving.md."""

import io
import json
import struct
import zipfile
import zlib
from typing import Any, BinaryIO, NoReturn

import numpy as np

from armviz.core.errors import FormatError, NotFoundError
from armviz.core.ir.network import Network
from armviz.core.tensors.dtypes import Array
from armviz.core.text import byte_size
from armviz.formats.exporter.destination import Destination
from armviz.formats.native.document import Reader, Writer

VERSION = 1

_DOCUMENT, _ARRAYS = "graph.json", "arrays.bin"
_LOCAL_HEADER = struct.Struct("<26xHH")  # It ends with the lengths of the name and extra field.
_ALIGNING_FIELD = struct.pack("<HH", 0xA11E, 0)  # Brings the first member's header to 64 bytes.
_MOST_EXPANSION, _ALWAYS_UNPACKED = 50, 32 * 10**6


def write_network(network: Network, to: Destination) -> None:
    _write(network, to.file)


def to_bytes(network: Network) -> bytes:
    _write(network, file := io.BytesIO())
    return file.getvalue()


def read_network(data: bytes) -> Network:
    """The graph in an .armviz file. Its arrays are views of `data`."""
    document, arrays = _unpack(data)
    match document:
        case {"format": "armviz", "version": int(version)} if version > VERSION:
            raise FormatError(
                f"This .armviz file has format version {version}, but this armviz reads up to "
                f"{VERSION}. Upgrade armviz to open it."
            )
        case {"format": "armviz", "version": 1}:
            pass
        case _:
            raise FormatError(f"This is not an .armviz file: {_DOCUMENT} gives no known version.")
    try:
        return Reader(arrays).document(document)
    except FormatError:
        raise
    except NotFoundError as error:
        _damaged(error)
    except KeyError as error:
        _damaged(f"the entry {error} is missing")
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        _damaged(error)


def _write(network: Network, file: BinaryIO) -> None:
    writer = Writer()
    document = {"format": "armviz", "version": VERSION, **writer.document(network)}
    with zipfile.ZipFile(file, "w") as archive:
        with archive.open(_member(_ARRAYS, _ALIGNING_FIELD), "w", force_zip64=True) as member:
            for block in writer.blocks():
                member.write(block)
        text = json.dumps(document, allow_nan=False, separators=(",", ":"))
        archive.writestr(_member(_DOCUMENT), text)


def _member(name: str, extra: bytes = b"") -> zipfile.ZipInfo:
    """An entry that is the same at any time and on any system."""
    member = zipfile.ZipInfo(name)
    member.create_system, member.external_attr, member.extra = 3, 0o100644 << 16, extra
    return member


def _unpack(data: bytes) -> tuple[Any, Array]:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if _DOCUMENT not in archive.namelist():
                raise FormatError(f"This zip file is no .armviz file: it has no {_DOCUMENT}.")
            document = json.loads(bytes(_content(archive, _DOCUMENT, data)))
            has_arrays = _ARRAYS in archive.namelist()
            arrays = _content(archive, _ARRAYS, data) if has_arrays else b""
    except FormatError:
        raise
    except zipfile.BadZipFile as error:
        _damaged("it is cut short" if "not a zip" in str(error) else error)
    except Exception as error:  # zipfile and json raise a dozen unrelated types.
        _damaged(error)
    return document, np.frombuffer(arrays, np.uint8)


def _content(archive: zipfile.ZipFile, name: str, data: bytes) -> bytes | memoryview:
    member = archive.getinfo(name)
    if member.file_size > _ALWAYS_UNPACKED + _MOST_EXPANSION * len(data):
        raise FormatError(
            f"This .armviz file of {byte_size(len(data))} would unpack to "
            f"{byte_size(member.file_size)}, so it is refused. Zip it without compression."
        )
    if member.compress_type == zipfile.ZIP_DEFLATED:  # Someone has zipped it again.
        with archive.open(member) as file:
            return file.read(member.file_size)
    if member.compress_type != zipfile.ZIP_STORED:
        _damaged(f"{name} is neither stored nor deflated")
    start = member.header_offset + _LOCAL_HEADER.size
    start += sum(_LOCAL_HEADER.unpack_from(data, member.header_offset))
    content = memoryview(data)[start : start + member.file_size].toreadonly()
    if zlib.crc32(content) != member.CRC:
        _damaged(f"{name} fails its checksum")
    return bytes(content) if start % 16 else content  # NumPy is slow on unaligned arrays.


def _damaged(cause: object) -> NoReturn:
    raise FormatError(f"This .armviz file is damaged: {str(cause).rstrip('.')}.") from None
