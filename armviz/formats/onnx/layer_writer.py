"""One layer, as its export entry sees it: a way to add nodes in the form that the opset needs."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from armviz.core.inference.operand import NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Constant
from armviz.core.tensors.dtypes import INTEGERS, Array, DataType, data_type, stored_range
from armviz.core.tensors.quantization import encode
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.exporter.entries import ExportEntries
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.onnx.checks.schemas import (
    Schema,
    domain_of,
    parameter_at,
    schema_of,
    versions_of,
)
from armviz.formats.onnx.operator import operator
from armviz.formats.onnx.protos import (
    AttributeProto,
    GraphProto,
    NodeProto,
    defs,
    helper,
)
from armviz.formats.onnx.tensors import TYPE_NAMES, TYPE_NUMBERS, tensor_of
from armviz.layers._rules.fused_activation import BOUNDS

if TYPE_CHECKING:
    from armviz.formats.onnx.writer.graph import GraphWriter

FAR = 2**63 - 1
"""The end of a slice that goes on to the edge."""
_OLDEST_OPSET = 7
"""Before it, inputs do not broadcast."""
_NAMED_TYPES = {name: dtype for dtype, name in TYPE_NAMES.items()}
_COERCIONS: dict[int, Callable[[Any], Any]] = {
    AttributeProto.INT: lambda value: int(np.asarray(value).item()),
    AttributeProto.FLOAT: lambda value: float(np.asarray(value).item()),
    AttributeProto.STRING: str,
    AttributeProto.INTS: lambda values: _stored_as(values, DataType.Signed64).ravel().tolist(),
    AttributeProto.FLOATS: lambda values: [float(each) for each in np.ravel(values)],
    AttributeProto.STRINGS: lambda values: [*map(str, values)],
}


class NeedsOpset(Exception):  # noqa: N818 - not an error: the model is written again, in that opset
    def __init__(self, opset: int) -> None:
        self.opset = opset


class Value(NamedTuple):
    """A tensor of the file that is being written."""

    name: str
    dtype: DataType | None = None
    array: Array | None = None
    """Its values, if they are known."""


Results: TypeAlias = Value | Sequence[Value | None]


class LayerWriter:
    def __init__(self, graph: "GraphWriter", site: Site) -> None:
        self.graph, self.site, self.opset = graph, site, graph.model.opset
        self.layer: Any = site.layer
        self.nodes: list[NodeProto] = []
        self._open_feeds = {slot: x for slot, x in site.feeds.items() if x.value is None}

    def results(self) -> list[Value | None]:
        """Run the layer's entry."""
        self.require(_OLDEST_OPSET)
        for info in (*(x.fact.info for x in self.site.inputs), *self.site.outputs):
            if info.is_quantized:
                raise Inexpressible(f"an ONNX tensor has no scale of its own, but it meets {info}")
        try:
            given = export.find(self.layer)(self)
        except (TypeError, ValueError):
            if not self._open_feeds:  # Otherwise it has met a formula or a gap in such a field.
                raise
        for slot, feed in self._open_feeds.items():
            raise Inexpressible(f"ONNX needs {slot} to be constant here, but {feed.name} is not")
        results = [given] if isinstance(given, Value) else [*given]
        if (fused := getattr(self.layer, "fused_activation", None)) and results[0]:
            results[0] = self.clip(results[0], *BOUNDS[fused])
        return [
            self.cast(value, fact.info.dtype) if value and value.dtype and fact.typed else value
            for value, fact in zip(results, self.site.facts, strict=False)
        ]

    # What the layer has

    def __getitem__(self, slot: str) -> Value:
        return self._value(self.site.input(slot))

    def optional(self, slot: str) -> Value | None:
        operand = self.site.operands.get(slot)
        return self._value(operand) if operand else None

    @property
    def x(self) -> Value:
        return self._value(self.site.input())

    @property
    def inputs(self) -> list[Value | None]:
        return [*map(self.optional, self.site.operands)]

    @property
    def rank(self) -> int:
        return self.site.input().rank

    def size(self, axis: int, slot: str | None = None) -> int:
        if (size := self.site.input(slot).shape[axis]) is None:
            raise NotKnown
        return size

    def field(self, name: str) -> Any:
        """The tensor that feeds a field, or else its value."""
        self._open_feeds.pop(name, None)
        feed = self.site.feeds.get(name)
        return self._value(feed) if feed else getattr(self.layer, name, None)

    def fields(self, *same: str, **renamed: str) -> dict[str, Any]:
        """Settings for `op`, from the fields of the same names and from those named."""
        return {name: self.field(name) for name in same} | {
            name: self.field(field) for name, field in renamed.items()
        }

    @property
    def wanted(self) -> int:
        """How many outputs to give: up to the last that is read, or that its file named."""
        return self.graph.wanted_count(self.site.node)

    def _value(self, operand: Operand) -> Value:
        dtype = operand.dtype if operand.fact.typed else None
        if operand.source is None:
            return Value("", dtype)
        producer = self.graph.network[operand.source.layer]
        is_constant = isinstance(producer.layer, Constant)
        array = producer.data.array if producer.data and is_constant else operand.value
        return Value(self.graph.names[operand.source], dtype, array)

    # Adding nodes

    def require(self, opset: int) -> None:
        if self.opset < opset:
            raise NeedsOpset(opset)

    def has(self, kind: str) -> bool:
        """Not the operators that only ONNX Runtime has in this opset."""
        return bool(defs.has(kind, self.opset))

    def op(self, kind: str, *inputs: Any, **settings: Any) -> Value:
        return self.ops(kind, 1, *inputs, **settings)[0]

    def ops(self, kind: str, count: int, *inputs: Any, **settings: Any) -> list[Value]:
        """Add a node with `count` outputs. An input is a `Value`, numbers, or None.

        A setting becomes an attribute or an input, whichever has its name in the opset's schema.
        """
        domain = domain_of(kind)
        schema = schema_of(kind, self.graph.model.imported(domain))
        if schema is None or not (domain or self.has(kind)):
            raise self._lack(kind, lambda _: True, f"ONNX has no {kind}")
        node = NodeProto(op_type=kind.rpartition(".")[2], domain=domain or None)
        given = dict(enumerate(inputs))
        positions = {each.name.lower(): n for n, each in enumerate(schema.inputs)}
        for name, value in settings.items():
            if value is not None and name in positions and name not in schema.attributes:
                given[positions[name]] = value
            elif value is not None:
                node.attribute.extend(self._attribute(kind, schema, name, value))
        types = self._connect(node, kind, schema, given)
        if count > (most := schema.output_counts[1]):
            raise self._lack(
                kind, lambda new: new.output_counts[1] > most, f"{kind} has fewer outputs"
            )
        node.output.extend(self.fresh(node.op_type) for _ in range(count))
        self.nodes.append(node)
        return [Value(name, _output_type(schema, n, types)) for n, name in enumerate(node.output)]

    def producer(self, slot: str) -> "LayerWriter":
        """The layer that feeds a slot, for a node that does the work of both."""
        source = self.site.input(slot).source
        if source is None:
            raise NotKnown
        return LayerWriter(self.graph, self.graph.network.site(source.layer))

    def inline(self, graph: GraphProto) -> Value:
        """Add the nodes of a graph that has no inputs of its own, for its one output."""
        for tensor in graph.initializer:
            self.graph.constants.add(tensor.name, None, tensor)
        for node in graph.node:
            node.ClearField("name")
            self.nodes.append(node)
        return Value(graph.output[0].name)

    def fresh(self, role: str) -> str:
        return self.graph.model.taken.fresh(f"{self.site.node.name}_{role}")

    def constant(self, values: Any, dtype: DataType | None = None, role: str = "value") -> Value:
        array = np.asarray(values)
        if dtype and array.dtype != dtype.numpy:
            array = _stored_as(values, dtype)
        tensor = tensor_of(np.asarray(array).view(), dtype or data_type(array.dtype))
        name = self.fresh(role)
        self.graph.constants.add(name, tensor)
        return Value(name, tensor.info.dtype, tensor.array)

    def _lack(self, kind: str, takes: Callable[[Schema], bool], otherwise: str) -> Exception:
        """What to raise where the opset will not do: the first that would, if there is one."""
        later = (each for each in versions_of(kind) if each.since > self.opset)
        schema = None if domain_of(kind) else next(filter(takes, later), None)
        return NeedsOpset(schema.since) if schema else Inexpressible(otherwise)

    def _attribute(self, kind: str, schema: Schema, name: str, value: Any) -> list[AttributeProto]:
        """None for one that only a later opset has, if the value is its default there."""

        def is_input(new: Schema) -> bool:
            return any(each.name.lower() == name for each in new.inputs)

        if name not in schema.attributes:
            if not isinstance(value, Value) and _is_default(kind, name, value):
                return []
            lack = f"{kind} has no {name}"
            raise self._lack(kind, lambda new: name in new.attributes or is_input(new), lack)
        if isinstance(value, Value):
            if value.array is None:
                raise self._lack(kind, is_input, f"{kind} needs {name} to be constant")
            value = value.array
        if isinstance(value, DataType):
            value = self._type_number(kind, value)
        wanted: Any = schema.attributes[name]
        if name in ("axis", "axes") and self.opset < 11 and np.any(np.less(value, 0)):
            rank = len(self.site.output.shape or ()) if kind == "Unsqueeze" else self.rank
            value = np.mod(value, rank)  # Until then, axes count only from the start.
        coerced = _COERCIONS[wanted](value) if wanted in _COERCIONS else value
        return [helper.make_attribute(name, coerced, attr_type=wanted)]

    def _type_number(self, kind: str, dtype: DataType) -> int:
        def gives(schema: Schema) -> bool:
            return TYPE_NAMES.get(dtype) in schema.types[schema.outputs[0].type]

        if (schema := schema_of(kind, self.opset)) and not gives(schema):
            raise self._lack(kind, gives, f"ONNX's {kind} cannot give {dtype}")
        return TYPE_NUMBERS[dtype]

    def _connect(
        self, node: NodeProto, kind: str, schema: Schema, given: Mapping[int, Any]
    ) -> dict[str, DataType]:
        """Gives the type that each of the schema's type parameters has taken."""
        given = {n: value for n, value in given.items() if value is not None}
        if (count := max(given, default=-1) + 1) > schema.input_counts[1]:
            raise self._lack(
                kind, lambda new: new.input_counts[1] >= count, f"{kind} has fewer inputs"
            )
        types: dict[str, DataType] = {}
        names = {}
        for n in sorted(given, key=lambda n: not isinstance(given[n], Value)):
            value, formal = given[n], parameter_at(schema.inputs, n)
            assert formal is not None
            choices = schema.types[formal.type]
            dtype = None if formal.option == "Mixed" else types.get(formal.type)
            if not isinstance(value, Value):
                value = self.constant(value, dtype or _usual_type(value, choices), formal.name)
            elif dtype and value.dtype and not self.site.errors:
                value = self.cast(value, dtype)
            elif value.dtype and TYPE_NAMES.get(value.dtype) not in choices:
                value = self._in_a_type_for(kind, n, value, choices)
            if value.dtype:
                types[formal.type] = value.dtype
            names[n] = value.name
        node.input.extend(names.get(n, "") for n in range(max(count, schema.input_counts[0])))
        return types

    def _in_a_type_for(self, kind: str, n: int, value: Value, choices: Sequence[str]) -> Value:
        if self.site.errors:
            return value
        if {*choices} <= {"int32", "int64"} and value.dtype in INTEGERS:
            return self.cast(value, _NAMED_TYPES[max(choices)])

        def takes(new: Schema) -> bool:
            formal = parameter_at(new.inputs, n)
            spelling = value.dtype and TYPE_NAMES.get(value.dtype)
            return formal is not None and spelling in new.types[formal.type]

        raise self._lack(kind, takes, f"ONNX's {kind} does not take {value.dtype}")

    # Steps that many entries share

    def cast(self, x: Value, dtype: DataType) -> Value:
        return x if x.dtype is dtype else self.op("Cast", x, to=dtype)._replace(dtype=dtype)

    def clip(self, x: Value, low: Any, high: Any) -> Value:
        if (low, high) == (0, np.inf) and x.dtype not in INTEGERS:
            return self.op("Relu", x)
        is_open = [not isinstance(n, Value) and np.isinf(n) for n in (low, high)]
        low, high = (None if flag else n for flag, n in zip(is_open, (low, high), strict=True))
        return self.op("Clip", x, min=low, max=high)

    def transpose(self, x: Value, order: Sequence[int]) -> Value:
        if [*order] == sorted(order):
            return x
        if x.array is not None:
            return self.constant(x.array.transpose(order))
        return self.op("Transpose", x, perm=order)

    def reshape(self, x: Value, shape: Any) -> Value:
        """A 0 keeps that axis's size."""
        return self.op("Reshape", x, shape)

    def scalar(self, x: Value) -> Value:
        return self.reshape(x, np.zeros(0, np.int64))

    def shaped(self, x: Value, sizes: Sequence[int | None]) -> Value:
        """With these sizes. One may be open, unless another is 0."""
        if [*sizes].count(None) > (0 not in sizes):
            raise NotKnown
        target = [-1 if size is None else size for size in sizes]
        return self.op("Reshape", x, target, allowzero=0 in target or None)

    def cut(self, x: Value, axis: int, start: int, end: int = FAR) -> Value:
        return self.op("Slice", x, starts=[start], ends=[end], axes=[axis])

    def stepped(self, x: Value, axis: int, start: int, end: int, step: int) -> Value:
        """Along an axis of the first input. Before opset 10, a Slice has no steps."""
        if self.opset < 10 and (size := self.site.input().shape[axis]) is not None:
            start = max(start, -size) if step < 0 else start
            return self.op("Gather", x, np.arange(size)[start:end:step], axis=axis)
        return self.op("Slice", x, starts=[start], ends=[end], axes=[axis], steps=[step])

    def shape_of(self, x: Value, start: int, end: int = FAR) -> Value:
        return self.cut(self.op("Shape", x), 0, start, end)

    def joined(self, *parts: Any) -> Value:
        """A list of sizes or positions, from tensors and lists of numbers."""
        flat = [
            self.reshape(self.cast(x, DataType.Signed64), [-1])
            if isinstance(x, Value)
            else self.constant(np.array(x, np.int64).ravel())
            for x in parts
        ]
        return self.op("Concat", *flat, axis=0)

    def pad(self, x: Value, pads: Any, value: Any = None, **settings: Any) -> Value:
        filler = "value" if self.opset < 11 else "constant_value"
        return self.op("Pad", x, pads=pads, **{filler: value}, **settings)

    def channels_first(self, x: Value) -> Value:
        """From the layer's layout."""
        if not self.layer.data_layout.channels_last:
            return x
        return self.transpose(x, [0, self._layout_rank - 1, *range(1, self._layout_rank - 1)])

    def in_layout(self, x: Value) -> Value:
        """From channels first."""
        if not self.layer.data_layout.channels_last:
            return x
        return self.transpose(x, [0, *range(2, self._layout_rank), 1])

    @property
    def _layout_rank(self) -> int:
        return getattr(self.layer, "rank", None) or self.rank


