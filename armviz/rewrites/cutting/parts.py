"""A network made of some of another's layers."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from armviz.core.dims.dim import Dim
from armviz.core.errors import UsageError
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import Port, Signature
from armviz.core.ir.sizing import with_sizes_free
from armviz.core.layer.node import Handle, Node


def part_of(
    network: Network,
    layers: Collection[str],
    entries: Mapping[Handle, Node],
    outputs: Mapping[str, Handle],
) -> Network:
    """These layers. In place of each tensor in `entries`, they read the node that it gives."""
    taken = {node.name for node in entries.values()}
    renamed = {name: network.fresh_name(name) for name in taken.intersection(layers)}

    def moved(source: Handle) -> Handle:
        if source in entries:
            return Handle(entries[source].name)
        return Handle(renamed[source.layer], source.index) if source.layer in renamed else source

    def rewired(node: Node) -> Node:
        inputs = {slot: source and moved(source) for slot, source in node.inputs.items()}
        name = renamed.get(node.name, node.name)
        is_same = (name, inputs) == (node.name, node.inputs)
        return node if is_same else replace(node, name=name, inputs=inputs)

    part = Network(network.options)
    part.add(*entries.values(), *(rewired(network[name]) for name in network.in_order(layers)))
    part.outputs = {name: moved(source) for name, source in outputs.items()}
    part.signature = network.signature and _signature_for(part, network.signature)
    return part


def input_for(network: Network, tensor: Handle, name: str) -> Node:
    """An Input with a tensor's type and sizes. Those that were free stay so."""
    node = network[tensor.layer]
    if type(node.layer) is Input:
        return replace(node, name=name)
    fact = network.site(tensor.layer).facts[tensor.index]
    if not fact.typed:
        raise UsageError(
            f"{name} cannot be an input, since its data type is not known. "
            "Repair the fault that hides it, or cut before that."
        )
    layer = Input.of(fact.info)
    free = with_sizes_free(network).info(tensor)
    if free.sizes is not None and free.rank == fact.info.rank:
        open_axes = [
            a for a, size in enumerate(free.sizes) if size is None or isinstance(size, Dim)
        ]
        layer = layer.replace(size_names=Input.of(free).size_names, resizable=open_axes)
    return Node(name, layer, made_for=layer if node.origin else None)


def _signature_for(part: Network, signature: Signature) -> Signature:
    def ports(old: tuple[Port, ...], names: Collection[str]) -> tuple[Port, ...]:
        kept = [port for port in old if port.name in names]
        new = [name for name in names if all(port.name != name for port in kept)]
        return (*kept, *(Port(name, name, name) for name in new))

    inputs, outputs = (
        ports(signature.inputs, inputs_of(part)),
        ports(signature.outputs, part.outputs),
    )
    return replace(signature, position=0, inputs=inputs, outputs=outputs)
