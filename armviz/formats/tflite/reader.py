"""From the bytes of a .tflite file to a network."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import count
from typing import Any, TypeAlias, TypeVar

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.ir.boundary import Input
from armviz.core.ir.network import Network
from armviz.core.ir.state import has_state
from armviz.core.layer.node import MAX_SLOTS, Handle
from armviz.core.tensors.deferred import Held
from armviz.core.tensors.dtypes import INDICES, Array, DataType
from armviz.core.tensors.tensor import Tensor, TensorInfo, tensor_holding
from armviz.formats.importer.builder import NetworkBuilder, in_order
from armviz.formats.importer.entries import Operator, Unsupported, Use
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.importer.large_files import LargeFile
from armviz.formats.limits import check_size
from armviz.formats.tflite import placeholders, tensors
from armviz.formats.tflite.complex import complex_entry
from armviz.formats.tflite.litert.loader import check_loading
from armviz.formats.tflite.litert.spelling import check_spelling
from armviz.formats.tflite.operator import TfliteOperator, operator
from armviz.formats.tflite.options import OPERATORS
from armviz.formats.tflite.outline import outline_of
from armviz.formats.tflite.rules import TFLITE
from armviz.formats.tflite.schema import SCHEMA
from armviz.formats.tflite.signature_defs import with_signatures
from armviz.formats.tflite.variables import ResourceVariables, VariableTensors

Key: TypeAlias = tuple[int, int, int]
"""A subgraph, a tensor in it, and a namespace that tells apart the places where it is inlined."""
Item = TypeVar("Item")

_READS_WIDE_SCALES = re.compile("CONV|FULLY_CONNECTED|MATMUL|LSTM|RNN|SVDF|QUANTIZE")
_CALLS = {"CALL_ONCE": "init_subgraph_index", "STABLEHLO_COMPOSITE": "decomposition_subgraph_index"}
"""The operators that are replaced by a subgraph, and the option that names it."""


def read_network(data: bytes | LargeFile) -> Network:
    """The network keeps the file, which its weights come from anyway, for the writer."""
    network = with_signatures(TfliteFile(data))
    for each in (network, *network.other_signatures.values()):
        each.options = replace(each.options, header=data)
    return network


class TfliteFile:
    """The tables that all subgraphs share."""

    def __init__(self, file: bytes | LargeFile) -> None:
        data, self._unread = (file, {}) if isinstance(file, bytes) else outline_of(file)
        self.outline: bytes = data
        """The file, or a large one with zeros for its weights."""
        model = SCHEMA.root("Model", data)
        self.version: int = model.version
        self._bytes = np.frombuffer(data, np.uint8)
        self._operator_names = [_operator_name(code) for code in model.operator_codes]
        self.operator_versions: list[int] = [code.version for code in model.operator_codes]
        self._buffers: list[Table] = model.buffers
        self.subgraphs: list[Table] = model.subgraphs
        self.signature_defs: list[Table] = model.signature_defs
        self._tensors: dict[int, list[Table]] = {}
        self._arrays: dict[Hashable, Held] = {}
        self.variable_names: dict[Any, str] = {}
        self._taken: set[str] = set()
        self._entry_points: dict[int, TfliteBuilder] = {}
        self.scopes = count()
        self.built: dict[int, TfliteBuilder] = {}
        self.operator_count = 0

    def subgraph(self, index: int) -> Table:
        return _item(self.subgraphs, index, "subgraph")

    def new_builder(self, depth: int = 0) -> "TfliteBuilder":
        return TfliteBuilder(self, depth)

    def entry_point(self, subgraph: int, input_names: dict[int, str]) -> "TfliteBuilder":
        """A subgraph that a program calls, once it is built."""
        if subgraph not in self._entry_points:
            self._entry_points[subgraph] = builder = self.new_builder()
            builder.renamed = {(subgraph, index): name for index, name in input_names.items()}
            builder.network = placeholders.without_failing_batch(builder.build(subgraph))
        return self._entry_points[subgraph]

    def tensors(self, subgraph: int) -> list[Table]:
        if subgraph not in self._tensors:
            self._tensors[subgraph] = self.subgraph(subgraph).tensors
        return self._tensors[subgraph]

    def tensor(self, key: Key) -> Table:
        return _item(self.tensors(key[0]), key[1], "tensor")

    def values(self, tensor: Table, raw: Held, dtype: DataType) -> Held:
        """Signatures share their weights, which are then unpacked and saved only once."""
        if len(self.signature_defs) < 2 or tensor.sparsity:
            return tensors.values(tensor, raw, dtype)
        key = tensor.buffer, tensor.type, tensors.stored_shape(tensor)
        if key not in self._arrays:
            self._arrays[key] = tensors.values(tensor, raw, dtype)
        return self._arrays[key]

    def variable_name(self, identity: Hashable, wanted: str) -> str:
        """A name that no other variable has, in any signature."""
        if identity not in self.variable_names:
            while wanted in self._taken:
                wanted = f"{wanted}_{len(self._taken) + 1}"
            self._taken.add(wanted)
            self.variable_names[identity] = wanted
        return self.variable_names[identity]

    def operator_name(self, index: int) -> str:
        return _item(self._operator_names, index, "operator code")

    def held(self, index: int) -> Held:
        """A buffer's bytes, which may still be on the disk."""
        return self._unread[index] if index in self._unread else self.buffer(index)

    def buffer(self, index: int) -> Array:
        if index == 0:  # It is always empty, and some files leave it out.
            return self._bytes[:0]
        buffer = _item(self._buffers, index, "buffer")
        inline: Array = buffer.data
        return self.span(buffer.offset, buffer.size) if buffer.offset > 1 else inline

    def span(self, start: int, size: int) -> Array:
        """Bytes past the flatbuffer, where a model over 2 GB keeps its weights."""
        if start + size > len(self._bytes):
            raise FormatError(
                f"The file is truncated: it has {len(self._bytes):,} bytes, "
                f"but a buffer ends at {start + size:,}."
            )
        return self._bytes[start : start + size]


