"""A file of another format is named as that. Each starts as its own framework writes it."""

import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import onnx
import pytest

import armviz as av

READABLE = "a .tflite, .onnx, .armnn or .armviz model"


def zipped(*names):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, b"")
    return file.getvalue()


def safetensors(header_size):
    return header_size.to_bytes(8, "little") + b'{"w":{}}'.ljust(header_size)


FILES = [
    (b"\x18\0\0\0ORTM\0\0\0\0", ".ort model.*Open the .onnx"),
    (b"\x1c\0\0\0ET12eh00", "ExecuTorch.*torch.onnx.export"),
    (b"\x1c\0\0\0CIR0\0\0\0\0", "FlatBuffer marked CIR0"),
    (safetensors(0x90), "safetensors.*Export"),  # It starts like a FlatBuffer,
    (safetensors(0x108), "safetensors.*Export"),  # and this one like ONNX.
    (b"GGUF\3\0\0\0", "GGUF"),
    (b"\x89HDF\r\n\x1a\n\0\0", "HDF5.*model.export"),
    (zipped("metadata.json", "config.json", "model.weights.h5"), "Keras.*model.export"),
    (zipped("m/data.pkl", "m/version"), "PyTorch checkpoint.*torch.onnx.export"),
    (pickle.dumps(0x1950A86A20F9469CFC6C, 2), "PyTorch checkpoint"),
    (zipped("m/data.pkl", "m/constants.pkl"), "TorchScript"),
    (zipped("m/models/model.json", "m/archive_format"), "exported program"),
    (pickle.dumps({"w": [1]}), "pickle"),
    (b"\x08\x01\x12\x20\n\x0e\n\x01x\x1a\t", "Core ML"),
    (b"\x08\x01\x12\xf0\x9a\x01\n\xb2\x0f\x12\x8d\x0f", "SavedModel.*TFLiteConverter"),
    (b"\n\x4c\n\x01x\x12\x0bPlaceholder", "GraphDef"),
    (b'<?xml version="1.0"?>\n<net name="m">', "OpenVINO"),
    (onnx.numpy_helper.from_array(np.ones((1, 3))).SerializeToString(), "ONNX tensor"),
    (zipped("x.npy"), "NumPy archive"),
    (zipped("model.onnx"), "zip archive.*Unpack"),
    (b"\0\0" + zipped("detector.tflite"), "zip archive.*Unpack"),
    (zipped("m/data.pkl")[:-9], "zip archive that is cut short"),
    (gzip.compress(b"model"), "gzip.*Unpack"),
    (bz2.compress(b"model"), "bzip2.*Unpack"),
    (lzma.compress(b"model"), "xz.*Unpack"),
    (tarfile.TarInfo("model.onnx").tobuf(), "tar.*Unpack"),
    (b"\n\n<!DOCTYPE html>\n<html>", "web page.*download link"),
    (b"Bad credentials\r\n", 'text \\("Bad credentials"\\)'),
]


@pytest.mark.parametrize(("content", "words"), FILES, ids=[words for _, words in FILES])
def test_a_file_is_named_for_what_it_is(content, words, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(content)
    for source in (path, content):
        with pytest.raises(av.ArmvizError, match=words) as raised:
            av.load(source)
        assert READABLE in str(raised.value)


@pytest.mark.parametrize(
    ("inside", "words"),
    [
        ("saved_model.pb", "SavedModel"),
        ("Data/com.apple.CoreML/model.mlmodel", "Core ML"),
        ("onnx/model.onnx", "Open a model in it: onnx.model.onnx"),
        ("model.safetensors", READABLE),
    ],
)
def test_a_folder_is_named_for_what_it_holds(inside, words, tmp_path):
    (tmp_path / inside).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / inside).touch()
    with pytest.raises(av.ArmvizError, match=words):
        av.load(tmp_path)


@pytest.mark.parametrize(
    ("module", "advice"),
    [("torch.nn.modules.module", "torch.onnx.export"), ("keras.src.models.model", "model.export")],
)
def test_a_frameworks_model_object_is_told_how_to_export(module, advice):
    class Net(type("Base", (), {"__module__": module})):
        pass

    with pytest.raises(av.ArmvizError, match=f"{READABLE}.*not Net.*{advice}"):
        av.load(Net())
