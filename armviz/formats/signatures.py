"""Telling what a file is by its content, since names are often wrong."""

import re
import zipfile
from typing import BinaryIO, NamedTuple


class FileType(NamedTuple):
    name: str
    advice: str = ""
    """How to get from it to a file that armviz reads."""
    is_model: bool = False


READABLE = "a .tflite, .onnx, .armnn or .armviz model"
EXPORT_FROM_TORCH = "In PyTorch, export the model with torch.onnx.export."
EXPORT_FROM_KERAS = 'In Keras, write one with model.export("model.onnx", format="onnx").'
EXPORT_FROM_TENSORFLOW = "Convert it with tf.lite.TFLiteConverter or tf2onnx."
EXPORT = "Export the model to ONNX or TFLite from the framework that made it."
_USE_ORIGINAL = "Open the .onnx file that it was made from."
_UNPACK = "Unpack it first."


def _model(name: str, advice: str = "") -> FileType:
    return FileType(name, advice, is_model=True)


TFLITE = _model("a TFLite model")
ONNX = _model("an ONNX model")
ARMNN = _model("an Arm NN model")
ARMVIZ = _model("an armviz graph")
SAVED_MODEL = _model("a TensorFlow SavedModel", EXPORT_FROM_TENSORFLOW)
CORE_ML = _model("a Core ML model", EXPORT)
NPY, NPZ = FileType("a NumPy array"), FileType("a NumPy archive")
ONNX_TENSOR = FileType("an ONNX tensor")
IMAGE = FileType("an image")
DAMAGED_ZIP = FileType("a zip archive that is cut short or damaged")
_ZIP = FileType("a zip archive", _UNPACK)
_CHECKPOINT = _model("a PyTorch checkpoint", EXPORT_FROM_TORCH)

_HEAD_SIZE = 512
_SIZE = rb"[\x80-\xff]{0,8}[\x01-\x7f]"  # A protobuf varint above 0.

