"""The model as a whole: its signatures, its metadata, and the archive after it."""

import io
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, BinaryIO

import armviz.formats.tflite.writer.composites  # noqa: F401 - registers its entries
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import Port, Signature, signature_networks
from armviz.core.tensors.shapes import is_known
from armviz.formats.exporter.destination import Destination
from armviz.formats.exporter.dialects import in_dialect
from armviz.formats.exporter.refusals import Refusals
from armviz.formats.tflite.litert.loader import SCHEMA_VERSION
from armviz.formats.tflite.rules import TFLITE
from armviz.formats.tflite.writer.copying import Copier
from armviz.formats.tflite.writer.drafts import Draft, encode, number
from armviz.formats.tflite.writer.foreign import prepared
from armviz.formats.tflite.writer.header import restored
from armviz.formats.tflite.writer.source import Source
from armviz.formats.tflite.writer.subgraph import Shared, SubgraphWriter

_BY_NUMBER = ("OfflineMemoryAllocation", "model_control_dependencies")
"""Metadata that lists tensors or operators by number, and so fits only the unedited model."""


def write_network(network: Network, to: Destination) -> None:
    refusals = Refusals(".tflite")
    network = in_dialect(prepared(network), TFLITE, refusals)
    if network.signature and network.signature.subgraph and not network.other_signatures:
        network = _as_first_subgraph(network, network.signature)
    data, missing = restored(bytes(network.options.header))
    source = Source(data) if data else None

    def start() -> Shared:
        return Shared(Copier(source, missing), network.options.header, to.force)

    shared, networks = start(), [*signature_networks(network).values()] or [network]
    networks = [_fixed_if_needed(each, start()) for each in networks]
    writers = [SubgraphWriter(shared, each, refusals).as_entry_point() for each in networks]
    refusals.raise_any()
    model = _model(shared.copier, writers)
    numbers = number(model)
    shared.copier.check_whole(model.fields["buffers"])
    for piece in encode(model, numbers):
        to.file.write(piece)
    _append_archive(data, to.file)


def _as_first_subgraph(network: Network, signature: Signature) -> Network:
    """The first subgraph's ends go by their tensors' names, so those become the graph's."""
    inputs, outputs = (
        tuple(port._replace(tensor=port.name) for port in ports)
        for ports in (signature.inputs, signature.outputs)
    )
    network = network.clone()
    network.signature = replace(signature, inputs=inputs, outputs=outputs)
    return network


def _fixed_if_needed(network: Network, scratch: Shared) -> Network:
    """A free size that is set stays free, unless a layer can be written only for that number."""
    if (free := network.unsized()) is network:
        return network
    trial = SubgraphWriter(scratch, free, refusals := Refusals(".tflite"))
    units = {trial.match.unit(node.name) for node in free if not node.layer.is_boundary}
    if not units <= trial.match.copied:
        trial.as_entry_point()
    if not refusals.reasons:
        return network
    network = network.clone()
    for name, layer in inputs_of(network).items():
        if is_known(layer.shape):
            network.update(replace(network[name], layer=layer.resized(layer.shape)))
    return network


def _model(copier: Copier, writers: list[SubgraphWriter]) -> Draft:
    subgraphs = [writer.draft for writer in writers]
    min(subgraphs, key=lambda each: each.place).place = -1  # A plain call runs the first.
    signatures = [
        _signature(writer, signature)
        for writer in writers
        if (signature := writer.network.signature) and signature.position >= 0
    ]
    buffers = [copier.no_data]
    fields: dict[str, Any] = {"version": SCHEMA_VERSION, "description": "Written by armviz"}
    if (source := copier.source) is not None:
        fields = source.model.stated() | {"version": SCHEMA_VERSION, "operator_codes": []}
        is_exact = all(writer.match.is_exact for writer in writers)
        if is_exact:
            fields["operator_codes"] = copier.source_codes
            buffers += copier.unused_buffers()
        if "metadata_buffer" in fields:
            fields["metadata_buffer"] = [*map(copier.buffer, fields["metadata_buffer"].tolist())]
        if "metadata" in fields:
            fields["metadata"] = [
                Draft("Metadata", {"name": entry.name, "buffer": copier.buffer(entry.buffer)})
                for entry in source.model.metadata
                if is_exact or entry.name not in _BY_NUMBER
            ]
        if all(writer.keeps_outputs for writer in writers):  # A cut takes only what it needs.
            used = copier.called_subgraphs() | {each.index for each in source.readings}
            unused = (n for n in range(len(copier.subgraphs)) if n not in used)
            subgraphs += map(copier.subgraph, unused)
    if signatures or "signature_defs" in fields:
        fields["signature_defs"] = signatures
    # The subgraphs come first, since each claims the tensors that it is the first to refer to.
    return Draft("Model", {"subgraphs": []} | fields | {"subgraphs": subgraphs, "buffers": buffers})


def _signature(writer: SubgraphWriter, signature: Signature) -> Draft:
    fields = {
        "subgraph_index": writer.draft,
        "signature_key": signature.name,
        "inputs": _tensor_maps(writer, signature, signature.inputs, writer.inputs),
        "outputs": _tensor_maps(writer, signature, signature.outputs, writer.outputs),
    }
    return Draft("SignatureDef", fields)


def _tensor_maps(
    writer: SubgraphWriter,
    signature: Signature,
    ports: Iterable[Port],
    tensors: Mapping[str, Draft],
) -> list[Draft]:
    """An input or output that an edit has added is listed under its own name."""
    keys = {}
    for port in ports:
        is_renamed = signature.subgraph and port.name not in (port.key, port.tensor)
        if port.name in tensors:  # Only the first subgraph is opened under its tensors' names.
            keys[port.name if is_renamed else port.key] = port.name
    old = writer.match.old
    for name in tensors:
        was_unlisted = name in old.outputs or (name in old and not any(old[name].sources()))
        if name not in keys.values() and not was_unlisted:
            keys.setdefault(name, name)
    return [Draft("TensorMap", {"name": k, "tensor_index": tensors[n]}) for k, n in keys.items()]


def _append_archive(data: bytes, file: BinaryIO) -> None:
    """Label files are a zip after the model. Its directory counts from the start of the file."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except zipfile.BadZipFile:
        return
    start = min((member.header_offset for member in archive.filelist), default=archive.start_dir)
    shift = file.tell() - start
    file.write(data[start : archive.start_dir])
    with zipfile.ZipFile(file, "w") as moved:
        moved.comment = archive.comment
        for member in archive.filelist:
            member.header_offset += shift
            moved.filelist.append(member)
