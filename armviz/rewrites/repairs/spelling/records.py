"""Proposals that mend how a file spells an operator."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from armviz.core.errors import FormatError, UsageError
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.edits import Connect, Fix
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.layer.record import Flaw


@dataclass(frozen=True)
class Mend:
    """Let a layer stand as it was read, in place of its file's flawed spelling."""

    layer: str
    flaw: Flaw

    def apply(self, network: Network) -> None:
        node = network[self.layer]
        if node.record is None or self.flaw not in node.record.flaws:
            raise UsageError(f"{node.name} no longer has this fault.")
        rest = tuple(flaw for flaw in node.record.flaws if flaw != self.flaw)
        network.update(replace(node, record=replace(node.record, flaws=rest, is_mended=True)))


def mended(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    name = diagnostic.layer
    record = network[name].record
    for flaw in record.flaws if record else ():
        if flaw.code != diagnostic.code:
            continue
        if flaw.remedy:
            yield Fix(flaw.remedy, (Mend(name, flaw),), changes_results=False)
        elif flaw.near_name and flaw.slot:
            yield from _to_tensor(network, flaw.near_name, name, flaw.slot)


def newer_opset(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    if network.options.dialect.name == "ONNX" and network[diagnostic.layer].record:
        with suppress(FormatError):  # The onnx package is an extra.
            from armviz.rewrites.repairs.spelling.opsets import raised

            yield from raised(network, diagnostic)


def _to_tensor(network: Network, tensor: str, name: str, slot: str) -> Iterator[Fix]:
    for node in network:
        names = node.origin.tensors if node.origin else (node.name,)
        if tensor in names:
            source = Handle(node.name, names.index(tensor))
            title = f"Connect {short_name(network, source)} to {short_name(network, name)}.{slot}"
            yield Fix(title, (Connect(name, slot, source),))