class TfliteBuilder(NetworkBuilder):
    def __init__(self, file: TfliteFile, depth: int = 0) -> None:
        super().__init__(TFLITE, depth)
        self.file = file
        self.variables, self.resources = VariableTensors(self), ResourceVariables(self)
        self.renamed: dict[tuple[int, int], str] = {}
        """Names to use in place of the file's, by subgraph and tensor."""
        self.inputs: dict[int, str] = {}
        self.outputs: dict[int, str] = {}
        """The graph's names for its inputs and outputs, by the index of their tensors."""
        self._size_names: set[str] = set()
        self._scale_matters: set[object] = set()
        self._aliases: dict[Key, Key | None] = {}
        """The caller's tensors, by the inputs and outputs of an inlined subgraph."""

    def build(self, subgraph: int) -> Network:
        table, namespace = self.file.subgraph(subgraph), next(self.file.scopes)
        outputs = [key for key in self.keys(subgraph, namespace, table.outputs) if key]
        operators = self._operators(subgraph, namespace)
        for key in filter(None, self.keys(subgraph, namespace, table.inputs)):
            self.add_input(key, self._input)
            self.inputs[key[1]] = self.handles[key].layer
        self.needed.update(outputs)
        self._add_operators(operators)
        names = {source: name for name, source in self.finish(outputs).outputs.items()}
        self.outputs = {key[1]: names.get(self.handles[key], "") for key in outputs}
        self.variables.finish()
        self.resources.finish()
        return self.network

    def subgraph(self, index: int, caller: str) -> Network:
        if (builder := self.file.built.get(index)) is None:
            builder = self.file.new_builder(self.depth + self.calls + 1)
            builder.build(index)
            self.file.built[index] = builder
        if builder.resources.are_assigned:
            self.resources.forget(caller)
        if builder.resources.are_assigned or has_state(builder.network):
            raise Unsupported("a subgraph that assigns variables is not implemented")
        return builder.network

    def add_stand_in(self, op: Operator, reason: str) -> None:
        """With no layer to write it from, no remedy mends an operator."""
        op.flaws = [replace(flaw, remedy="") for flaw in op.flaws if flaw.is_error]
        super().add_stand_in(op, reason)

    def keys(self, subgraph: int, namespace: int, indices: Array) -> list[Key | None]:
        if len(indices) > MAX_SLOTS:
            raise FormatError(f"An operator or graph has over {MAX_SLOTS:,} inputs or outputs.")
        keys = [None if index == -1 else (subgraph, index, namespace) for index in indices.tolist()]
        return [key and self._aliases.get(key, key) for key in keys] if self._aliases else keys

    def tensor_name(self, key: Key) -> str:
        return self.renamed.get(key[:2]) or self.file.tensor(key).name or f"tensor_{key[1]}"

    def is_complex(self, key: Any) -> bool:
        return key is not None and tensors.is_complex(self.file.tensor(key))

    def declared(self, key: Key) -> TensorInfo:
        tensor = self.file.tensor(key)
        return self._encoding(key).with_shape(tensors.claimed_shape(tensor))

    def read_constant(self, key: Key) -> Tensor | None:
        tensor = self.file.tensor(key)
        if tensor.external_buffer:
            raise Unsupported("weights in a separate file are not implemented")
        if tensor.type == "RESOURCE":
            raise Unsupported("the handle of a variable has no value")
        raw = self.file.held(tensor.buffer)
        if len(raw) or tensor.sparsity:
            info = self._encoding(key)
            array = self.file.values(tensor, raw, info.dtype)
        elif tensor.is_variable or 0 in tensor.shape:
            info = self._encoding(key)
            array = tensors.initial_state(tensor, info)
        else:
            return None
        return tensor_holding(info.with_shape(array.shape), array)

    def _encoding(self, key: Key) -> TensorInfo:
        """TFLite ignores a scale on wide integers, unless they are a bias or being converted."""
        info = tensors.encoding(self.file.tensor(key))
        is_ignored = info.dtype in INDICES and info.is_quantized and key not in self._scale_matters
        return TensorInfo(None, info.dtype) if is_ignored else info

    def _input(self, key: Key) -> Input:
        return placeholders.input_layer(
            self.file.tensor(key), self._encoding(key), self._size_names
        )

    def _add_layer(self, name: str, use: Use, *details: Any) -> None:
        super()._add_layer(name, use, *details)
        self.variables.updates |= {x.key: Handle(name, index) for index, x in use.updates}

    def _operators(self, subgraph: int, namespace: int) -> list[TfliteOperator]:
        tables = self.file.subgraph(subgraph).operators
        self.file.operator_count += len(tables)
        check_size(self.file.operator_count)
        operators = [TfliteOperator(self, t, subgraph, n, namespace) for n, t in enumerate(tables)]
        held = enumerate(self.file.tensors(subgraph))
        self.variables.keys.update((subgraph, n, namespace) for n, t in held if t.is_variable)
        for op in operators:
            if _READS_WIDE_SCALES.search(op.type):
                self._scale_matters.update(op.input_keys, op.output_keys)
        check_loading(self.file, subgraph, operators)
        return operators

    def _add_operators(self, operators: list[TfliteOperator]) -> None:
        self.name_operators(operators)
        self.needed.update(key for op in operators for key in op.input_keys if key)
        # What a variable holds depends on when it is read, so there the file's order stands.
        writes_variable = any(self.variables.keys.intersection(op.output_keys) for op in operators)
        for op in operators if writes_variable else in_order(operators):
            self._translate(op)

    def _translate(self, op: TfliteOperator) -> None:
        if op.type == "VAR_HANDLE" and op.output_count == 1:
            self.resources.declare(op)
        elif op.type in _CALLS and op.has_option(_CALLS[op.type]):
            self._inline(op, op.option(_CALLS[op.type]))
        else:
            is_complex = any(map(self.is_complex, (*op.input_keys, *op.output_keys)))
            entry = complex_entry if is_complex else operator.table.get(op.type)
            check_spelling(op, has_entry=entry is not None)
            self.variables.before(op)
            self.add_operator(op, entry)
            self.variables.after(op)

    def _inline(self, call: TfliteOperator, subgraph: int) -> None:
        """Add a subgraph's operators in place of the one that calls it."""
        table, namespace = self.file.subgraph(subgraph), next(self.file.scopes)
        inputs, outputs = (
            self.keys(subgraph, namespace, each) for each in (table.inputs, table.outputs)
        )
        if (len(inputs), len(outputs)) != (len(call.input_keys), call.output_count):
            raise FormatError(f"The file is damaged: {call.name} does not fit subgraph {subgraph}.")
        aliases: dict[Any, Any] = dict(zip(outputs, call.output_keys, strict=True))
        aliases.update(zip(inputs, call.input_keys, strict=True))
        self._aliases.update(aliases)
        was_initializing = self.resources.is_initializing
        self.resources.is_initializing |= call.type == "CALL_ONCE"
        with self.inlining(call, [aliases[key] for key in outputs]):
            self._add_operators(self._operators(subgraph, namespace))
        self.resources.is_initializing = was_initializing


def _operator_name(code: Table) -> str:
    number = max(code.builtin_code, code.deprecated_builtin_code)
    name = OPERATORS[number] if 0 <= number < len(OPERATORS) else f"BUILTIN_{number}"
    return (code.custom_code or name) if name == "CUSTOM" else name


def _item(items: Sequence[Item], index: int, what: str) -> Item:
    if not 0 <= index < len(items):
        raise FormatError(f"The file is damaged: it refers to {what} {index}, of {len(items)}.")
    return items[index]
