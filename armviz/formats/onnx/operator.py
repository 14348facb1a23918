"""One ONNX node, as its import entry sees it."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from armviz.core.inference.diagnostics import Code
from armviz.core.ir.network import Network
from armviz.core.layer.node import Origin
from armviz.core.layer.record import Flaw
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import listing
from armviz.formats.importer.entries import Entries, FileTensor, Invalid, Operator, Unsupported
from armviz.formats.onnx.checks.opsets import import_flaw
from armviz.formats.onnx.checks.schemas import NEWEST_OPSETS, parameter_at, schema_of, versions_of
from armviz.formats.onnx.protos import AttributeProto, GraphProto, NodeProto, defs, text
from armviz.formats.onnx.scopes import module_path
from armviz.formats.onnx.tensors import element_type, read_tensor

if TYPE_CHECKING:
    from armviz.formats.onnx.reader import OnnxBuilder

_FROM_SCHEMA: Any = object()


@dataclass(frozen=True, eq=False)
class Namespace:
    """What names mean in a graph, or in one call of a function."""

    opsets: Mapping[str, int]
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict)
    """Those of the call, which the function's nodes refer to."""
    arguments: Mapping[str, Hashable | None] | None = None
    """The caller's tensors, by the function's names for them. None outside a function."""
    omitted: frozenset[str] = frozenset()
    """In a function's subgraph, the optional inputs that the call left out."""

    def keys(self, names: Collection[str]) -> list[Hashable | None]:
        if self.arguments is not None:
            return [self.arguments.get(name, (self, name)) if name else None for name in names]
        if self.omitted or "" in names:
            return [name if name and name not in self.omitted else None for name in names]
        return [*names]


@dataclass(frozen=True)
class Omitted:
    """The key of a required input that a node lacks. Its slot is left for the user to connect."""

    fault: str


class _Unfolded(FileTensor):
    """A constant that entries take for a computed tensor."""

    __slots__ = ()

    @property
    def tensor(self) -> None:
        return None


_DEFAULTS: dict[tuple[str, int, str], AttributeProto | None] = {}
"""By operator, opset and attribute. The bindings copy a whole schema for each look at one."""


