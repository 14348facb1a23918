"""The model that a runtime is given for a graph: its own file, or else one written afresh."""

from contextlib import suppress

import numpy as np

from armviz.core.errors import UsageError
from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import open_signature, use_signature_names
from armviz.core.layer.node import Node
from armviz.core.tensors.shapes import compatible
from armviz.formats.exporter.destination import Validate
from armviz.formats.loading import load_network
from armviz.formats.saving import own_suffix, to_bytes
from armviz.formats.sources import bytes_of


def runnable_model(network: Network, source: object, validate: Validate) -> bytes:
    """`source` is what the graph was loaded from, if anything."""
    if (suffix := own_suffix(network)) not in (".tflite", ".onnx"):
        raise UsageError("Only a TFLite or ONNX graph has a runtime to compare with.")
    if source is not None:
        with suppress(UsageError):  # No runtime reads an .armviz file.
            if _is_unedited(network, load_network(data := bytes_of(source))):
                return data
    return to_bytes(network, suffix, validate)


def _is_unedited(network: Network, read: Network) -> bool:
    if network.signature is None or network.options.dialect != read.options.dialect:
        return _is_same(network, read)
    if network.signature.name in read.other_signatures:
        open_signature(read, network.signature.name)
    if _is_same(network, read):
        return True
    use_signature_names(read)
    return _is_same(network, read)


def _is_same(network: Network, read: Network) -> bool:
    if len(network) != len(read) or network.outputs != read.outputs:
        return False
    return all(node.name in read and _is_as_read(node, read[node.name]) for node in network)


def _is_as_read(node: Node, read: Node) -> bool:
    """Data for an input or a variable is no edit, and nor is a size that the file leaves open."""
    if isinstance(node.layer, Input) and isinstance(read.layer, Input):
        fits = compatible(node.layer.shape, read.layer.unsized().fixed_shape)
        return fits and node.layer.info == read.layer.info
    if (node.layer, node.inputs, node.declared) != (read.layer, read.inputs, read.declared):
        return False
    if node.record and node.record.is_mended:
        return False
    if node.layer.is_state or node.data is None or read.data is None:
        return node.layer.is_state or node.data is read.data
    is_equal = np.array_equal(node.data.array, read.data.array, equal_nan=True)
    return is_equal and node.data.info == read.data.info