# fmt: off
_SIGNATURES = {
    rb"....TFL3": TFLITE,
    rb"....ARMN": ARMNN,
    rb"PK\x03\x04.{26}(arrays\.bin|graph\.json)": ARMVIZ,
    rb"(\0\0)?PK(\x03\x04|\x05\x06)": _ZIP,  # MediaPipe pads the start of its bundles.
    rb"\x93NUMPY": NPY,
    rb"..\0\0ORTM": _model("an ONNX Runtime .ort model", _USE_ORIGINAL),
    rb"..\0\0ET\d\d": _model("an ExecuTorch program", EXPORT_FROM_TORCH),
    rb"..\0\0PTMF": _model("a PyTorch Mobile model", EXPORT_FROM_TORCH),
    rb'....\0{4}\{\s*"': _model("a safetensors file of weights with no graph", EXPORT),
    rb"GGUF": _model("a GGUF file of weights with no graph", EXPORT),
    rb"\x89HDF\r\n": _model("an HDF5 file, such as Keras's .h5", EXPORT_FROM_KERAS),
    rb"\x80[\x02-\x05]\x8a\x0al\xfc\x9c": _CHECKPOINT,
    rb"\x80([\x04\x05]\x95....\0{4}|[\x02\x03](c\w|[}\]]q))": _model("a Python pickle", EXPORT),
    rb"ftrt|ptrt": _model("a TensorRT engine", _USE_ORIGINAL),
    # Protobuf has no signature: these are the tags of the first fields of each message.
    rb"\x08\x01\x12%b\n%b[\x12\x22]" % (_SIZE, _SIZE): SAVED_MODEL,
    rb"\x08[\x01-\x20]\x12%b\n%b\n" % (_SIZE, _SIZE): CORE_ML,
    rb"\n%b\n%b[!-~]+\x12.[A-Z]" % (_SIZE, _SIZE):
        _model("a TensorFlow GraphDef", EXPORT_FROM_TENSORFLOW),
    rb"((\x08(%b|\0))*|\n.{2,24})\x10[\x01-\x20][\x22\x2a\x3a\x42\x4a\x52\x5a]" % _SIZE:
        ONNX_TENSOR,
    rb"\x1f\x8b\x08": FileType("a gzip archive", _UNPACK),
    rb"BZh\d1AY": FileType("a bzip2 archive", _UNPACK),
    rb"\xfd7zXZ": FileType("an xz archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": FileType("a Zstandard archive", _UNPACK),
    rb"7z\xbc\xaf": FileType("a 7-Zip archive", _UNPACK),
    rb".{257}ustar": FileType("a tar archive", _UNPACK),
    rb"\x89PNG|\xff\xd8\xff[\xdb-\xfe]|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*": IMAGE,
    rb"BM....\0{4}..\0\0[\x0c-\x7c]\0\0\0": IMAGE,
    rb"version https://git-lfs": FileType("a Git LFS pointer", "Run `git lfs pull`."),
}
# fmt: on

_TEXTS = {
    r"(?i)<(!doctype html|html|head|body)": FileType(
        "a web page", "Download the file itself, with the page's raw or download link."
    ),
    r"<\?xml[^>]*>\s*<net\b": _model("an OpenVINO model", _USE_ORIGINAL),
    r"7767517\s": _model("an ncnn model", _USE_ORIGINAL),
}

_ZIP_MEMBERS = {
    r"graph\.json": ARMVIZ,
    r"([^/]+/)?(archive_format|serialized_exported_program\.json)": _model(
        "a PyTorch exported program", EXPORT_FROM_TORCH
    ),
    r"[^/]+/constants\.pkl": _model("a TorchScript model", EXPORT_FROM_TORCH),
    r"[^/]+/data\.pkl": _CHECKPOINT,
    r"model\.weights\.(h5|npz)": _model("a Keras model", EXPORT_FROM_KERAS),
    r".*\.npy": NPZ,
}


def file_type(file: BinaryIO) -> FileType | None:
    """What a file's signature says that it is. Reads only its start, and a zip's list of names."""
    head = file.read(_HEAD_SIZE)
    found = next((t for start, t in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)
    return _zip_type(file) if found is _ZIP else found


def likely_type(file: BinaryIO) -> FileType | None:
    """As `file_type`, but it guesses at text, ONNX and Arm NN, which have no signature."""
    if found := file_type(file):
        return found
    file.seek(0)
    head = file.read(_HEAD_SIZE)
    text = head.decode("utf-8-sig", "replace")[:100]
    if "".join(text.split()).isprintable() and text.strip() and "\ufffd" not in text:
        return _text_type(text.strip())
    root = int.from_bytes(head[:4], "little")
    if len(head) >= 4 and 4 <= root <= 256 and root % 4 == 0:  # A FlatBuffer's offset to its root.
        mark = head[4:8]
        is_marked = len(mark) == 4 and mark.isalnum()
        return _model(f"a FlatBuffer marked {mark.decode()}", EXPORT) if is_marked else ARMNN
    # The tags of ir_version, producer_name, graph and opset_import.
    return ONNX if head.startswith((b"\x08", b"\x12", b"\x3a", b"\x42")) else None


def _text_type(text: str) -> FileType:
    """With its first line, which is often a server's reason for refusing a download."""
    found = next((t for start, t in _TEXTS.items() if re.match(start, text)), FileType("text"))
    return found._replace(name=f'{found.name} ("{text.splitlines()[0][:60]}")')


def _zip_type(file: BinaryIO) -> FileType:
    try:
        with zipfile.ZipFile(file) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, OSError, OverflowError, ValueError):
        return DAMAGED_ZIP
    for pattern, found in _ZIP_MEMBERS.items():
        if any(re.fullmatch(pattern, name) for name in names):
            return found
    return _ZIP
