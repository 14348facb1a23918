"""Models repeat a few nodes many times. An entry need run only once for each that is distinct."""

from collections.abc import Hashable
from typing import TypeAlias

from armviz.core.layer.node import Node
from armviz.formats.importer.entries import Asked, Unsupported
from armviz.formats.onnx.checked_entries import input_facts
from armviz.formats.onnx.operator import OnnxOperator

Made: TypeAlias = dict[frozenset[Asked], dict[Hashable, Node]]
"""Layers, by what their entry asked of the inputs, and then by the answers."""


class Repeats:
    """What entries have made of earlier nodes that are spelt like this one."""

    def __init__(self, op: OnnxOperator, known: dict[Hashable, Made]) -> None:
        spelling = _spelling(op)
        self._op, self._made = op, {} if spelling is None else known.setdefault(spelling, {})

    def find(self) -> Node | None:
        for asked, layers in self._made.items():
            if layer := layers.get(_answers(self._op, asked)):
                return layer
        return None

    def note(self, node: Node) -> None:
        """Only a layer that is all of its node, and whose record tells all about it."""
        record, builder = node.record, self._op.builder
        if not record or record.flaws or builder.has_steps or builder.sequences:
            return
        is_whole = record.outputs == (0,) and node.inputs.keys() <= {*record.slots}
        if is_whole and "place" not in (asked := frozenset(builder.asked)):
            self._made.setdefault(asked, {})[_answers(self._op, asked)] = node


def _spelling(op: OnnxOperator) -> Hashable:
    """All that an entry can learn of a node without asking about its inputs."""
    if op.flaws or op.has_graphs or op.builder.sequences or len(op.output_names) != 1:
        return None
    try:
        declared = op.declared()
    except Unsupported:
        return None
    attributes = [(name, each.SerializeToString()) for name, each in op.attributes.items()]
    inputs = [key and op.builder.has(key) for key in op.input_keys]
    return op.type, op.opset, op.output_count, declared, *attributes, *inputs


def _answers(op: OnnxOperator, asked: frozenset[Asked]) -> Hashable:
    answers: list[Hashable] = []
    if "facts" in asked:
        answers += [(fact.info, fact.typed) for fact in input_facts(op)]
    if "values" in asked:
        try:  # The builder keeps its constants, and equal short lists are one.
            answers += [id(key and op.builder.constant(key)) for key in op.input_keys]
        except Unsupported:
            return object()
    return (*answers,)
