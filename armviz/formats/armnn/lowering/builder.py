"""Builds the lowered network one layer at a time, trying each rule on each layer."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from armviz import layers as L
from armviz.core.errors import RunError
from armviz.core.execution.run import Run
from armviz.core.inference.operand import Fact, NotKnown
from armviz.core.inference.rules import infer
from armviz.core.inference.site import Site
from armviz.core.ir.constants import gives_constants, holder_of
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.dialect import Options
from armviz.core.layer.node import Handle, Node, by_slot
from armviz.core.tensors.quantization import encode
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import Names
from armviz.formats.exporter.refusals import Inexpressible

Outputs: TypeAlias = Sequence[Handle] | None
Rule: TypeAlias = tuple[type | tuple[type, ...], Callable[["Step", Any], Outputs]]
"""The layers that a rule is for, and the rule, which gets the step and its descriptor."""


def shape_of(info: TensorInfo) -> tuple[int, ...]:
    """A scalar has one axis in Arm NN."""
    if not is_known(info.shape):
        raise NotKnown
    return info.shape or (1,)


@dataclass(frozen=True)
class Step:
    """A layer that is about to join the lowered network."""

    builder: "Builder"
    site: Site
    inputs: dict[str, Handle]
    """By slot, its sources in the lowered network."""
    later_rules: Sequence[Rule] = ()

    @property
    def x(self) -> Handle:
        return self.inputs[self.site.input().slot]

    def info(self, handle: Handle) -> TensorInfo:
        return self.builder.network.info(handle)

    def shape(self, handle: Handle) -> tuple[int, ...]:
        return shape_of(self.info(handle))

    def producer(self, handle: Handle) -> Site:
        return self.builder.network.site(handle.layer)

    def again(
        self,
        layer: Layer | None = None,
        types: Sequence[TensorInfo] | None = None,
        **inputs: Handle | None,
    ) -> list[Handle]:
        """This layer under its own name, with another descriptor, output types or inputs."""
        wired = {slot: source for slot, source in (self.inputs | inputs).items() if source}
        node = replace(self.site.node, layer=layer or self.site.layer, inputs=wired)
        return self.builder.add(node, types or self.site.outputs)

    def onward(self, **inputs: Handle) -> list[Handle]:
        """As `again`, for a rule that would otherwise meet the layer a second time."""
        node = replace(self.site.node, inputs=self.inputs | inputs)
        return self.builder.add(node, self.site.outputs, self.later_rules)

    def is_read(self, index: int) -> bool:
        """Whether an output of this layer leads to one of the graph's."""
        return _output_label(self.site.layer, index) in self.builder.read

    def instead(self, layer: Layer, *sources: Handle) -> list[Handle]:
        """Another layer under this one's name, with its output types."""
        node = Node(self.site.node.name, layer, by_slot(layer, sources, {}))
        return self.builder.add(node, self.site.outputs)

    def add(self, layer: Layer, *sources: Handle, like: TensorInfo | None = None) -> Handle:
        """A helper. Its output has the type and scale of `like`, or else of its first input."""
        node = Node(self._helper_name(layer.title), layer, by_slot(layer, sources, {}))
        return self.builder.add(node, [like or self.info(sources[0])])[0]

    def reshaped(self, source: Handle, shape: Sequence[int]) -> Handle:
        fits = self.shape(source) == tuple(shape)
        return source if fits else self.add(L.Reshape(target_shape=shape), source)

    def constant(self, tensor: Tensor) -> Handle:
        node = Node(self._helper_name("constant"), L.Constant(), data=tensor)
        return self.builder.add(node, [tensor.info])[0]

    def filled(self, real: Any, like: TensorInfo) -> Handle:
        """A constant with these real values, in that type and scale."""
        stored = encode(real, like)
        return self.constant(Tensor.of(stored, like.with_shape(stored.shape)))

    def _helper_name(self, role: str) -> str:
        return f"{self.site.node.name}_{role.lower()}"


