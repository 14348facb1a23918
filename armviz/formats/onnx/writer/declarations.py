"""What a graph declares of its tensors: the file's own words, as far as they still hold."""

from collections.abc import Sequence
from copy import deepcopy
from typing import TYPE_CHECKING

from armviz.core.inference.operand import Fact
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.tensors.shapes import as_literal, compatible
from armviz.core.tensors.tensor import TensorInfo
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.importer.entries import Unsupported
from armviz.formats.onnx.protos import GraphProto, TensorProto, ValueInfoProto, graphs_in, helper
from armviz.formats.onnx.tensors import TYPE_NUMBERS, described
from armviz.formats.onnx.writer.changes import Changes
from armviz.formats.onnx.writer.names import TensorNames

if TYPE_CHECKING:
    from armviz.formats.onnx.writer.model import ModelWriter

_FREE_INITIALIZERS = 4
"""The IR version from which an initializer need not also be an input."""


class Declarations:
    def __init__(self, model: "ModelWriter", changes: Changes, names: TensorNames) -> None:
        self._model, self._changes, self._names = model, changes, names
        self._old = old = changes.source.proto
        self._handles = {name: handle for handle, name in names.given.items()}
        self._stated: dict[str, ValueInfoProto] = {
            each.name: each for each in (*old.value_info, *old.output, *old.input)
        }

    def write(
        self,
        graph: GraphProto,
        inputs: Sequence[Handle],
        outputs: Sequence[tuple[str, Handle]],
        *,
        is_main: bool,
    ) -> None:
        """Into a graph that has its nodes and initializers."""
        graph.input.extend(self._of(self._names[handle], handle) for handle in inputs)
        for entry in graph.input if is_main and not self._model.force else ():
            if not entry.HasField("type"):
                raise Inexpressible(f"armviz does not know the data type of the input {entry.name}")
        for name, handle in outputs:
            entry = self._of(name, handle)
            if is_main and _lacks_shape(entry):  # The checker asks for it.
                entry = _declaration(name, _fact(self._changes.new, handle), entry)
            graph.output.append(entry)
        self._list_initializers(graph, is_main)
        present = {each.name for each in (*graph.input, *graph.initializer)}
        present.update(each.values.name for each in graph.sparse_initializer)
        present.update(name for node in graph.node for name in node.output)
        for name in (each.name for each in self._old.value_info if each.name in present):
            if name in self._handles:
                graph.value_info.append(self._of(name, self._handles[name]))
            elif self._names.is_constant(name) or not self._model.is_resized:
                graph.value_info.append(self._stated[name])
        notes = self._old.quantization_annotation
        graph.quantization_annotation.extend(each for each in notes if each.tensor_name in present)

    def _list_initializers(self, graph: GraphProto, is_main: bool) -> None:
        unlisted = {each.name: each for each in graph.initializer}
        for place, entry in enumerate(self._old.input):
            if entry.name in unlisted:
                graph.input.insert(place, self._of_constant(unlisted.pop(entry.name)))
        if unlisted and self._model.proto.ir_version < _FREE_INITIALIZERS:
            if is_main:
                graph.input.extend(map(self._of_constant, unlisted.values()))
            else:
                self._model.proto.ir_version = _FREE_INITIALIZERS

    def _of_constant(self, tensor: TensorProto) -> ValueInfoProto:
        if handle := self._handles.get(tensor.name):
            return self._of(tensor.name, handle)
        own = helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        stated, info = self._stated.get(tensor.name, own), _described(own)
        return stated if info is None or _agrees(stated, info) else own

    def _of(self, name: str, handle: Handle) -> ValueInfoProto:
        key = name if name in self._stated else self._names.keys.get(handle, "")
        old, fact = self._changes.source.handle(key), _fact(self._changes.new, handle)
        was = _fact(self._changes.old, old) if old else None
        self._model.is_resized |= bool(was and was.info != fact.info)
        return _declaration(name, fact, self._stated.get(key), was)


def forget_shapes(graph: GraphProto) -> None:
    for each in graphs_in(graph):
        for entry in (*each.output, *each.value_info):
            if entry.type.HasField("tensor_type"):
                entry.type.tensor_type.ClearField("shape")


def _fact(network: Network, handle: Handle) -> Fact:
    return network.site(handle.layer).facts[handle.index]


def _declaration(
    name: str, fact: Fact, stated: ValueInfoProto | None = None, was: Fact | None = None
) -> ValueInfoProto:
    """`stated` is what the file declares, and `was` what was then known of the tensor."""
    entry = ValueInfoProto() if stated is None else deepcopy(stated)
    entry.name, info = name, fact.info
    if not fact.typed or info.dtype not in TYPE_NUMBERS:
        return entry
    if stated is not None and was and was.info == info and _agrees(stated, info):
        return entry
    tensor = entry.type.tensor_type
    tensor.elem_type = TYPE_NUMBERS[info.dtype]
    if info.sizes is None:  # The checker wants an output's rank, so the file's stays.
        for dim in tensor.shape.dim:
            dim.ClearField("value")
        return entry
    before = was.info.sizes if was else None
    if len(tensor.shape.dim) != len(info.sizes):
        del tensor.shape.dim[:]
        tensor.shape.dim.extend(type(tensor.shape).Dimension() for _ in info.sizes)
        before = None
    tensor.shape.SetInParent()
    for axis, (dim, size) in enumerate(
        zip(tensor.shape.dim, as_literal(info.sizes) or (), strict=True)
    ):
        is_same = before and len(before) == len(info.sizes) and before[axis] == info.sizes[axis]
        if isinstance(size, int):
            dim.dim_value = size
        elif size is None:
            dim.ClearField("value")
        elif not is_same or dim.dim_value > 0:
            dim.dim_param = size
    return entry


def _lacks_shape(entry: ValueInfoProto) -> bool:
    is_tensor = entry.type.WhichOneof("value") in (None, "tensor_type")
    return is_tensor and not entry.type.tensor_type.HasField("shape")


def _described(entry: ValueInfoProto) -> TensorInfo | None:
    try:
        return described(entry.type)
    except Unsupported:
        return None


def _agrees(stated: ValueInfoProto, info: TensorInfo) -> bool:
    if (declared := _described(stated)) is None:
        return True
    sizes = declared.shape and tuple(size or None for size in declared.shape)
    return declared.dtype is info.dtype and compatible(sizes, info.shape)
