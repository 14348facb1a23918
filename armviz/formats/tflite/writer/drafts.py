"""A file's tables before they have their numbers, and their encoding."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from armviz.core.inference.operand import NOTHING_KNOWN, Fact
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.exporter.flatbuffer import Encoder
from armviz.formats.tflite.writer.tables import WHOLE_SCHEMA

_LISTS = {"SubGraph": "subgraphs", "Buffer": "buffers", "OperatorCode": "operator_codes"}
"""The model's lists, whose tables are referred to by number. Tensors are listed by subgraph."""
_MOST_INLINE = 2**31 - 2**27
"""Bytes of weights. With more, they go after the FlatBuffer."""
_ALIGNMENT = 16


@dataclass(eq=False)
class Draft:
    """A table. Where the file has the number of another table, its fields hold that draft."""

    table: str
    fields: dict[str, Any]
    place: float = math.inf
    """Its number in the source file. The new file keeps that order."""


@dataclass(eq=False)
class Value:
    """A tensor's draft, with what is known of it."""

    draft: Draft
    fact: Fact = NOTHING_KNOWN
    open_fact: Fact = NOTHING_KNOWN
    """What holds at any size of the model's inputs, where they have free sizes."""
    data: Tensor | None = field(default=None, repr=False)

    @property
    def info(self) -> TensorInfo:
        return self.fact.info


def encode(model: Draft, numbers: dict[Draft, int]) -> list[Any]:
    """The file's bytes, in pieces."""
    buffers = [each for each in model.fields["buffers"] if len(each.fields.get("data", ()))]
    size = sum(len(each.fields["data"]) + _ALIGNMENT for each in buffers)
    if size <= _MOST_INLINE:
        return [_Encoding(numbers, size).finish(model)]
    weights = [each.fields.pop("data") for each in buffers]
    for buffer, data in zip(buffers, weights, strict=True):
        buffer.fields.update(offset=0, size=len(data))
    pieces: list[Any] = []
    end = len(_Encoding(numbers).finish(model))  # Its length does not depend on the offsets.
    for buffer, data in zip(buffers, weights, strict=True):
        pieces += [bytes(gap := -end % _ALIGNMENT), data]
        buffer.fields["offset"], end = end + gap, end + gap + len(data)
    return [_Encoding(numbers).finish(model), *pieces]


def number(model: Draft) -> dict[Draft, int]:
    """Make the lists of the model and its subgraphs, from all that something refers to."""
    listed: dict[str, list[Draft]] = defaultdict(list)
    seen: set[Draft] = set()
    numbers: dict[Draft, int] = {}

    def in_order(drafts: list[Draft]) -> list[Draft]:
        drafts = sorted(drafts, key=lambda each: each.place)
        numbers.update({draft: n for n, draft in enumerate(drafts)})
        return drafts

    def visit(draft: Draft, tensors: list[Draft]) -> None:
        seen.add(draft)
        (tensors if draft.table == "Tensor" else listed[draft.table]).append(draft)
        inner = [] if draft.table == "SubGraph" else tensors
        for each in _references(draft):
            if each not in seen:
                visit(each, inner)
        if draft.table == "SubGraph":
            draft.fields["tensors"] = in_order(inner)

    visit(model, [])
    model.fields.update({name: in_order(listed[table]) for table, name in _LISTS.items()})
    return numbers


def _references(draft: Draft) -> Iterator[Draft]:
    for value in draft.fields.values():
        for item in value if isinstance(value, list) else (value,):
            if isinstance(item, Draft):
                yield item


class _Encoding:
    def __init__(self, numbers: dict[Draft, int], weights_size: int = 0) -> None:
        self._numbers = numbers
        self._encoder = Encoder(WHOLE_SCHEMA, weights_size + 256 * len(numbers))

    def finish(self, model: Draft) -> memoryview:
        # A FlatBuffer is built from its end, and the weights belong there.
        buffers: Sequence[Draft] = model.fields["buffers"]
        written = [self._encoder.table("Buffer", each.fields) for each in reversed(buffers)]
        root = Draft("Model", model.fields | {"buffers": written[::-1]})
        return self._encoder.finish("Model", self._table(root), b"TFL3")

    def _table(self, draft: Draft) -> Any:
        specs = WHOLE_SCHEMA.fields(draft.table)
        fields = {
            name: self._field(value, by_number=specs[name].kind in ("i", "I", "[i]"))
            for name, value in draft.fields.items()
            if isinstance(value, (list, Draft))
        }
        return self._encoder.table(draft.table, draft.fields | fields)

    def _field(self, value: Any, by_number: bool) -> Any:
        if isinstance(value, list):
            return [-1 if item is None else self._field(item, by_number) for item in value]
        if isinstance(value, Draft):
            return self._numbers[value] if by_number else self._table(value)
        return value
