"""Builds a network from a file's operators: their order, names, constants and declarations."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, repeat
from typing import Any

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.immutable import replaced
from armviz.core.inference.operand import NOTHING_KNOWN, Fact
from armviz.core.ir.boundary import Constant, Input
from armviz.core.ir.network import Network
from armviz.core.ir.ordering import producers_first
from armviz.core.layer.dialect import Dialect, Options
from armviz.core.layer.node import MAX_SLOTS, FileClaim, Handle, Node, Origin
from armviz.core.layer.record import Flaw, Record
from armviz.core.tensors.dtypes import Array, DataType, data_type
from armviz.core.tensors.tensor import Tensor, TensorInfo, frozen
from armviz.core.text import Names
from armviz.formats.importer.entries import (
    Asked,
    FileTensor,
    Invalid,
    Op,
    Operator,
    Unsupported,
    Use,
)
from armviz.formats.limits import check_nesting, check_size
from armviz.layers.shape.reshape import Identity
from armviz.layers.standin import StandIn

# What an entry runs into when a damaged file gives it operands that its operator cannot have.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_CONSTANT = Constant()


class NetworkBuilder:
    """One graph of a file. A key is the format's way to refer to a tensor.

    Constants become layers only when a slot reads them, so one that went into a field leaves none.
    """

    def __init__(self, dialect: Dialect, depth: int, header: bytes = b"") -> None:
        check_nesting(depth)
        self.depth, self.calls = depth, 0
        """How many graphs lie around this one, and how many calls are being inlined in it."""
        self._network = Network(Options(dialect=dialect, header=header))
        self._waiting: list[Node] = []
        """A network takes many nodes at once faster than one at a time."""
        self.handles: dict[Hashable, Handle] = {}
        self.needed: set[Hashable] = set()
        """The tensors that an operator reads or the graph gives."""
        self._constants: dict[Hashable, Tensor | None] = {}
        self._labels: dict[Hashable, str] = {}
        self._names = Names()
        self._placeholders: dict[Hashable, str] = {}
        """The empty Constants that stand for tensors which were read before any layer gave them."""
        self._late_sources: dict[str, Handle] = {}
        """By placeholder, the output that turned out to be its tensor."""
        self._steps: list[str] = []
        """The extra layers of the operator that is being added."""
        self.asked: set[Asked] = set()
        """By that operator's entry."""

    @property
    def network(self) -> Network:
        if self._waiting:
            self._network.add(*self._waiting)
            self._waiting.clear()
        return self._network

    @network.setter
    def network(self, network: Network) -> None:
        self._network = network

    # What each format tells

    def tensor_name(self, key: Any) -> str:
        raise NotImplementedError

    def declared(self, key: Any) -> TensorInfo | None:
        """What the file says of a tensor. Raises `Unsupported` for a type that armviz lacks."""
        raise NotImplementedError

    def read_constant(self, key: Any) -> Tensor | None:
        raise NotImplementedError

    def constant_identity(self, key: Hashable) -> tuple[str, Origin | None]:
        """The name and origin of the layer that holds a constant."""
        return self._labels.get(key) or self.tensor_name(key), None

    def absence(self, key: Hashable) -> Flaw | None:
        """What to report on the readers of a tensor that the file lacks."""
        return None

    # Tensors

    def constant(self, key: Hashable) -> Tensor | None:
        if key not in self._constants:
            self._constants[key] = None if key in self.handles else self.read_constant(key)
        return self._constants[key]

    def fact(self, key: Hashable) -> Fact:
        self.asked.add("facts")
        if (tensor := self.constant(key)) is not None:
            return Fact(tensor.info, True, tensor.held)
        if (handle := self.handles.get(key)) is None:
            return NOTHING_KNOWN
        return self.network.site(handle.layer).facts[handle.index]

    def source(self, key: Hashable, flaws: Sequence[Flaw] = ()) -> Handle:
        """`flaws` are those of a constant that has no layer yet."""
        if key not in self.handles:
            name, origin = self.constant_identity(key)
            name = self.reserve(name)
            try:
                tensor = self.constant(key)
            except Unsupported as why:
                self._waiting.append(_stand_in(name, "Constant", why, flaws))
            else:
                node = Node(name, _CONSTANT, data=tensor, origin=origin)
                if flaws:
                    node = replace(node, record=Record(_CONSTANT, flaws=(*flaws,)))
                if tensor is None:  # Nothing gives it, or a cycle does: validation says which.
                    self._placeholders[key] = name
                self._waiting.append(node)
            self.handles[key] = Handle(name)
        return self.handles[key]

    def add_constant(self, name: str, array: Array, info: TensorInfo | None = None) -> FileTensor:
        key, array = object(), frozen(np.asarray(array).view())
        info = info or TensorInfo(None, data_type(array.dtype))
        self._labels[key], self._constants[key] = name, Tensor(info.with_shape(array.shape), array)
        return FileTensor(self, key)

    # Layers

    @property
    def has_steps(self) -> bool:
        """Whether the operator that is being added has extra layers."""
        return bool(self._steps)

    def reserve(self, wanted: str) -> str:
        """A name that no other layer has: the wanted one, or that with a number."""
        name = self._names.fresh(wanted)
        check_size(len(self._names))
        return name

    def name_operators(self, operators: Sequence[Operator]) -> None:
        """Make the names unique. A repeated name never takes one that is some operator's own."""
        repeats = []
        for op in operators:
            if op.name in self._names:
                repeats.append(op)
            else:
                self._names.add(op.name)
        check_size(len(self._names))
        for op in repeats:
            op.name = self.reserve(op.name)

    def add_input(self, key: Hashable, describe: Callable[[Any], Input]) -> None:
        if key not in self.handles:
            name = self.reserve(self.tensor_name(key))
            try:
                layer = describe(key)
                self._waiting.append(Node(name, layer, made_for=None if self.depth else layer))
            except Unsupported as why:
                self._waiting.append(_stand_in(name, "Input", why))
            self.handles[key] = Handle(name)

    def add_missing(self, key: Hashable) -> None:
        """An unconnected layer, for an output of the graph that nothing gives."""
        name = self.reserve(self.tensor_name(key))
        self._add_layer(name, Use(Identity(), {"input": FileTensor(self, key)}), [None], None)
        self.handles[key] = Handle(name)

    def add_operator(self, op: Op, entry: Callable[[Op], Use] | None) -> None:
        """Add what the entry makes of the operator, or else a StandIn."""
        if (reason := self.attempt(op, entry)) is not None:
            self.add_stand_in(op, reason)

    def attempt(self, op: Op, entry: Callable[[Op], Use] | None) -> str | None:
        """Add what the entry makes of the operator, or else nothing, and say why not."""
        self._steps.clear()
        self.asked.clear()
        if entry is None:
            return "the operator is not implemented"
        try:
            self.add_use(op, entry(op))
        except FormatError:
            raise
        except Unsupported as why:
            reason = str(why)
            if isinstance(why, Invalid):
                op.flaws.append(Flaw(why.code, reason))
        except _MALFORMED as error:
            reason = self.malformed(op, error)
        else:
            return None
        if self._steps:
            self.network.remove(*reversed(self._steps))
        return reason

    def malformed(self, op: Operator, error: Exception) -> str:
        return f"its inputs or settings are malformed ({error})"

    def add_use(self, op: Operator, use: Use) -> None:
        op.check_all_read()
        count = use.layer.output_count()
        declared: list[TensorInfo | None] = [None] * count
        given = {}
        positions = range(count) if use.outputs is None else use.outputs
        for index, key in enumerate(op.output_keys):
            position = positions[index] if index < len(positions) else None
            if key is not None and index in op.given_by_steps:
                self.bind(key, self.source(op.given_by_steps[index].key))
            elif key is not None and position is not None and position < count:
                declared[position], given[key] = self.declared(key), position
            elif key in self.needed:
                raise Unsupported(f"its output {index} is not implemented")
        origin = op.origin
        if [*given.values()] != [*range(len(origin.tensors))]:
            names = {position: self.tensor_name(key) for key, position in given.items()}
            origin = replace(origin, tensors=tuple(names.get(n, "") for n in range(count)))
        open_axes = _open_axes(declared[0] if declared else None)
        if use.field_tensors or open_axes != origin.open_axes:
            origin = replaced(origin, field_tensors=use.field_tensors, open_axes=open_axes)
        outputs = [given.get(key, -1) for key in op.output_keys]
        self._add_layer(op.name, use, declared, origin, _record(op, use, outputs))
        for key, position in given.items():
            self.bind(key, Handle(op.name, position))

    def add_repeat(self, op: Operator, like: Node) -> None:
        """Add for an operator what was made of another, which its entry cannot tell from it."""
        record, first = like.record, like.origin
        assert record is not None
        assert first is not None
        keys, slots = op.input_keys, record.slots
        use = Use(like.layer, {s: FileTensor(self, keys[slots.index(s)]) for s in like.inputs})
        origin = replaced(op.origin, field_tensors=first.field_tensors, open_axes=first.open_axes)
        own = Record(like.layer, *op.encoded(), slots, record.outputs)
        self._add_layer(op.name, use, like.declared, origin, own)
        self.bind(op.output_keys[0], Handle(op.name))

    def add_stand_in(self, op: Operator, reason: str) -> None:
        operands = [FileTensor(self, key, n) for n, key in enumerate(op.reads) if key is not None]
        if max(len(operands), op.output_count) > MAX_SLOTS:
            raise FormatError(f"{op.name} has more than {MAX_SLOTS:,} inputs or outputs.")
        layer = StandIn(num_outputs=op.output_count, operator=op.type, reason=reason)
        declared = [self._declared_if_possible(op, index) for index in range(op.output_count)]
        use = Use(layer, {f"input{index}": operand for index, operand in enumerate(operands)})
        record = _record(op, use, range(op.output_count))
        self._add_layer(op.name, use, declared, op.origin, record)
        for index, key in enumerate(op.output_keys):
            if key is not None:
                self.bind(key, Handle(op.name, index))

    def add_step(self, name: str, use: Use, origin: Origin) -> list[FileTensor]:
        name, count = self.reserve(name), use.layer.output_count()
        self._add_layer(name, use, [None] * count, replace(origin, tensors=()))
        self._steps.append(name)
        handles = [Handle(name, index) for index in range(count)]
        self.handles.update(zip(handles, handles, strict=True))
        return [FileTensor(self, handle) for handle in handles]

    @contextmanager
    def inlining(self, call: Operator, results: Sequence[Hashable | None]) -> Iterator[None]:
        """While a call is replaced by its body. `results` are the tensors that the body gives."""
        self._names.remove(call.name)  # It is free for the layer that gives the first output.
        self.calls += 1
        check_nesting(self.depth + self.calls)
        yield
        self.calls -= 1
        for key, result in zip(call.output_keys, results, strict=False):
            if key is not None and result is not None and key != result:
                self.bind(key, self.source(result))

    def bind(self, key: Hashable, handle: Handle) -> None:
        """From here on, the tensor is this output of a layer."""
        self.handles[key], self._constants[key] = handle, None
        if self._placeholders and (placeholder := self._placeholders.pop(key, None)):
            self._late_sources[placeholder] = handle

    def finish(self, outputs: Iterable[Hashable]) -> Network:
        named: dict[str, Handle] = {}
        for position, key in enumerate(outputs):
            name, handle = self.tensor_name(key), self.source(key)
            # A subgraph's outputs go by position, so there a tensor may be listed twice.
            while name in named and (self.depth or named[name] != handle):
                name = f"{name}_{position}"
            named[name] = handle
        if self._late_sources:
            self._connect_placeholders()
        self.network.outputs = named
        return self.network

    def _connect_placeholders(self) -> None:
        """Build the network anew: these edges are the file's own, not edits to it."""
        nodes = {node.name: node for node in self.network}
        for name, source in self._late_sources.items():
            nodes[name] = replace(nodes[name], inputs={"layer_output": source})
        self.network = Network(self.network.options)
        self.network.add(*nodes.values())

    def _declared_if_possible(self, op: Operator, index: int) -> TensorInfo | None:
        try:
            return op.declared(index)
        except Unsupported:
            return None

    def _add_layer(
        self,
        name: str,
        use: Use,
        declared: Sequence[TensorInfo | None],
        origin: Origin | None,
        record: Record | None = None,
    ) -> None:
        if use.types:
            declared = [*map(_with_type, declared, chain(use.types, repeat(None)))]
        inputs: dict[str, Handle | None] = {}
        for slot, operand in use.inputs.items():
            if handle := self.handles.get(operand.key):
                inputs[slot] = handle
            elif flaw := self.absence(operand.key):
                inputs[slot], record = None, record or Record(use.layer)
                record = replace(record, flaws=(*record.flaws, replace(flaw, slot=slot)))
            else:
                inputs[slot] = self.source(operand.key)
        self._waiting.append(
            Node(name, use.layer, inputs, (*declared,), FileClaim(), origin=origin, record=record)
        )


