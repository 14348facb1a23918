"""Proposals that mend how a file spells an operator."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from armviz.core.errors import UsageError
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.edits import Fix
from armviz.core.ir.network import Network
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
    record = network[diagnostic.layer].record
    for flaw in record.flaws if record else ():
        if flaw.remedy and flaw.code == diagnostic.code:
            yield Fix(flaw.remedy, (Mend(diagnostic.layer, flaw),), changes_results=False)
