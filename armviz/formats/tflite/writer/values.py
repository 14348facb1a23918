"""The tensors of one subgraph: the file's own, with what has changed, and new ones."""

import math
from dataclasses import replace
from typing import Any

from armviz.core.dims.domain import meet
from armviz.core.dims.solving import Allowed
from armviz.core.inference.operand import Fact
from armviz.core.ir.boundary import Input
from armviz.core.ir.constants import holder_of
from armviz.core.ir.sizing import sizes_of
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.packing import to_bytes
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import Names
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.tflite.tensors import is_complex, type_name
from armviz.formats.tflite.writer.copying import Copier, SubgraphCopier
from armviz.formats.tflite.writer.drafts import Draft, Value
from armviz.formats.tflite.writer.matching import Match
from armviz.formats.tflite.writer.tensors import encoding_fields, shape_fields, stored_bytes


class Tensors:
    def __init__(self, match: Match, copier: Copier, old: SubgraphCopier | None) -> None:
        self._match, self._copier, self._old = match, copier, old
        self._network, self._open = match.network, match.network.unsized()
        self.values: dict[Handle, Value] = {}
        self.results: set[Handle] = set()
        """The outputs that the subgraph gives."""
        self.have_changed = False
        self._names = Names()
        self._sizes = sizes_of(self._network)
        self._handles: dict[Value, Handle] = {}

    def rename(self, draft: Draft, name: str) -> None:
        """Any other tensor of that name gives way."""
        for value, handle in self._handles.items() if name in self._names else ():
            is_input = isinstance(self._network[handle.layer].layer, Input)
            if value.draft is not draft and value.draft.fields.get("name") == name and not is_input:
                value.draft.fields["name"] = self._names.fresh(name)
        draft.fields["name"] = name
        self._names.add(name)

    def new(self, name: str, fact: Fact, open_fact: Fact | None = None) -> Value:
        open_fact = open_fact or fact
        fields = {
            "name": self._names.fresh(name),
            "buffer": self._copier.no_data,
            **(encoding_fields(fact.info) if fact.typed else {}),
            **shape_fields(fact.info.shape, open_fact.info.shape),
        }
        return Value(Draft("Tensor", fields), fact, open_fact)

    def constant(self, name: str, data: Tensor) -> Value:
        info = data.info.with_shape(data.array.shape)
        value = self.new(name, Fact(info, value=data.array))
        value.draft.fields["buffer"] = self._copier.new_buffer(to_bytes(data.array, info.dtype))
        return replace(value, data=data._replace(info=info))

    def add(self, node: Node) -> None:
        """Those that a layer gives."""
        facts = self._network.site(node.name).facts, self._open.site(node.name).facts
        for index, (fact, open_fact) in enumerate(zip(*facts, strict=True)):
            handle = Handle(node.name, index)
            if isinstance(node.layer, Input) and node.layer.resizable:
                open_fact = Fact(fact.info.with_shape(node.layer.unsized().fixed_shape))
            holder = holder_of(self._network, handle)
            data = (
                holder.data._replace(info=fact.info.with_shape(holder.data.array.shape))
                if holder
                else None
            )
            if self._old and (number := self._match.tensor_index(handle)) is not None:
                value = Value(self._old.tensor(number), fact, open_fact, data)
                self._update(value, handle, self._old.tensors[number])
            else:
                value = (
                    self.constant(node.name, data)
                    if data
                    else self.new(str(handle), fact, open_fact)
                )
            if isinstance(node.layer, Input) and value.draft.place == math.inf:
                value.draft.fields["name"] = node.name  # Even if some tensor has it already.
            if isinstance(node.layer, Input) and not self._match.is_exact:
                self._choose_placeholders(node.layer, value)
            self.values[handle], self._handles[value] = value, handle
            self._names.add(value.draft.fields.get("name", ""))

    def pass_on(self, value: Value, result: Value) -> bool:
        """Let a tensor stand for a layer's result, unless the subgraph gives that."""
        handle = self._handles.get(result)
        if handle is None or handle in self.results or not value.info.same_encoding(result.info):
            return False
        self.values[handle] = value
        return True

    def is_read(self, value: Value) -> bool:
        if (handle := self._handles.get(value)) is None:
            return True
        readers = (self._network[name] for name in self._network.consumers(handle.layer))
        return handle in self.results or any(handle in node.sources() for node in readers)

    def all_of_source(self) -> list[Draft | None]:
        """Also those that nothing reads."""
        return self._old.listed(range(len(self._old.tensors))) if self._old else []

    def _choose_placeholders(self, layer: Input, value: Value) -> None:
        """LiteRT starts at the stored sizes, so a free one gets the nearest number that works.

        Conditions that tie several names together are not solved.
        """
        shape = value.info.shape or ()
        free = {axis: layer.formulas.get(axis) for axis, size in enumerate(shape) if size is None}
        if not (free and (domain := meet(site.domain for site in self._open.sites.values()))):
            return
        stored = [*value.draft.fields["shape"]]
        for axis, formula in free.items():
            if formula is None or axis >= len(stored):
                continue
            if domain.joint and formula.atom not in formula.names:
                continue
            for name in formula.names:
                if self._sizes[name] is None:
                    wanted = stored[axis] if formula.atom == name else 1
                    self._sizes[name] = next((domain.allowed.get(name) or Allowed()).near(wanted))
            if 0 < (number := formula.evaluate(self._sizes) or 0) < 2**31:
                stored[axis] = number
        value.draft.fields["shape"] = tuple(stored)

    def _update(self, value: Value, handle: Handle, table: Table) -> None:
        """Bring a tensor of the file into line with its layer."""
        old = self._match.old_handle(handle)
        assert old is not None
        if table.is_variable:
            return
        info, was = value.info, self._match.old.info(old)
        was_constant = holder_of(self._match.old, old) is not None
        changes: dict[str, Any] = {}
        name = self._name_in_signature(handle.layer)
        if name is None and handle.layer != old.layer and not handle.index:
            name = handle.layer
        if name not in (None, table.name):
            changes["name"] = name
        if value.fact.typed and not info.same_encoding(was):
            changes |= encoding_fields(info)
        if not (self._match.is_exact or (was_constant and info.shape == was.shape)):
            shape, free = info.shape, value.open_fact.info.shape
            if is_complex(table):
                shape, free = shape and shape[:-1], free and free[:-1]
            changes |= shape_fields(shape, free, table)
        if value.data:
            keeps_form = was_constant and not self._match.has_new_readers(handle)
            changes |= self._data_fields(value.data, table, was, keeps_form)
        elif was_constant:
            changes |= {"buffer": self._copier.no_data, "sparsity": None, "type": type_name(info)}
        self.have_changed |= bool(changes)
        value.draft.fields.update(changes)

    def _data_fields(
        self, data: Tensor, table: Table, was: TensorInfo, keeps_form: bool
    ) -> dict[str, Any]:
        """Packed or sparse values stay so if they can. Not every operator reads such."""
        info, fields = data.info, {}
        is_same_type = info.dtype.numpy == was.dtype.numpy
        if keeps_form and is_same_type and (stored := stored_bytes(data, table)) is not None:
            fields = {} if info.same_encoding(was) else {"type": table.type}
        else:
            stored = to_bytes(data.array, info.dtype)
            if table.sparsity or table.type != type_name(info):
                fields = {
                    "sparsity": None,
                    **encoding_fields(info),
                    **shape_fields(info.shape, None),
                }
        if info.shape == was.shape and self._copier.has_bytes(table.buffer, stored):
            return fields
        return fields | {"buffer": self._copier.new_buffer(stored)}

    def _name_in_signature(self, layer: str) -> str | None:
        """Of the tensor, for an input that the graph calls by the signature's name for it."""
        ports = self._network.signature.inputs if self._network.signature else ()
        return next((port.tensor for port in ports if port.name == port.key == layer), None)