def _stand_in(name: str, role: str, why: Unsupported, flaws: Sequence[Flaw] = ()) -> Node:
    layer = StandIn(operator=role, reason=str(why))
    if isinstance(why, Invalid):
        flaws = [*flaws, Flaw(why.code, str(why))]
    return Node(name, layer, record=Record(layer, flaws=(*flaws,)) if flaws else None)


def _with_type(stated: TensorInfo | None, kind: TensorInfo | DataType | None) -> TensorInfo | None:
    if kind is None:
        return stated
    info = TensorInfo(None, kind) if isinstance(kind, DataType) else kind
    return info.with_shape(stated.shape if stated else None)


def _open_axes(info: TensorInfo | None) -> tuple[int, ...] | None:
    if info is None or info.shape is None:
        return None
    return tuple([axis for axis, size in enumerate(info.shape) if size is None])


def _record(op: Operator, use: Use, outputs: Iterable[int]) -> Record | None:
    data, version = op.encoded()
    if not (data or op.flaws):
        return None
    keys = op.input_keys
    slots = [""] * len(keys)
    for slot, x in use.inputs.items():
        if x.position is not None and x.position < len(keys) and keys[x.position] == x.key:
            slots[x.position] = slot
    return Record(use.layer, data, version, (*slots,), (*outputs,), (*op.flaws,))


def in_order(operators: Sequence[Op]) -> list[Op]:
    """Producers before consumers, and otherwise as in the file."""
    producer = {key: index for index, op in enumerate(operators) for key in op.output_keys}
    producer.pop(None, None)
    if not [op for n, op in enumerate(operators) for key in op.reads if producer.get(key, -1) >= n]:
        return [*operators]
    order, _ = producers_first(
        range(len(operators)), lambda n: [producer[k] for k in operators[n].reads if k in producer]
    )
    return [operators[index] for index in order]