def _stored_as(values: Any, dtype: DataType) -> Array:
    """An integer beyond the type becomes its nearest: as a bound, that means the same."""
    if dtype in INTEGERS:
        numbers = np.asarray(values, object)
        if all(isinstance(each, Integral) for each in numbers.flat):
            return np.asarray(np.clip(numbers, *stored_range(dtype)), dtype.numpy)
    return encode(values, TensorInfo(None, dtype))


def _usual_type(values: Any, choices: Sequence[str]) -> DataType:
    if isinstance(values, np.ndarray | np.generic):
        own = data_type(values.dtype)
        if TYPE_NAMES.get(own) in choices:
            return own
    order = ["float", "int64"] if np.asarray(values).dtype.kind == "f" else ["int64", "float"]
    return _NAMED_TYPES[next(name for name in (*order, *choices) if name in choices)]


def _output_type(schema: Schema, position: int, types: Mapping[str, DataType]) -> DataType | None:
    formal = parameter_at(schema.outputs, position)
    if formal is None or formal.option == "Mixed":
        return None
    choices = schema.types[formal.type]
    return _NAMED_TYPES.get(choices[0]) if len(choices) == 1 else types.get(formal.type)


def _is_default(kind: str, name: str, value: Any) -> bool:
    known = None if domain_of(kind) else defs.get_schema(kind).attributes.get(name)
    if known is None or not known.default_value.type:
        return False
    default = helper.get_attribute_value(known.default_value)
    if isinstance(default, float):
        return bool(np.float32(value) == np.float32(default))
    return bool(value == (default.decode() if isinstance(default, bytes) else default))


export = ExportEntries[Callable[[LayerWriter], Results]]("ONNX", operator.load)
