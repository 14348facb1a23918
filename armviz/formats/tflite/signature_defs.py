"""A file's signatures: the subgraph that each runs, and its names for the inputs and outputs."""

from typing import TYPE_CHECKING

from armviz.core.errors import FormatError
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import Port, Signature, use_signature_names
from armviz.core.layer.node import MAX_SLOTS
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.limits import check_size

if TYPE_CHECKING:
    from armviz.formats.tflite.reader import TfliteFile

_FIRST_SUBGRAPH = "main"
"""What the first subgraph is listed as, if the file has signatures but none for that one."""


def with_signatures(file: "TfliteFile") -> Network:
    """The first subgraph, which a plain call runs, holding the file's other signatures."""
    networks: dict[str, Network] = {}
    layer_count = 0
    for position, definition in enumerate(file.signature_defs):
        name, subgraph = definition.signature_key, definition.subgraph_index
        if name in networks:  # LiteRT finds only the first.
            continue
        # The first subgraph keeps its tensors' names. For the others, this saves renaming later.
        keys = {entry.tensor_index: entry.name for entry in definition.inputs if subgraph}
        builder = file.entry_point(subgraph, keys)
        check_size(layer_count := layer_count + len(builder.network) + 1)
        inputs = _ports(file, subgraph, definition.inputs, builder.inputs)
        outputs = _ports(file, subgraph, definition.outputs, builder.outputs)
        networks[name] = builder.network.clone()
        networks[name].signature = Signature(name, position, subgraph, inputs, outputs)
    firsts = (name for name, n in networks.items() if n.signature and not n.signature.subgraph)
    if (first := next(firsts, None)) is not None:
        network = networks.pop(first)
    else:
        network = file.entry_point(0, {}).network
        if networks:
            network.signature = Signature(_unused(_FIRST_SUBGRAPH, networks), position=-1)
    for other in networks.values():
        use_signature_names(other)
    network.other_signatures = {name: other.clone() for name, other in networks.items()}
    return network


def _ports(
    file: "TfliteFile", subgraph: int, entries: list[Table], names: dict[int, str]
) -> tuple[Port, ...]:
    if len(entries) > MAX_SLOTS:
        raise FormatError(f"A signature has over {MAX_SLOTS:,} inputs or outputs.")
    held = file.tensors(subgraph)
    return tuple(
        Port(key, held[index].name, names[index]) if index in names else Port(key, "", "")
        for key, index in ((entry.name, entry.tensor_index) for entry in entries)
    )


def _unused(name: str, taken: dict[str, Network]) -> str:
    while name in taken:
        name += "_"
    return name
