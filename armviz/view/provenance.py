"""Where a layer came from, and what a model's file says of itself."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any

from armviz.core.errors import FormatError
from armviz.core.ir.network import Network
from armviz.core.ir.scopes import scope_of
from armviz.core.layer.dialect import Options
from armviz.core.layer.node import Node
from armviz.core.text import shorten
from armviz.formats.metadata.facts import OperatorFacts, SourceLine

if TYPE_CHECKING:
    from armviz.formats.metadata.tflite import TfliteMetadata

NAME_WIDTH = 56
_IN_TORCH = re.compile(r"[\\/]torch[\\/](nn|_\w+|jit|onnx|fx|export|utils|functional)\b")


@dataclass(frozen=True)
class Provenance:
    """The operator that a layer was read from, as its file has it."""

    operator: str
    index: int
    """Its position in its subgraph."""
    subgraph: int
    inputs: tuple[str, ...]
    """The file's names for its tensors. Empty for one that is left out."""
    outputs: tuple[str, ...]
    scope: tuple[str, ...]
    classes: tuple[str, ...]
    """Of the modules around it, from the model inwards."""
    stack: tuple[SourceLine, ...]
    """The calls that led to it, outermost first."""
    doc: str

    @property
    def own_lines(self) -> tuple[SourceLine, ...]:
        """The calls in the model's own code, or else those in PyTorch's."""
        return _own_lines(self.stack)

    @property
    def source(self) -> SourceLine | None:
        """The innermost of those."""
        return next(reversed(self.own_lines), None)


def _own_lines(stack: tuple[SourceLine, ...]) -> tuple[SourceLine, ...]:
    return tuple(frame for frame in stack if not _IN_TORCH.search(frame.path)) or stack


class ModelFile:
    """Reads from the records that a network keeps, each when it is first asked for."""

    def __init__(self, options: Options) -> None:
        self.header = options.header
        self._format = options.dialect.name if options.header else None

    @cached_property
    def metadata(self) -> dict[str, Any]:
        """Without the entries that the file leaves empty."""
        found: dict[str, Any] = {}
        try:
            if self._format == "TFLite":
                found = self._tflite.of_model()
            elif self._format == "ONNX":
                from armviz.formats.metadata.onnx import model_metadata

                found = model_metadata(self.header)
        except FormatError as error:  # The graph is sound without it.
            found = {"unread": str(error)}
        return {key: value for key, value in found.items() if value}

    def provenance(self, network: Network, name: str) -> Provenance | None:
        """`network` may be a subgraph of the model. None for a layer that is no operator's."""
        node = _last_step(network, network[name])
        if (origin := node.origin) is None:
            return None
        facts = _recorded(node)
        if self._format == "TFLite":
            with suppress(FormatError):  # A large file may have changed since it was opened.
                facts = self._tflite.of_operator(origin)
        return Provenance(
            origin.operator,
            origin.index,
            origin.subgraph,
            facts.inputs,
            facts.outputs or origin.tensors,
            scope_of(name, origin),
            tuple(qualified for _, qualified in facts.classes),
            facts.stack,
            facts.doc,
        )

    @cached_property
    def _tflite(self) -> "TfliteMetadata":
        from armviz.formats.metadata.tflite import TfliteMetadata

        return TfliteMetadata(self.header)


def module_classes(node: Node) -> dict[tuple[str, ...], str]:
    """By scope, the class of each module around a layer. The scope `()` is the model itself."""
    return {scope: unqualified(name) for scope, name in _recorded(node).classes}


def _recorded(node: Node) -> OperatorFacts:
    """Only an ONNX node keeps its encoding."""
    if node.record and node.record.data:
        with suppress(FormatError):  # An .armviz file opens without the onnx package.
            from armviz.formats.metadata.onnx import operator_facts

            return operator_facts(node.record.data)
    return OperatorFacts()


def _last_step(network: Network, node: Node) -> Node:
    """Of the layers that one operator became, the last has its record and its tensors' names."""
    steps = [node]
    for step in steps:
        if step.origin is None or step.origin.tensors:
            return step
        readers = (network[name] for name in network.consumers(step.name))
        same = (each for each in readers if each.origin and each.origin.index == step.origin.index)
        steps += [each for each in same if each not in steps]
    return node


def brief(network: Network, name: str) -> str:
    """`Conv · Conv2d in Block · model.py:6`. Empty if only the operator is known."""
    facts = _recorded(node := _last_step(network, network[name]))
    if not (node.origin and (facts.classes or facts.stack)):
        return ""
    classes = " in ".join(unqualified(each) for _, each in facts.classes[:-3:-1])
    parts = (node.origin.operator, classes, *map(file_and_line, _own_lines(facts.stack)[-1:]))
    return " · ".join(shorten(part, NAME_WIDTH) for part in parts if part)


def unqualified(name: str) -> str:
    return name.rpartition(".")[2]


def file_and_line(frame: SourceLine) -> str:
    return f"{PureWindowsPath(frame.path).name}:{frame.line}"  # It splits at either slash.
