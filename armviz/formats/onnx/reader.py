"""From an ONNX model to a network."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from armviz.core.errors import FormatError, UsageError
from armviz.core.inference.diagnostics import Code
from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network
from armviz.core.layer.node import Origin
from armviz.core.layer.record import Flaw
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.importer.builder import NetworkBuilder, in_order
from armviz.formats.importer.entries import FileTensor, Invalid, Unsupported
from armviz.formats.importer.large_files import LARGEST_COPIED, LargeFile
from armviz.formats.importer.size_names import size_names
from armviz.formats.limits import check_size
from armviz.formats.onnx.checked_entries import checked_use, faulty_inputs, input_facts
from armviz.formats.onnx.checks.nodes import check_of
from armviz.formats.onnx.checks.opsets import header_flaws, header_of
from armviz.formats.onnx.checks.structure import (
    check_call,
    check_names,
    check_tensors,
    declaration_flaws,
    input_flaws,
)
from armviz.formats.onnx.external import ExternalData
from armviz.formats.onnx.functions import call_namespace, output_types, standard_body
from armviz.formats.onnx.operator import Namespace, Omitted, OnnxOperator, operator
from armviz.formats.onnx.parsing import copy_apart, parse_apart
from armviz.formats.onnx.protos import (
    FunctionProto,
    GraphProto,
    ModelProto,
    SparseTensorProto,
    TensorProto,
    TypeProto,
    opsets_of,
    text,
)
from armviz.formats.onnx.repeats import Made, Repeats
from armviz.formats.onnx.rules import ONNX
from armviz.formats.onnx.scopes import scope_inside
from armviz.formats.onnx.sequences import TensorSequence, drop_unread
from armviz.formats.onnx.skeleton import keep_skeleton
from armviz.formats.onnx.tensors import described, read_tensor, tensor_of

_MOST_NAMES = 5000
"""Among which to look for a near name."""
_SHORT_LIST = 8


def read_file(file: BinaryIO, content: bytes | LargeFile, path: Path | None) -> Network:
    model, apart = parse_apart(file, content)
    kept = content if isinstance(content, bytes) and len(content) <= LARGEST_COPIED else b""
    return _read(model, ExternalData(path, model, apart), kept)


def read_model(source: ModelProto) -> Network:
    model, apart = copy_apart(source)
    return _read(model, ExternalData(None, model, apart))


def _read(model: ModelProto, external: ExternalData, data: bytes = b"") -> Network:
    """The model loses its weights. `data` is its file, if that is to be kept."""
    if not model.HasField("graph"):
        raise FormatError("The file is truncated, or is not an ONNX model: it holds no graph.")
    if not model.opset_import and model.ir_version >= 3:
        raise FormatError("The file is truncated or damaged: it names no opset.")
    namespace = Namespace(opsets_of(model.opset_import))
    file = OnnxFile(model, external)
    builder = OnnxBuilder(file)
    network = builder.build(model.graph, namespace, [*header_flaws(model)])
    builder.drop_operators()
    keep_skeleton(model, network, file.tensors, file.external, data)
    return network


class OnnxFile:
    """What all graphs of a model share."""

    def __init__(self, model: ModelProto, external: ExternalData) -> None:
        self.header, self.external = header_of(model), external
        self.tensors: list[tuple[TensorProto, Tensor]] = []
        """The dense constants that have been read."""
        self._short_lists: dict[bytes, Tensor] = {}
        self.functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self.graph_numbers = count()
        self.operator_count = 0
        self.shapes_hold = True
        """False once the shapes that the file declares from here on are known to be wrong."""

    def read(self, proto: TensorProto | SparseTensorProto) -> Tensor:
        tensor = read_tensor(proto, self.external)
        if isinstance(proto, TensorProto):
            self.tensors.append((proto, tensor))
        return tensor

    def read_value(self, proto: TensorProto) -> Tensor:
        """Of a Constant node. A traced model has hundreds, which repeat a few short lists."""
        if math.prod(proto.dims[:]) > _SHORT_LIST or proto.data_location == TensorProto.EXTERNAL:
            return self.read(proto)
        if (key := proto.SerializeToString()) not in self._short_lists:
            self._short_lists[key] = read_tensor(proto, self.external)
        return self._short_lists[key]


class OnnxBuilder(NetworkBuilder):
    """A key is a tensor's name or, inside a function, that call's namespace and the name."""

    def __init__(
        self, file: OnnxFile, depth: int = 0, outer: Mapping[str, FileTensor] | None = None
    ) -> None:
        super().__init__(ONNX, depth, file.header)
        self.file, self.number, self._outer = file, next(file.graph_numbers), outer or {}
        self._initializers: dict[Hashable, Any] = {}
        self._constant_nodes: dict[Hashable, OnnxOperator] = {}
        self._types: dict[Hashable, TypeProto] = {}
        self._written: set[Hashable] = set()
        self._arguments: dict[str, TensorInfo | None] = {}
        """What the layer that holds this graph passes to its inputs."""
        self.sequences: dict[Hashable, TensorSequence] = {}
        """Those of the graph's sequences whose tensors are known."""
        self._all_operators: list[OnnxOperator] = []
        self._outputs: list[str] = []
        self._size_names: set[str] = set()
        self._made: dict[Hashable, Made] = {}

    def build(self, graph: GraphProto, namespace: Namespace, flaws: Sequence[Flaw] = ()) -> Network:
        """`flaws` are about the whole graph. Its first node reports them."""
        self._initializers = {each.name: each for each in graph.initializer if each.name}
        self._initializers |= {each.values.name: each for each in graph.sparse_initializer}
        self._types = {v.name: v.type for v in (*graph.value_info, *graph.output, *graph.input)}
        for name in (each.name for each in graph.input if each.name not in self._initializers):
            self.add_input(name, self._input)
        for name in (name for name, operand in self._outer.items() if operand.tensor is None):
            self.add_input(name, self._captured_input)
        for key in self.sequences:
            self.add_input(key, _no_tensor)
        outputs = self._outputs = [each.name for each in graph.output]
        self.needed.update(outputs)
        self._written.update(self._initializers, self._outer, self.handles)
        operators = self._operators(graph.node, namespace, self._written.copy())
        self.name_operators(operators)
        check_names(operators)
        for name, flaw in declaration_flaws(graph, self._types):
            self.source(name, [flaw])
        self._add_operators(operators, [*flaws, *input_flaws(graph)])
        for name in outputs:
            if not self.has(name) and name not in self.handles:
                self.add_missing(name)
        network = self.finish(outputs)
        drop_unread(network, filter(None, map(self.handles.get, self.sequences)))
        return network

    def drop_operators(self) -> None:
        """They refer back to the builder, so they would wait for the cycle collector."""
        self._all_operators.clear()
        self._constant_nodes.clear()

    def subgraph(
        self,
        graph: GraphProto,
        namespace: Namespace,
        outer: Mapping[str, FileTensor],
        arguments: Sequence[TensorInfo | None],
    ) -> Self:
        builder = type(self)(self.file, self.depth + self.calls + 1, self.opened(outer))
        for name, operand in outer.items():
            if sequence := self.sequences.get(operand.key):
                tensors = [FileTensor(builder, key) for key in self.opened({name: operand})]
                builder.sequences[name] = replace(sequence, tensors=tuple(tensors))
        builder._arguments = dict(zip((each.name for each in graph.input), arguments, strict=False))
        builder.build(graph, namespace)
        return builder

    def only_reader(self, key: Hashable) -> OnnxOperator | None:
        """The operator that reads a tensor, if nothing else needs it."""
        readers = [op for op in self._all_operators if key in op.reads]
        return readers[0] if len(readers) == 1 and key not in self._outputs else None

    def opened(self, outer: Mapping[str, FileTensor]) -> dict[str, FileTensor]:
        """What a subgraph captures, with each sequence's tensors in its place."""
        tensors: dict[str, FileTensor] = {}
        for name, operand in outer.items():
            if sequence := self.sequences.get(operand.key):
                tensors |= {f"{name}[{n}]": x for n, x in enumerate(sequence.tensors)}
            else:
                tensors[name] = operand
        return tensors

    def tensor_name(self, key: Any) -> str:
        name = key[1] if isinstance(key, tuple) else key
        return (name if isinstance(name, str) else text(name)) or "unnamed"

    def has(self, key: Hashable) -> bool:
        return key in self._written

    def is_stored(self, key: Hashable) -> bool:
        return key in self._initializers or key in self._constant_nodes

    def spare_tensor_name(self, stem: str) -> str:
        name = next(name for n in count(2) if (name := f"{stem}_{n}") not in self._written)
        self._written.add(name)
        return name

    def absence(self, key: Hashable) -> Flaw | None:
        if isinstance(key, Omitted):
            return Flaw(Code.UNCONNECTED, key.fault)
        if not isinstance(key, str | tuple) or key in self._written:
            return None
        name = self.tensor_name(key)
        text = f"it needs the tensor {name}, but no input, initializer or node gives one so named"
        names = {self.tensor_name(each): each for each in self._written}
        if not (near := get_close_matches(name, sorted(names)[:_MOST_NAMES], n=1)):
            return Flaw(Code.UNCONNECTED, text)
        if self.is_stored(names[near[0]]):
            self.source(names[near[0]])  # Perhaps nothing else reads it.
        return Flaw(Code.UNCONNECTED, f"{text}. The nearest is {near[0]}", near_name=near[0])

    def declared(self, key: Hashable) -> TensorInfo | None:
        """Some exporters write 0 for a size that they do not know."""
        is_described = key in self._types and key not in self.sequences
        info = described(self._types[key]) if is_described else None
        if info and not self.file.shapes_hold:
            return info.with_shape(None)
        if info and info.shape and 0 in info.shape:
            return info.with_shape(tuple(size or None for size in info.shape))
        return info

    def read_constant(self, key: Any) -> Tensor | None:
        if key in self._initializers:
            return self.file.read(self._initializers[key])
        if key in self._constant_nodes:
            return self._held_by(self._constant_nodes[key])
        return self._outer[key].tensor if key in self._outer else None

    def constant_identity(self, key: Hashable) -> tuple[str, Origin | None]:
        op = self._constant_nodes.get(key)
        return (op.name, op.origin) if op else super().constant_identity(key)

    def _held_by(self, op: OnnxOperator) -> Tensor:
        name, attribute = next(iter(op.attributes.items()), ("no value", None))
        if attribute and name == "value":
            return self.file.read_value(attribute.t)
        if attribute and name == "sparse_value":
            return self.file.read(attribute.sparse_tensor)
        if attribute and name in ("value_int", "value_ints"):
            numbers = attribute.i if name == "value_int" else attribute.ints
            return tensor_of(np.array(numbers, np.int64), DataType.Signed64)
        if attribute and name in ("value_float", "value_floats"):
            reals = attribute.f if name == "value_float" else attribute.floats
            return tensor_of(np.array(reals, np.float32), DataType.Float32)
        if name not in ("value_string", "value_strings"):
            raise Invalid(f"a Constant needs an attribute such as value, but has {name}")
        raise Unsupported(f"a Constant with {name} is not implemented")

    def _input(self, name: str) -> Input:
        passed = self._arguments.get(name)
        if (info := described(self._types[name]) or passed) is None:
            if self.depth:
                raise Unsupported("the file gives it no type")
            raise Invalid("an input of the model needs a type, but has none", Code.INPUT_TYPE)
        if passed and info.shape is None:
            info = info.with_shape(passed.shape)
        given = [text(dim.dim_param) for dim in self._types[name].tensor_type.shape.dim]
        free = [axis for axis, size in enumerate(info.shape or ()) if size is None and not passed]
        return Input.of(info, size_names=size_names(info.shape, free, self._size_names, given))

    def _captured_input(self, name: str) -> Input:
        return Input.of(self._outer[name].info)

    def _operators(
        self, nodes: Sequence[Any], namespace: Namespace, given: Collection[Hashable]
    ) -> list[OnnxOperator]:
        """The nodes that compute. A Constant node is held like an initializer."""
        self.file.operator_count += len(nodes)
        check_size(self.file.operator_count)
        every = [OnnxOperator(self, node, index, namespace) for index, node in enumerate(nodes)]
        self._written.update([key for op in every for key in op.output_keys if key])
        check_tensors(every, given)
        operators = []
        for op in every:
            if op.type == "Constant" and op.output_count == 1:
                self._constant_nodes[op.output_keys[0]] = op
                if op.flaws:
                    self.source(op.output_keys[0], op.flaws)
            else:
                operators.append(op)
                self.needed.update(op.reads)
        self.needed.discard(None)
        self._all_operators += operators
        return operators

    def _add_operators(self, operators: list[OnnxOperator], flaws: Sequence[Flaw]) -> None:
        if operators:
            operators[0].flaws += flaws
        for op in in_order(operators):
            self.add_node(op)

    def add_node(self, op: OnnxOperator) -> None:
        node, functions = op.node, self.file.functions
        if functions and (own := functions.get((node.domain, node.op_type, node.overload))):
            check_call(op, own)
            self._inline(op, own)
        else:
            self._add_standard(op)

    def _add_standard(self, op: OnnxOperator) -> None:
        """As a layer, or as the nodes of its definition, or else as a StandIn."""
        repeats = Repeats(op, self._made)
        if like := repeats.find():
            self.add_repeat(op, like)
            return
        entry, check, placed = operator.table.get(op.type), check_of(op), [*op.flaws]
        reason = self.attempt(op, entry and partial(checked_use, entry, check))
        if reason is None:
            repeats.note(self._waiting[-1])
            return
        if check and (flaws := check.flaws(is_stand_in=True)):
            if lasting := [flaw for flaw in flaws if not flaw.remedy]:
                op.flaws, reason = placed, lasting[0].text  # The entry's complaint follows from it.
            op.flaws += flaws
        elif op.flaws == placed and not faulty_inputs(op) and (body := standard_body(op)):
            self._inline(op, body)
            return
        if entry is None:
            self._declare(output_types(op))
        self.add_stand_in(op, reason)

    def malformed(self, op: Any, error: Exception) -> str:
        """It is the file's fault, unless the entry may only have lacked a size."""
        reason = super().malformed(op, error)
        given = (fact for fact, key in zip(input_facts(op), op.input_keys, strict=True) if key)
        if isinstance(error, UsageError) or all(is_known(fact.info.shape) for fact in given):
            op.flaws.append(Flaw(Code.ATTRIBUTE, reason))
        return reason

    def _declare(self, types: Mapping[Hashable, TypeProto]) -> None:
        """Fill in the types of tensors for which the file gives no shape."""
        for key, proto in types.items():
            if key not in self._types or not self._types[key].tensor_type.HasField("shape"):
                self._types[key] = proto

    def _inline(self, call: OnnxOperator, function: FunctionProto) -> None:
        """Add a function's nodes. The one that gives the first output takes the call's name."""
        namespace, first = (
            call_namespace(call, function),
            next(filter(None, call.output_keys), None),
        )
        with self.inlining(call, namespace.keys(function.output)):
            operators = self._operators(function.node, namespace, {*call.input_keys})
            inside = scope_inside(call.node, call.origin)
            for op in operators:
                op.name = call.name if first in op.output_keys else f"{call.name}/{op.name}"
                op.origin = replace(op.origin, index=call.origin.index, scope=inside)
            self.name_operators(operators)
            check_names(operators)
            self._add_operators(operators, call.flaws)


def _no_tensor(name: str) -> Input:
    raise Unsupported("a captured sequence is used as a whole, which is not implemented")