class Builder:
    """A new network, in which each layer meets the rules as it is added."""

    def __init__(
        self, source: Network, rules: Sequence[Rule], options: Options | None = None
    ) -> None:
        self.network = Network(options)
        self.owner = ""
        self.owners: dict[str, str] = {}
        self.read: set[str | int] = set()
        """Of the layer that is being lowered, the outputs that lead to one of the graph's."""
        self._rules = rules
        self._constants: set[str] = set()
        self._names = Names(node.name for node in source)

    def begin(self, owner: Node, read: Iterable[int]) -> None:
        """What is added from now on stands for this layer, of whose outputs these are read."""
        self.owner = owner.name
        self.read = {_output_label(owner.layer, index) for index in read}

    def add(
        self, node: Node, types: Sequence[TensorInfo], rules: Sequence[Rule] | None = None
    ) -> list[Handle]:
        node = self._declaring(node, types)
        given = {slot: self._fact(source) for slot, source in node.wiring().items()}
        site = infer(node, given, self.network.options)
        if site.errors:
            raise Inexpressible(f"in Arm NN, {site.errors[0].text}")
        return self._rewritten(site, self._rules if rules is None else rules) or self.append(node)

    def value(self, source: Handle) -> Tensor | None:
        """Of a tensor that constants decide."""
        if source.layer not in self._constants:
            return None
        if holder := holder_of(self.network, source):
            return holder.data._replace(info=self.network.info(source))
        try:
            return Run(self.network).tensor(source)
        except RunError:
            return None

    def append(self, node: Node) -> list[Handle]:
        is_own = node.name == self.owner and node.name not in self.network
        name = node.name if is_own else self._names.fresh(node.name)
        self.network.add(node := replace(node, name=name))
        self.owners[name] = self.owner
        if gives_constants(node, self._constants.__contains__):
            self._constants.add(name)
        return [Handle(name, index) for index in range(node.layer.output_count())]

    def _rewritten(self, site: Site, rules: Sequence[Rule]) -> list[Handle]:
        """By the first rule that applies, if one does."""
        inputs = site.node.wiring()
        for position, (kinds, rule) in enumerate(rules, 1):
            if not isinstance(site.layer, kinds):
                continue
            if outputs := rule(Step(self, site, inputs, rules[position:]), site.layer):
                return self._shaped(site, outputs)
        return []

    def _shaped(self, site: Site, outputs: Sequence[Handle]) -> list[Handle]:
        step, shapes = Step(self, site, {}), map(shape_of, site.outputs)
        return [step.reshaped(*pair) for pair in zip(outputs, shapes, strict=True)]

    def _declaring(self, node: Node, types: Sequence[TensorInfo]) -> Node:
        """Every type is declared, and the shapes that no rule gives."""
        if isinstance(node.layer, L.Input):
            return replace(node, layer=L.Input.of(types[0].with_shape(shape_of(types[0]))))
        if node.data and not node.inputs:
            shape = shape_of(types[0])
            data = Tensor(types[0].with_shape(shape), node.data.array.reshape(shape))
            return replace(node, data=data, declared=())
        needs_shape = isinstance(node.layer, L.Fill | L.StandIn)
        shapes = (shape_of(info) if needs_shape else None for info in types)
        return replace(node, declared=tuple(map(TensorInfo.with_shape, types, shapes)))

    def _fact(self, source: Handle) -> Fact:
        return self.network.site(source.layer).facts[source.index]


def _output_label(layer: Layer, index: int) -> str | int:
    """An LSTM's outputs keep their names, but not their places, when it is made to give all."""
    names = layer.output_names()
    return names[index] if index < len(names) else index


def check_feeds(site: Site) -> None:
    for slot, feed in site.feeds.items():
        if feed.value is None:
            raise Inexpressible(f"Arm NN needs {slot} to be constant, but {feed.name} is not")
