"""One layer of a graph, as users read it."""

from armviz.core.inference.declarations import declarations_in_force
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.constants import own_data
from armviz.core.ir.network import Network
from armviz.core.ir.scopes import scope_of
from armviz.core.ir.sizing import outputs_of
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Origin
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import printable


class GraphLayer:
    """One layer as it stood when it was looked up."""

    __slots__ = ("_outputs", "_producers", "_site")

    def __init__(self, network: Network, name: str) -> None:
        self._site, self._outputs = network.site(name), outputs_of(network, name)
        self._producers = {
            slot: network[x.layer] for slot, x in self._site.node.inputs.items() if x
        }

    @property
    def name(self) -> str:
        return self._site.node.name

    @property
    def descriptor(self) -> Layer:
        return self._site.node.layer

    layer = descriptor

    @property
    def inputs(self) -> dict[str, Handle | None]:
        return dict(self._site.node.inputs)

    @property
    def outputs(self) -> list[TensorInfo]:
        return self._outputs

    @property
    def constants(self) -> dict[str, Array]:
        """The stored values of the Constants that feed it, by slot. A Constant lists its own."""
        nodes = self._producers or {"layer_output": self._site.node}
        return {slot: data.array for slot, node in nodes.items() if (data := own_data(node))}

    @property
    def declared(self) -> list[TensorInfo | None]:
        return declarations_in_force(self._site)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return list(self._site.diagnostics)

    @property
    def origin(self) -> Origin | None:
        return self._site.node.origin

    @property
    def scope(self) -> tuple[str, ...]:
        return scope_of(self.name, self.origin)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GraphLayer) and _compared(self) == _compared(other)

    def __repr__(self) -> str:
        inputs = ", ".join(str(source or "–") for source in self.inputs.values())
        outputs = ", ".join(map(str, self.outputs))
        return printable(f"{self.name} = {self.descriptor!r}({inputs}) → {outputs}")


def _compared(layer: GraphLayer) -> object:
    constants = {slot: array.tobytes() for slot, array in layer.constants.items()}
    return repr(layer), layer.descriptor, constants, layer.declared, layer.diagnostics, layer.origin
