"""One layer of a graph, as users read it."""

from dataclasses import dataclass

from armviz.core.inference.declarations import declarations_in_force
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.constants import holder_of
from armviz.core.ir.network import Network
from armviz.core.ir.scopes import scope_of
from armviz.core.ir.sizing import outputs_of
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Origin
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import printable


@dataclass(frozen=True, repr=False)
class GraphLayer:
    """One layer as it stood when it was looked up."""

    name: str
    descriptor: Layer
    inputs: dict[str, Handle | None]
    outputs: list[TensorInfo]
    _held: dict[str, Tensor]
    declared: list[TensorInfo | None]
    diagnostics: list[Diagnostic]
    origin: Origin | None

    @property
    def constants(self) -> dict[str, Array]:
        """The stored values of the Constants that feed it, by slot. A Constant lists its own."""
        return {slot: tensor.array for slot, tensor in self._held.items()}

    @property
    def layer(self) -> Layer:
        return self.descriptor

    @property
    def scope(self) -> tuple[str, ...]:
        return scope_of(self.name, self.origin)

    def __repr__(self) -> str:
        inputs = ", ".join(str(source or "–") for source in self.inputs.values())
        outputs = ", ".join(map(str, self.outputs))
        return printable(f"{self.name} = {self.descriptor!r}({inputs}) → {outputs}")


def describe(network: Network, name: str) -> GraphLayer:
    site = network.site(name)
    node = site.node
    sources = node.inputs if any(node.inputs.values()) else {"layer_output": Handle(name)}
    constants = {
        slot: holder.data
        for slot, source in sources.items()
        if (holder := holder_of(network, source))
    }
    declared = declarations_in_force(site)
    inputs, diagnostics = dict(node.inputs), list(site.diagnostics)
    return GraphLayer(
        name,
        node.layer,
        inputs,
        outputs_of(network, name),
        constants,
        declared,
        diagnostics,
        node.origin,
    )
