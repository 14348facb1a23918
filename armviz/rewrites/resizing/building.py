"""Making a graph of the walk's layers: formulas become numbers, or layers that work them out."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from armviz import layers as L
from armviz.core.dims.dim import Atom, Dim, Monomial, Whole, substituted
from armviz.core.ir.boundary import Constant, Input, output_layers
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import entries
from armviz.core.layer.node import Handle, Node, by_slot
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.layers.pooling import Pooling, PoolingAlgorithm
from armviz.rewrites.resizing.walk import Walk

_OPERATIONS = {"floor": "Div", "min": "Minimum", "max": "Maximum"}


def built(walk: Walk, network: Network, sizes: Mapping[str, Whole]) -> Network:
    """The network as the walk left it, with each symbol at one of these sizes."""
    resized = network.clone()
    resized.change(_Builder(walk, network, sizes).build)
    return resized


class _Builder:
    def __init__(self, walk: Walk, network: Network, sizes: Mapping[str, Whole]) -> None:
        self._walk, self._network, self._sizes = walk, network, sizes
        self._numbers = {name: size for name, size in sizes.items() if isinstance(size, int)}
        self._dtype = (
            DataType.Signed32 if network.options.dialect.channels_last else DataType.Signed64
        )
        self._new: dict[str, Node] = {}
        self._computed: dict[object, Handle] = {}

    def build(self, draft: Network) -> None:
        changed = []
        for name, step in self._walk.steps.items():
            self._new |= {node.name: node for node in map(self._settled, step.added)}
            own, node = self._network[name], step.site.node
            if isinstance(own.layer, Input):
                changed.append(self._input(own, own.layer))
            elif (node.layer, node.inputs) != (own.layer, own.inputs) or own.pinned_shapes():
                node = replace(node, declared=self._declared(own), claim=own.claim)
                changed.append(self._settled(node))
        draft.add(*self._new.values())
        for node in changed:
            draft.update(node)
        self._remove_unused(draft)

    def _input(self, node: Node, layer: Input) -> Node:
        if layer.shape is None:
            return node
        formulas = self._walk.change.formulas[node.name]
        dims = [self._sizes.get(str(f.atom), f) if isinstance(f, Dim) else f for f in formulas]
        if tuple(dims) == layer.sizes and node.name not in self._walk.change.given:
            return node
        return replace(node.without_shapes(), layer=layer.resized(tuple(dims)))

    def _declared(self, node: Node) -> tuple[TensorInfo | None, ...]:
        """Shapes that the user pinned follow too."""
        facts, declared = self._walk.steps[node.name].site.facts, [*node.declared]
        for index in node.pinned_shapes().keys() & range(len(facts)):
            sizes, info = facts[index].info.sizes, declared[index]
            if info and sizes is not None and facts[index].info.has_formulas:
                declared[index] = info.with_shape(tuple(map(self._final, sizes)))
        return tuple(declared)

    def _final(self, size: Whole | None) -> Whole | None:
        if isinstance(size, Dim):
            return None if size.rests_on_data else substituted(size, self._sizes)
        return size

    def _settled(self, node: Node) -> Node:
        """With no formula left in its fields."""
        fields = {n: self._partly(v) for n, v in vars(node.layer).items() if _has_formulas(v)}
        free = {name: value for name, value in fields.items() if _has_formulas(value)}
        if free and isinstance(node.layer, Pooling):
            return _as_reduction(node, node.layer)
        is_reshape = isinstance(node.layer, L.Reshape)
        if is_reshape and (plain := _with_minus_one(free.get("target_shape", ()))):
            fields, free = {"target_shape": plain}, {}
        stand_ins = {name: _with_ones(value) for name, value in fields.items()}
        feeds = {name: self._tensor(value) for name, value in free.items()}
        return replace(node, layer=node.layer.replace(**stand_ins), inputs={**node.inputs, **feeds})

    def _partly(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._partly, value))
        return substituted(value, self._numbers) if isinstance(value, Dim) else value

    # Layers that work a formula out from the inputs' shapes. Each size is a tensor of shape [1].

    def _tensor(self, value: Any) -> Handle:
        if not isinstance(value, tuple):
            return self._size(value)
        if isinstance(value[0], tuple):
            return self._add(value, L.Stack(), *map(self._tensor, value))
        return self._add(value, L.Concat(concat_axis=0), *map(self._size, value))

    def _size(self, size: Whole) -> Handle:
        if isinstance(size, int):
            return self._add(size, Constant(), data=Tensor.of(np.array([size], self._dtype.numpy)))
        return self._reduced("Add", [self._term(*term) for term in size.terms.items()])

    def _term(self, atoms: Monomial, coefficient: int) -> Handle:
        factor = [] if atoms and coefficient == 1 else [self._size(coefficient)]
        return self._reduced("Mul", [*map(self._atom, atoms), *factor])

    def _atom(self, atom: Atom) -> Handle:
        if atom.operands:
            return self._reduced(_OPERATIONS[atom.kind], [*map(self._size, atom.operands)])
        name, axis = self._walk.change.symbols[atom].place
        shape = self._add(name, L.Shape(), Handle(name))
        return self._add(atom, L.StridedSlice(begin=[axis], end=[axis + 1]), shape)

    def _reduced(self, operation: str, sources: Sequence[Handle]) -> Handle:
        layer = L.ElementwiseBinary(operation=operation)
        return reduce(lambda a, b: self._add((operation, a, b), layer, a, b), sources)

    def _add(
        self, key: object, layer: Layer, *sources: Handle, data: Tensor | None = None
    ) -> Handle:
        if (key := (layer.kind, key)) not in self._computed:
            name = self._network.fresh_name(f"sizes/{layer.title.lower()}_{len(self._computed)}")
            declared = (TensorInfo(None, self._dtype),)
            self._new[name] = Node(name, layer, by_slot(layer, sources, {}), declared, data=data)
            self._computed[key] = Handle(name)
        return self._computed[key]

    def _remove_unused(self, draft: Network) -> None:
        """What fed only the sizes that have been replaced."""
        outputs, unused = output_layers(draft), set[str]()
        for node in reversed([*self._network]):
            was_used = self._network.consumers(node.name) and not isinstance(node.layer, Input)
            if (
                was_used
                and node.name not in outputs
                and unused.issuperset(draft.consumers(node.name))
            ):
                unused.add(node.name)
        draft.remove(*reversed(self._network.in_order(unused)))


def _has_formulas(value: Any) -> bool:
    return any(isinstance(entry, Dim) for _, entry in entries(value))


def _with_ones(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_with_ones, value))
    return 1 if isinstance(value, Dim) else value


def _with_minus_one(target: tuple[Whole, ...]) -> tuple[int, ...] | None:
    """A target with one formula needs no layers to work it out."""
    plain = tuple(-1 if isinstance(size, Dim) else size for size in target)
    return plain if plain.count(-1) == 1 else None


def _as_reduction(node: Node, pool: Pooling) -> Node:
    """No tensor can feed a window's size."""
    spatial = zip(pool.data_layout.spatial_axes(pool.rank), pool.directions, strict=True)
    axes = [axis for axis, along in spatial if getattr(pool, f"pool_{along.name}") != 1]
    operation = "Max" if pool.pool_type is PoolingAlgorithm.Max else "Mean"
    layer = L.Reduce(reduce_operation=operation, v_axis=axes, keep_dims=True)
    return replace(node, layer=layer, record=None)
