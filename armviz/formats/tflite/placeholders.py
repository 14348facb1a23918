"""Sizes that a file marks -1. It stores a number for each, but that is only a placeholder.

So such a size gets a name, and is free. The exception is a batch, which is set to its stored size
as it is in LiteRT, unless that size itself causes a fault.
"""

from dataclasses import replace

from armviz.core.inference.diagnostics import Code
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.importer.size_names import size_names
from armviz.formats.tflite import tensors

_TRIED_BATCHES = (*range(2, 9), 16, 32, 64, 1024)


def input_layer(tensor: Table, encoding: TensorInfo, taken_names: set[str]) -> Input:
    stored, resizable = tensors.stored_shape(tensor), tensors.resizable_axes(tensor)
    has_batch = len(tensor.shape) > 1
    unknown = [axis for axis in resizable if axis > 0 or not has_batch]
    shape = [None if size < 0 or axis in unknown else size for axis, size in enumerate(stored)]
    names = size_names(tuple(shape), resizable, taken_names, channels_last=True)
    return Input.of(encoding.with_shape(tuple(shape)), resizable=resizable, size_names=names)


def without_failing_batch(network: Network) -> Network:
    """The network with its batch unknown too, if it fails at the stored one but not at another."""
    if not _fails(network) or _fails(opened := _with_batch(network, None)):
        return network
    takes_another = any(not _fails(_with_batch(network, size)) for size in _TRIED_BATCHES)
    return opened if takes_another else network


def _with_batch(network: Network, size: int | None) -> Network:
    resized = network.clone()
    for name, layer in inputs_of(network).items():
        if layer.shape and len(layer.shape) > 1 and 0 in layer.resizable:
            shape = (size, *layer.shape[1:])
            resized.update(replace(network[name], layer=layer.replace(shape=shape)))
    return resized


def _fails(network: Network) -> bool:
    """A wrong declared shape does not count, since any other size would make it lapse."""
    return any(d.is_error and d.code is not Code.DECLARED_SHAPE for d in network.diagnostics())
