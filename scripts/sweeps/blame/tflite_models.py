"""Published quantized .tflite models, and a way to spoil one of their scales."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tflite

from scripts.sweeps.blame.subjects import Feeds, Spoilt, Subject, one_of, photo

_BYTES = {tflite.TensorType.INT8: np.int8, tflite.TensorType.UINT8: np.uint8}


def published(path: Path, original: Path | None = None) -> Subject:
    sound, twin = path.read_bytes(), original and original.read_bytes()
    return Subject(
        path.stem, "tflite", sound, twin, partial(_data, sound), partial(_spoil, sound, twin)
    )


def _graph(model: bytes | bytearray) -> Any:
    return tflite.Model.GetRootAs(model).Subgraphs(0)


def _data(model: bytes, generator: np.random.Generator) -> Feeds:
    """Values that fill an 8-bit input's range: real ones, if it has a scale."""
    graph, feeds = _graph(model), {}
    for tensor in map(graph.Tensors, graph.InputsAsNumpy()):
        shape, name = tuple(tensor.ShapeAsNumpy()), tensor.Name().decode()
        is_picture = len(shape) == 4 and shape[3] == 3
        unit = photo(generator, *shape[1:3])[None] if is_picture else generator.beta(8, 8, shape)
        if tensor.Type() not in _BYTES:
            feeds[name] = (2 * unit - 1).astype(np.float32)
            continue
        dtype, encoding = _BYTES[tensor.Type()], tensor.Quantization()
        feeds[name] = stored = (np.iinfo(dtype).min + 255 * unit).astype(dtype)
        if encoding.ScaleLength() and (encoding.Scale(0), encoding.ZeroPoint(0)) != (1, 0):
            feeds[name] = encoding.Scale(0) * (stored.astype(np.float32) - encoding.ZeroPoint(0))
    return feeds


def _spoil(
    sound: bytes, twin: bytes | None, generator: np.random.Generator, factor: float
) -> Spoilt:
    model = bytearray(sound)
    graph = _graph(model)
    operators = [graph.Operators(number) for number in range(graph.OperatorsLength())]
    # The operator that gives each tensor, or else the first that reads it.
    owners = {t: n for n, op in reversed([*enumerate(operators)]) for t in op.InputsAsNumpy()}
    results = {t: n for n, op in enumerate(operators) for t in op.OutputsAsNumpy()}
    owners |= results
    scaled = [
        index
        for index in sorted(owners.keys() - {-1, *graph.InputsAsNumpy()})
        if graph.Tensors(index).Type() in _BYTES
        and graph.Tensors(index).Quantization().ScaleLength()
    ]
    index = one_of(generator, scaled)
    tensor = graph.Tensors(index)
    tensor.Quantization().ScaleAsNumpy()[:] *= factor  # It is a view of the file.
    graphs = [_graph(each) for each in (sound, twin) if each]
    culprits = {g.Tensors(g.Operators(owners[index]).Outputs(0)).Name().decode() for g in graphs}
    kind = "activation" if index in results else "weights"
    return Spoilt(bytes(model), kind, tensor.Name().decode(), culprits)
