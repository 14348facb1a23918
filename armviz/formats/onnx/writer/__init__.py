"""From a network to an ONNX model, by patching the one that it was read from.

The network keeps that model's skeleton. Reading it again gives the layers as they were (`source`),
and a node whose layers are still like those (`changes`) is copied. Each other layer is written by
its export entry, which stands beside the import entry in `operators`, or else in `composites`.
"""

from contextlib import suppress

from armviz.core.errors import SaveError
from armviz.core.ir.network import Network
from armviz.formats.exporter.destination import Destination
from armviz.formats.exporter.dialects import in_dialect
from armviz.formats.exporter.refusals import Refusals
from armviz.formats.onnx.checks.opsets import parse_header, set_opset
from armviz.formats.onnx.layer_writer import NeedsOpset
from armviz.formats.onnx.protos import ModelProto
from armviz.formats.onnx.rules import ONNX
from armviz.formats.onnx.skeleton import Weights, unedited_file
from armviz.formats.onnx.writer import composites  # noqa: F401 - registers its entries
from armviz.formats.onnx.writer.foreign import prepared
from armviz.formats.onnx.writer.model import ModelWriter
from armviz.formats.onnx.writer.output import write_model


def write_network(network: Network, to: Destination) -> None:
    if file := unedited_file(network):
        to.file.write(file)
    elif file is not None:
        write_model(parse_header(network.options.header), Weights(network), to)
    else:
        write_model(*_with_named_sizes(network, to.force), to)


def _with_named_sizes(network: Network, force: bool) -> tuple[ModelProto, Weights]:
    """A size that is set keeps its name, unless some layer can only be written for the number."""
    unsized = network.unsized()
    if unsized is not network and unsized.faulty_layers() <= network.faulty_layers():
        with suppress(SaveError):
            return _patched(unsized, force)
    return _patched(network, force)


def _patched(network: Network, force: bool) -> tuple[ModelProto, Weights]:
    refusals = Refusals(".onnx")
    network = in_dialect(prepared(network, refusals), ONNX, refusals)
    skeleton, weights = parse_header(network.options.header), Weights(network)
    while True:
        try:
            model = ModelWriter(skeleton, weights, force).write(network, refusals)
        except NeedsOpset as need:
            set_opset(skeleton, need.opset)
        else:
            refusals.raise_any()
            return model, weights
