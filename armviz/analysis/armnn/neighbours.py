"""What a rule may ask about the graph around its layer."""

from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Constant, output_layers
from armviz.core.ir.network import Network


class Neighbours:
    """It notes what was asked, so that findings can be kept until an edit reaches that."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self.producers: list[Site] = []
        self.read: list[str] = []
        """The layers of which it was asked what reads them."""

    def producer(self, operand: Operand) -> Site:
        if operand.source is None:
            raise NotKnown
        self.producers.append(self._network.site(operand.source.layer))
        return self.producers[-1]

    def is_constant(self, operand: Operand) -> bool:
        return operand.source is None or isinstance(self.producer(operand).layer, Constant)

    def readers(self, site: Site) -> list[Site]:
        """In the graph's order."""
        self.read.append(site.node.name)
        network = self._network
        return [*map(network.site, network.in_order(set(network.consumers(site.node.name))))]

    def is_output(self, site: Site) -> bool:
        self.read.append(site.node.name)
        return site.node.name in output_layers(self._network)

    def only_reader(self, site: Site) -> Site | None:
        """The optimizer joins two layers only if nothing else reads the first."""
        readers = self.readers(site)
        return readers[0] if len(readers) == 1 and not self.is_output(site) else None
