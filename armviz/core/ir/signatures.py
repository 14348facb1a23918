"""A model with several ways in, such as `encode` and `decode`, is a network for each.

One is open, and holds the others. A path reaches a layer of any: `("decode", "centred")`.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from armviz.core.errors import NotFoundError
from armviz.core.inference.diagnostics import Code, Diagnostic, Severity
from armviz.core.ir.boundary import Input
from armviz.core.ir.names import with_short_names
from armviz.core.ir.network import Network
from armviz.core.text import printable, suggestion


class Port(NamedTuple):
    """An input or output of a signature. It answers to each of its names."""

    key: str
    """The signature's name for it."""
    tensor: str
    """The name of its tensor in the file."""
    name: str
    """The name of its Input layer or output in the graph. Empty if the file gives it none."""


@dataclass(frozen=True, slots=True)
class Signature:
    name: str
    position: int = 0
    """Its place among the model's signatures."""
    subgraph: int = 0
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()

    def renaming(self, layer: str, new_name: str) -> Self:
        inputs = (
            port._replace(name=new_name) if port.name == layer else port for port in self.inputs
        )
        return replace(self, inputs=tuple(inputs))


def signature_networks(network: Network) -> dict[str, Network]:
    """Each signature's network, the open one too, in the model's order."""
    found = [(n.signature, n) for n in (network, *network.other_signatures.values()) if n.signature]
    found.sort(key=lambda pair: pair[0].position)
    return {signature.name: each for signature, each in found}


def signature_network(network: Network, name: str | None) -> Network:
    """The network of a signature. None stands for the open one."""
    if name is None:
        return network
    networks = signature_networks(network)
    if not isinstance(name, str) or name not in networks:
        hint = suggestion(str(name), networks)
        raise NotFoundError(f"The model has no signature {name!r}. {hint}")
    return networks[name]


def open_signature(network: Network, name: str) -> None:
    """Make the network that of another signature, which then holds the one that was open."""
    wanted = signature_network(network, name)
    if wanted is not network:
        closed, opened = network.clone(), wanted.clone()
        others = signature_networks(closed)
        del others[name]
        closed.other_signatures, opened.other_signatures = {}, others
        network.restore(opened)


def edit_signature(network: Network, name: str, edit: Callable[[Network], None]) -> None:
    held = signature_network(network, name)
    if held is network:
        edit(network)
    else:
        edit(draft := held.clone())
        network.other_signatures = {**network.other_signatures, name: draft.clone()}


def use_signature_names(network: Network) -> None:
    """Call the inputs and outputs as the signature does, in place of their tensors' names."""
    if network.signature is None:
        return
    for position in range(len(network.signature.inputs)):
        key, _, name = network.signature.inputs[position]
        if name != key and name in network:
            if key in network:
                network.rename(key, network.fresh_name(key))
            network.rename(network.signature.inputs[position].name, key)
    ports = [port for port in network.signature.outputs if port.name in network.outputs]
    outputs = {}
    for name, source in network.outputs.items():
        keys = [port.key for port in ports if port.name == name]
        if not keys and any(port.key == name for port in ports):
            continue  # The signature gives this name to another output.
        outputs.update(dict.fromkeys(keys or [name], source))
    renamed = tuple(p._replace(name=p.name and p.key) for p in network.signature.outputs)
    network.outputs, network.signature = outputs, replace(network.signature, outputs=renamed)


def input_named(network: Network, name: str) -> str:
    """The graph's name for an input, from that or from its name in the signature or the file."""
    if network.signature is None or (name in network and isinstance(network[name].layer, Input)):
        return name
    return _own_name(network.signature.inputs, name)


def output_named(network: Network, name: str) -> str:
    ports = network.signature.outputs if network.signature else ()
    return name if name in network.outputs else _own_name(ports, name)


def _own_name(ports: Iterable[Port], alias: str) -> str:
    return next(
        (port.name for port in ports if port.name and alias in (port.key, port.tensor)), alias
    )


def model_diagnostics(network: Network) -> Iterator[Diagnostic]:
    """What is wrong in any signature, the open one first, with long names shortened."""
    yield from (with_short_names(network, found) for found in network.diagnostics())
    yield from _dangling_ports(network)
    for name, other in network.other_signatures.items():
        for found in model_diagnostics(other):
            layer = printable(found.layer)
            text = found.message.removeprefix(layer)
            message = f"{layer}, in the signature {printable(name)}{text}"
            yield replace(found, message=message, signature=name)


def _dangling_ports(network: Network) -> Iterator[Diagnostic]:
    """They belong to no layer, so the first one bears them."""
    if (signature := network.signature) is None or (first := next(iter(network), None)) is None:
        return
    for side, ports in (("input", signature.inputs), ("output", signature.outputs)):
        for key in (port.key for port in ports if not port.name):
            text = (
                f"{first.name}: each {side} of a signature must be one of its subgraph's, "
                f"but {key} of {signature.name} is not."
            )
            yield Diagnostic(Code.UNCONNECTED, Severity.Error, first.name, printable(text))