class OnnxOperator(Operator):
    builder: "OnnxBuilder"

    def __init__(
        self, builder: "OnnxBuilder", node: NodeProto, index: int, namespace: Namespace
    ) -> None:
        self.node, self.index, self.namespace = node, index, namespace
        self.domain, kind = _domain_and_kind(node.domain, node.op_type)
        # A slice of a repeated field is several times as fast as a loop over it.
        self.output_names: list[str] = node.output[:]
        outputs = namespace.keys(self.output_names)
        while outputs and outputs[-1] is None:
            outputs.pop()
        names = tuple(map(builder.tensor_name, filter(None, outputs)))
        name = text(node.name) or (names[0] if names else f"{kind}_{index}")
        origin = Origin(kind, index, builder.number, names, scope=module_path(node))
        super().__init__(builder, name, origin, namespace.keys(node.input[:]), outputs)
        self.attributes: dict[str, AttributeProto] = {}
        self.has_graphs = False
        self.captured: dict[str, None] = {}
        """The names that its subgraphs take from the graphs around them."""
        self.graphs: dict[str, OnnxBuilder] = {}
        """By attribute, the subgraphs that its entry has read."""
        self._read: set[str | int] = set()
        self.unfolded: Collection[int] = ()
        """The positions of constant inputs that must stay layers, since a fault is about them."""
        self.opset = namespace.opsets.get(self.domain) or self._assumed_opset()
        """The version of the operator's domain that the model imports."""
        for attribute in node.attribute[:]:
            self._take(attribute)

    def _assumed_opset(self) -> int:
        if self.domain in self.namespace.opsets or not self.namespace.opsets:
            return 1
        self.flaws.append(import_flaw(self.type))
        return NEWEST_OPSETS.get(self.domain, 1)

    def _take(self, attribute: AttributeProto) -> None:
        reference = attribute.ref_attr_name
        if (given := self.namespace.attributes.get(reference) if reference else attribute) is None:
            return
        if (name := text(attribute.name)) in self.attributes:
            fault = f"a node may have each attribute only once, but has {name} twice"
            self.flaws.append(Flaw(Code.ATTRIBUTE, fault, f"Keep the last {name}"))
        self.attributes[name] = given
        if given.type == AttributeProto.GRAPH:
            self.has_graphs = True
            self.captured |= free_names(given.g)
            self.reads = [*self.input_keys, *self.namespace.keys(self.captured)]

    @property
    def place(self) -> int:
        """Its number in the file, for an entry that tells like nodes apart."""
        self.builder.asked.add("place")
        return self.origin.index

    @property
    def schema(self) -> "defs.OpSchema | None":
        """For an operator that came after the model's opset, its first."""
        name, domain = self.node.op_type, self.domain
        for opset in self._opsets_to_try():
            with suppress(defs.SchemaError, TypeError):
                return defs.get_schema(name, opset, domain)
        return None

    def _opsets_to_try(self) -> Iterator[int]:
        yield self.opset
        yield from (each.since for each in versions_of(self.type))

    def __getitem__(self, index: int) -> FileTensor:
        if operand := self.optional(index):
            return operand
        schema = schema_of(self.type, self.opset)
        parameter = parameter_at(schema.inputs, index) if schema else None
        name = f"{index}, {parameter.name}" if parameter else index
        fault = f"{self.type} needs input {name}, but the node has none"
        return FileTensor(self.builder, Omitted(fault))

    def optional(self, index: int) -> FileTensor | None:
        self._read.add(index)
        if index >= len(self.input_keys) or (key := self.input_keys[index]) is None:
            return None
        return (_Unfolded if index in self.unfolded else FileTensor)(self.builder, key, index)

    def set_outputs(self, keys: Sequence[Hashable | None]) -> None:
        self.output_keys = keys
        names = tuple(self.builder.tensor_name(key) for key in keys if key)
        self.origin = replace(self.origin, tensors=names)

    def encoded(self) -> tuple[bytes, int]:
        """The node with its attributes as they were read. Its subgraphs' nodes have their own."""
        node = self.node
        if self.has_graphs or self.namespace.attributes or self.flaws:
            node = NodeProto()
            node.CopyFrom(self.node)
            del node.attribute[:]
            for name, attribute in self.attributes.items():
                is_graph = attribute.type == AttributeProto.GRAPH
                empty = AttributeProto(type=attribute.type, g=GraphProto())
                node.attribute.append(empty if is_graph else attribute)
                node.attribute[-1].name = name
        return node.SerializeToString(), self.opset

    def has_default(self, name: str, opset: int) -> bool:
        """Whether an attribute has the value that this opset gives it if it is left out."""
        known = defs.get_schema(self.node.op_type, opset, self.domain).attributes[name]
        given = self.attributes[name]
        is_plain = given.type in (AttributeProto.INT, AttributeProto.FLOAT, AttributeProto.STRING)
        is_alike = is_plain and given.type == known.default_value.type
        return is_alike and bool(self._value(given) == self._value(known.default_value))

    def attribute(self, name: str, default: Any = _FROM_SCHEMA) -> Any:
        """A number, text, list or array. If absent: `default`, or else the schema's, or None."""
        self._read.add(name)
        if name in self.attributes:
            return self._value(self.attributes[name])
        return self._default(name) if default is _FROM_SCHEMA else default

    def choice(self, name: str, known: Collection[str], default: str) -> str:
        """An attribute's text. `known` lists all that ONNX allows, so any other is an error."""
        value: str = self.attribute(name, default)
        if value not in known:
            raise Invalid(f"{name} must be {listing(filter(None, known), 'or')}, but is {value}")
        return value

    def type_attribute(self, name: str) -> DataType | None:
        """An attribute that names a data type, such as Cast's `to`."""
        number = self.attribute(name)
        is_stated = name in self.attributes and name != "output_dtype"  # There, 0 is the default.
        return element_type(number) if number or is_stated else None

    def input_or_attribute(self, index: int, name: str, default: Any = None) -> Any:
        """A setting that older opsets hold in an attribute and newer ones take as an input."""
        return self.optional(index) or self.attribute(name, default)

    def ignore(self, *settings: str | int) -> None:
        """Name the attributes, and the positions of inputs, that cannot affect the result."""
        self._read.update(settings)

    def subgraphs(
        self, *names: str, arguments: Sequence[TensorInfo | None] = ()
    ) -> tuple[list[Network], list[FileTensor]]:
        """The graphs in these attributes, and the computed tensors that any of them captures.

        Each graph's Input layers are its own inputs and then all the captured tensors, in order.
        `arguments` describe its own inputs, for a file that leaves their types or shapes out.
        """
        self._read.update(names)
        keys = zip(self.captured, self.namespace.keys(self.captured), strict=True)
        given = {name: key for name, key in keys if key is not None}
        omitted = frozenset(self.captured.keys() - given.keys())
        builder = self.builder  # A missing tensor is reported inside, on the node that reads it.
        outer = {name: FileTensor(builder, key) for name, key in given.items() if builder.has(key)}
        inside = replace(self.namespace, arguments=None, omitted=omitted)
        for name in names:
            self.graphs[name] = builder.subgraph(self.attributes[name].g, inside, outer, arguments)
        graphs = [self.graphs[name].network for name in names]
        return graphs, [x for x in self.builder.opened(outer).values() if x.tensor is None]

    def check_all_read(self) -> None:
        for name in self.attributes:
            if name not in self._read:
                value = self._value(self.attributes[name])
                if hasattr(value, "shape") or value != self._default(name):
                    raise Unsupported(f"the attribute {name} = {value!s:.60} is not implemented")
        for index, key in enumerate(self.input_keys):
            if key is not None and index not in self._read:
                raise Unsupported(f"its input {index} is not implemented")

    def note_departure(self, text: str) -> None:
        """Warn that, with these settings, ONNX Runtime departs from the specification."""
        self.flaws.append(Flaw(Code.RUNTIME_DEPARTS, text, is_error=False, in_settings=True))

    def _default(self, name: str) -> Any:
        if (key := (self.type, self.opset, name)) not in _DEFAULTS:
            schema = self.schema
            known = schema.attributes.get(name) if schema else None
            _DEFAULTS[key] = known.default_value if known else None
        default = _DEFAULTS[key]
        return self._value(default) if default and default.type else None

    def _value(self, attribute: AttributeProto) -> Any:
        match attribute.type:
            case AttributeProto.INTS:
                return attribute.ints[:]
            case AttributeProto.INT:
                return attribute.i
            case AttributeProto.FLOAT:
                return attribute.f
            case AttributeProto.FLOATS:
                return attribute.floats[:]
            case AttributeProto.STRING:
                return text(attribute.s)
            case AttributeProto.STRINGS:
                return [text(each) for each in attribute.strings]
            case AttributeProto.TENSOR:
                return read_tensor(attribute.t, self.builder.file.external).array
        raise Unsupported(f"the attribute {text(attribute.name)} is of a kind not implemented")


@lru_cache(maxsize=1024)
def _domain_and_kind(domain: str, op_type: str) -> tuple[str, str]:
    domain = "" if domain == "ai.onnx" else text(domain)
    return domain, f"{domain}.{text(op_type)}" if domain else text(op_type)


def free_names(graph: GraphProto) -> dict[str, None]:
    """The tensors that a subgraph takes from the graphs around it, in order of use."""
    own = {"", *(each.name for each in (*graph.input, *graph.initializer))}
    own.update(sparse.values.name for sparse in graph.sparse_initializer)
    used: list[str] = []
    for node in graph.node:
        own.update(node.output)
        used += node.input
        for attribute in node.attribute:
            if attribute.type == AttributeProto.GRAPH:
                used += free_names(attribute.g)
    used += (output.name for output in graph.output)
    return {name: None for name in used if name not in own}


operator: Entries[OnnxOperator] = Entries("armviz.formats.onnx.operators")
