"""Drafts of the source file's tables, as they stand."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from armviz.core.errors import FormatError
from armviz.core.tensors.dtypes import Array
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.importer.flatbuffer import Table
from armviz.formats.tflite.options import OPERATORS
from armviz.formats.tflite.writer.drafts import Draft
from armviz.formats.tflite.writer.source import Source

_CALLS = ("subgraph_index", "subgraph_indices", "subgraph", "called_computations")
"""How the names of the options that hold the numbers of subgraphs end."""
_GREATER_CODES = OPERATORS.index("PLACEHOLDER_FOR_GREATER_OP_CODES")


class Copier:
    """Each table has one draft, so what the source shares stays shared."""

    def __init__(self, source: Source | None, missing: Mapping[int, int]) -> None:
        """`missing` has a checksum for each buffer whose bytes only a layer can give."""
        self.source, self._missing = source, dict(missing)
        self.subgraphs: list[Table] = source.model.subgraphs if source else []
        self.no_data = Draft("Buffer", {}, -1)
        self._buffers = {0: self.no_data}
        self._new_buffers: dict[object, list[Draft]] = defaultdict(list)
        self._subgraphs: dict[int, Draft] = {}
        self.source_codes = [
            Draft("OperatorCode", code.stated(), index)
            for index, code in enumerate(source.model.operator_codes if source else ())
        ]
        self._codes: dict[tuple[str, int], Draft] = {}
        if source:
            names = map(source.operator_name, range(len(self.source_codes)))
            keys = zip(names, source.operator_versions, strict=True)
            self._codes = dict(zip(keys, self.source_codes, strict=True))

    def code(self, operator: str, version: int) -> Draft:
        if (operator, version) not in self._codes:
            is_custom = operator not in OPERATORS
            number = OPERATORS.index("CUSTOM" if is_custom else operator)
            fields = {
                "deprecated_builtin_code": min(number, _GREATER_CODES),
                "builtin_code": number,
                "custom_code": operator if is_custom else None,
                "version": version,
            }
            self._codes[operator, version] = Draft("OperatorCode", fields)
        return self._codes[operator, version]

    def buffer(self, index: int) -> Draft:
        assert self.source is not None
        if index not in self._buffers:
            data = self.source.buffer(index)
            self._buffers[index] = Draft("Buffer", {"data": data} if len(data) else {}, index)
        return self._buffers[index]

    def new_buffer(self, data: Array) -> Draft:
        """Equal data is stored once."""
        alike = self._new_buffers[len(data), data[:: len(data) // 64 + 1].tobytes()]
        for draft in alike:
            if np.array_equal(draft.fields["data"], data):
                return draft
        alike.append(draft := Draft("Buffer", {"data": data}))
        return draft

    def unused_buffers(self) -> list[Draft]:
        """Those of the source that no tensor has."""
        assert self.source is not None
        used = {tensor.buffer for table in self.subgraphs for tensor in table.tensors}
        return [self.buffer(n) for n in range(len(self.source.model.buffers)) if n not in used]

    def has_bytes(self, index: int, data: Array) -> bool:
        """Whether a buffer holds just these. If its own were left out, these take their place."""
        own = self.buffer(index).fields.get("data", data[:0])
        if index not in self._missing:
            return np.array_equal(own[: len(data)], data)
        if len(own) != len(data) or zlib.crc32(data.data) != self._missing[index]:
            return False
        self.buffer(index).fields["data"] = data
        del self._missing[index]
        return True

    def check_whole(self, buffers: Iterable[Draft]) -> None:
        if not {self._buffers.get(index) for index in self._missing}.isdisjoint(buffers):
            raise FormatError("An operator needs weights that the graph no longer holds.")

    def subgraph(self, index: int) -> Draft:
        """One that no layer stands for."""
        assert self.source is not None
        if index not in self._subgraphs:
            self.source.subgraph(index)  # It raises if the file has none such.
            table, tensors = self.subgraphs[index], SubgraphCopier(self, index)
            self._subgraphs[index] = draft = Draft("SubGraph", table.stated(), index)
            draft.fields.update(
                tensors=tensors.listed(range(len(table.tensors))),
                inputs=tensors.listed(table.inputs),
                outputs=tensors.listed(table.outputs),
                operators=[*map(tensors.operator, range(len(table.operators)))],
            )
        return self._subgraphs[index]

    def called_subgraphs(self) -> set[int]:
        """Those that some operator of the source calls."""
        operators = (op for table in self.subgraphs for op in table.operators)
        tables = filter(None, (op.builtin_options or op.builtin_options_2 for op in operators))
        calls = (getattr(t, name) for t in tables for name in t.defaults if name.endswith(_CALLS))
        return {index for call in calls for index in np.ravel(call).tolist()}

    def options(self, table: Table, given: Mapping[str, Any]) -> Draft:
        fields = table.stated()
        for name in table.defaults:
            if name.endswith(_CALLS) and name not in given:
                called = np.asarray(getattr(table, name)).tolist()
                is_list = isinstance(called, list)
                fields[name] = [*map(self.subgraph, called)] if is_list else self.subgraph(called)
        return Draft(table.table_name, fields | dict(given))


class SubgraphCopier:
    def __init__(self, copier: Copier, index: int) -> None:
        self._copier, self._index = copier, index
        self.table = copier.subgraphs[index]
        self.tensors: list[Table] = self.table.tensors
        self.operators: list[Table] = self.table.operators
        self._drafts: dict[int, Draft] = {}

    def listed(self, indices: Iterable[int]) -> list[Draft | None]:
        return [None if index == -1 else self.tensor(int(index)) for index in indices]

    def tensor(self, index: int) -> Draft:
        if index not in self._drafts:
            assert self._copier.source is not None
            self._copier.source.tensor((self._index, index, 0))  # It raises if there is none such.
            table = self.tensors[index]
            fields = table.stated() | {"buffer": self._copier.buffer(table.buffer)}
            self._drafts[index] = Draft("Tensor", fields, index)
            details = table.quantization and table.quantization.details
            if details and "scales" in details.defaults:  # These are tensors themselves.
                named = {name: getattr(details, name) for name in ("scales", "zero_points")}
                tensors = {name: self.tensor(n) for name, n in named.items() if n >= 0}
                details = Draft(details.table_name, details.stated() | tensors)
                quantization = table.quantization.stated() | {"details": details}
                fields["quantization"] = Draft("QuantizationParameters", quantization)
        return self._drafts[index]

    def operator(self, index: int, **options: Any) -> Draft:
        """With any options that are given in place of its own."""
        table, source = self.operators[index], self._copier.source
        assert source is not None
        fields = table.stated() | {"opcode_index": self._copier.source_codes[table.opcode_index]}
        for name in fields.keys() & {"inputs", "outputs", "intermediates"}:
            fields[name] = self.listed(fields[name])
        for name in fields.keys() & {"builtin_options", "builtin_options_2"}:
            if fields[name] is not None:
                fields[name] = self._copier.options(fields[name], options)
            elif table.union_number(name):
                raise Inexpressible("its options are newer than the schema that armviz knows")
        start = fields.pop("large_custom_options_offset", 0)
        size = fields.pop("large_custom_options_size", 0)
        if start > 1:
            fields["custom_options"] = source.span(start, size)
        return Draft("Operator", fields, index)
