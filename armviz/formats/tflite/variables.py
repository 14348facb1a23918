"""TFLite's two kinds of state, each followed through one call.

An operator updates a variable tensor in place. A resource variable is read and assigned through a
handle. Either way, a reader is wired to the update before it, or else to a State layer.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from armviz.core.inference.diagnostics import Code
from armviz.core.ir.state import NextState, State
from armviz.core.layer.node import FileClaim, Handle, Node, Origin
from armviz.core.layer.record import Flaw
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.importer.entries import FileTensor, Unsupported, Use
from armviz.layers.shape.reshape import Identity
from armviz.layers.standin import StandIn

if TYPE_CHECKING:
    from armviz.formats.tflite.operator import TfliteOperator
    from armviz.formats.tflite.reader import Key, TfliteBuilder


class VariableTensors:
    def __init__(self, builder: "TfliteBuilder") -> None:
        self._builder = builder
        self.keys: set[Hashable] = set()
        self.updates: dict[Hashable, Handle] = {}
        """What the operator that is being added leaves in them."""
        self._states: dict[Hashable, Node] = {}
        self._last_users: dict[Hashable, Origin] = {}

    def before(self, op: "TfliteOperator") -> None:
        self.updates.clear()
        for key in filter(self.keys.__contains__, (*op.input_keys, *op.output_keys)):
            self._last_users[key] = replace(op.origin, tensors=())
            if key in op.input_keys and key not in self._builder.handles:
                self._add_state(op, key)

    def state(
        self, op: "TfliteOperator", tensor: FileTensor, width: int | None = None
    ) -> FileTensor:
        """An operand that the operator updates. With `width`, any shape is read as such rows."""
        builder = self._builder
        if tensor.key not in self.keys:
            name = builder.tensor_name(cast("Key", tensor.key))
            text = f"{op.type} keeps its state in a variable tensor, but {name} is not one"
            op.flaws.append(Flaw(Code.INPUT_TYPE, text))
        elif width and (node := self._states.get(tensor.key)) and node.data:
            info, array = node.data
            if array.ndim != 2 and array.size % width == 0:
                rows = array.reshape(-1, width)
                builder.network.update(node.holding(Tensor(info.with_shape(rows.shape), rows)))
        return tensor

    def after(self, op: "TfliteOperator") -> None:
        builder = self._builder
        is_stand_in = isinstance(builder.network[op.name].layer, StandIn)
        for key in dict.fromkeys(filter(self.keys.__contains__, op.input_keys)):
            if is_stand_in and key in self._states and key not in op.output_keys:
                builder.bind(key, _one_more_output(builder, op.name, builder.fact(key).info))
            elif not is_stand_in and key in self.updates:
                builder.bind(key, self.updates[key])

    def finish(self) -> None:
        for key, state in self._states.items():
            if (last := self._builder.handles[key]) != Handle(state.name):
                assert isinstance(state.layer, State)
                _add_update(self._builder, state.layer.variable, last, self._last_users[key])

    def _add_state(self, op: "TfliteOperator", key: Any) -> None:
        builder = self._builder
        try:
            initial = builder.read_constant(key)
        except Unsupported:
            return  # The operator meets the same obstacle, and names it.
        name = builder.reserve(builder.tensor_name(key))
        if len(builder.file.buffer(builder.file.tensor(key).buffer)):
            text = f"a variable tensor starts at zero and may hold no data, but {name} does"
            op.flaws.append(Flaw(Code.INPUT_TYPE, text))
        layer = State(variable=builder.file.variable_name(key, builder.tensor_name(key)))
        self._states[key] = node = Node(name, layer, data=initial, origin=self._last_users[key])
        builder.network.add(node)
        builder.bind(key, Handle(name))


class ResourceVariables:
    def __init__(self, builder: "TfliteBuilder") -> None:
        self._builder = builder
        self._names: dict[Hashable, str] = {}
        self._initial: dict[str, FileTensor] = {}
        self._assignments: dict[str, TfliteOperator] = {}
        """The latest for each variable."""
        self._lost_at: str | None = None
        self.are_assigned = False
        self.is_initializing = False
        """Whether the operators being added run only once, before the first call."""

    def declare(self, op: "TfliteOperator") -> None:
        container, name = op.option("container"), op.option("shared_name") or op.name
        wanted = f"{container}/{name}" if container else name
        self._names[op.output_keys[0]] = self._builder.file.variable_name((container, name), wanted)

    def read(self, op: "TfliteOperator") -> Use:
        builder, name = self._builder, self._names.get(op[0].key)
        if name in self._assignments:
            return op.layer(Identity, self._assignments[name][1])
        if self.is_initializing and name in self._initial:
            return op.layer(Identity, self._initial[name])
        if name is None or self._lost_at or builder.depth:
            raise Unsupported("the variable has no known value at this point")
        shared = len(builder.file.signature_defs) > 1
        return op.layer(State, self._initial.get(name), variable=name, shared=shared)

    def assign(self, op: "TfliteOperator") -> Use:
        self.are_assigned, name, value = True, self._names.get(op[0].key), op[1]
        if name is None:
            self.forget(op.name)
            raise Unsupported("which variable it assigns is not known")
        if self.is_initializing:
            self._initial[name] = value
        else:
            self._assignments[name] = op
        return op.layer(Identity, value)

    def forget(self, stand_in: str) -> None:
        """This layer may have changed any variable, in a way that the graph cannot show."""
        self.are_assigned, self._lost_at = True, stand_in
        self._assignments.clear()

    def finish(self) -> None:
        """The last assignment to each variable is what the next call finds."""
        builder = self._builder
        for name in dict.fromkeys(self._names.values()):
            if op := self._assignments.get(name):
                if isinstance((node := builder.network[op.name]).layer, Identity):
                    builder.network.update(replace(node, layer=NextState(variable=name)))
            elif self._lost_at:
                _add_update(builder, name, _one_more_output(builder, self._lost_at, None), None)


def _one_more_output(builder: "TfliteBuilder", stand_in: str, info: TensorInfo | None) -> Handle:
    """What a StandIn leaves in a variable is as unknown as its results."""
    node = builder.network[stand_in]
    count = node.layer.output_count()
    layer, declared = node.layer.replace(num_outputs=count + 1), (*node.declared, info)
    builder.network.update(replace(node, layer=layer, declared=declared, claim=FileClaim()))
    return Handle(stand_in, count)


def _add_update(
    builder: "TfliteBuilder", variable: str, value: Handle, origin: Origin | None
) -> None:
    name, layer = builder.reserve(f"{variable}_next"), NextState(variable=variable)
    builder.network.add(Node(name, layer, {"input": value}, origin=origin))
