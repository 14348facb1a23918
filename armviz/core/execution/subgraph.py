"""A graph held as a descriptor field: a branch of an If, or the body of a While."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from armviz.core.errors import UsageError
from armviz.core.execution.run import Run
from armviz.core.inference.counts import seen_from_outside
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Constant, Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import param
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import tensor_holding
from armviz.core.text import counted

MAX_NESTING = 16
"""How deep subgraphs may lie in one another. Inference and runs recurse once a level."""
_MOST_BOUND = 4
"""A loop's rules try a few lists of arguments, and its runs another."""


class _Argument(Input):
    """An input that passes on the formulas of the tensor that its subgraph is called with."""

    fact: Fact = param()

    @property
    def kind(self) -> str:
        return Input.__name__

    def output_shape(self, site: Site) -> Sizes:
        site.domain = self.fact.domain
        return self.fact.info.sizes if self.shape == self.fact.info.shape else self.shape

    def infer_values(self, site: Site) -> Array | None:
        return self.fact.array


def _input_for(fact: Fact) -> Input:
    has_formulas = fact.domain is not None or fact.info.has_formulas
    return _Argument.of(fact.info, fact=fact) if has_formulas else Input.of(fact.info)


@dataclass(frozen=True, eq=False, repr=False)
class Subgraph:
    """A network that is called like a function. It sees only its inputs, and never changes."""

    network: Network
    inputs: tuple[str, ...]
    """The names of its Input layers, in the order of the arguments."""
    outputs: tuple[Handle, ...]
    """The results in their order, which are also the network's outputs."""
    _last_bound: list[tuple[Sequence[Fact], Network]] = field(default_factory=list, init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "network", self.network.clone())
        object.__setattr__(self, "inputs", tuple(self.inputs))
        object.__setattr__(self, "outputs", tuple(self.outputs))
        if sorted(self.inputs) != sorted(inputs_of(self.network)):
            raise UsageError(f"A subgraph must list each Input once, not {list(self.inputs)}.")
        for output in self.outputs:
            self.network[output.layer].output(output.index)
        if tuple(self.network.outputs.values()) != self.outputs:
            self.network.set_outputs({f"result{n}": x for n, x in enumerate(self.outputs)})
        if self.depth > MAX_NESTING:
            raise UsageError(f"Subgraphs may be nested at most {MAX_NESTING} deep.")

    @classmethod
    def of(cls, network: Network) -> Self:
        """A network, such as `graph.snapshot()`, with its inputs and outputs in their order."""
        return cls(network, tuple(inputs_of(network)), tuple(network.outputs.values()))

    @cached_property
    def depth(self) -> int:
        nested = (inner for node in self.network for inner in subgraphs_of(node.layer).values())
        return 1 + max((inner.depth for inner in nested), default=0)

    def bound(self, arguments: Sequence[Fact]) -> Network:
        """The network as inferred for these arguments. Those with known values are constants."""
        for facts, network in self._last_bound[:]:  # The rules and each run ask the same again.
            if all(map(Fact.same_as, facts, arguments)):
                return network
        network = self.network.clone()
        for name, fact in zip(self.inputs, arguments, strict=True):
            if fact.value is None or fact.value.dtype == object:
                network.update(Node(name, _input_for(fact)))
            else:
                network.update(Node(name, Constant(), data=tensor_holding(fact.info, fact.value)))
        network = network.clone()
        self._last_bound[:] = [(arguments, network), *self._last_bound[: _MOST_BOUND - 1]]
        return network

    def edited(self, called: Network, result: Network, inputs: tuple[str, ...]) -> "Subgraph":
        """After an edit that made `result` of a bound network, and left it these arguments."""
        result, network = result.clone(), result.clone()
        for was, name in zip(self.inputs, inputs, strict=True):
            declared = self.network[was]
            network.update(declared if name == was else replace(declared, name=name))
        network.reuse_findings(self.network)
        new = Subgraph(network, inputs, tuple(result.outputs.values()))
        new._last_bound.extend((x, result) for x, each in self._last_bound[:] if each is called)
        return new

    def results(self, arguments: Sequence[Fact]) -> list[Fact]:
        """What inference knows of the outputs."""
        sites = self.bound(arguments).sites
        facts = (sites[output.layer].facts[output.index] for output in self.outputs)
        return [seen_from_outside(fact, arguments) for fact in facts]

    def start(self, arguments: Sequence[Fact], stored: Sequence[Array]) -> Run:
        network = self.bound(arguments)
        given = zip(self.inputs, stored, strict=True)
        return Run(network, {k: data for k, data in given if isinstance(network[k].layer, Input)})

    def __eq__(self, other: object) -> bool:
        if self is other or not isinstance(other, Subgraph):
            return self is other
        mine, theirs = self.network, other.network
        if (self.inputs, self.outputs, len(mine)) != (other.inputs, other.outputs, len(theirs)):
            return False
        return all(node.name in theirs and _compute_alike(node, theirs[node.name]) for node in mine)

    def __hash__(self) -> int:
        return hash((self.inputs, self.outputs))

    def __str__(self) -> str:
        return counted(len(self.network) - len(self.inputs), "layer")

    def __repr__(self) -> str:
        return f"<Subgraph of {self}>"


def subgraphs_of(layer: Layer) -> dict[str, Subgraph]:
    """By field, in the descriptor's order."""
    return {field: held for field, held in vars(layer).items() if isinstance(held, Subgraph)}


def _compute_alike(a: Node, b: Node) -> bool:
    return a is b or _content(a) == _content(b)


def _content(node: Node) -> object:
    """All that decides a layer's values."""
    data = node.data and (node.data.info, node.data.array.tobytes())
    return node.layer, dict(node.inputs), node.declared_types(), data
