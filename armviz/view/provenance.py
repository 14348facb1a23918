"""Where a layer came from, and what a model's file says of itself."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PureWindowsPath
from typing import TYPE_CHECKING, Any, NamedTuple

from armviz.core.errors import FormatError
from armviz.core.ir.network import Network
from armviz.core.ir.scopes import scope_of
from armviz.core.layer.dialect import Options
from armviz.core.layer.node import Node
from armviz.core.text import counted, printable, shorten
from armviz.formats.metadata.facts import OperatorFacts, SourceLine

if TYPE_CHECKING:
    from armviz.formats.metadata.tflite import TfliteMetadata

_IN_TORCH = re.compile(r"[\\/]torch[\\/](nn|_\w+|jit|onnx|fx|export|utils|functional)\b")
_HEADLINES = ("name", "version", "author", "license", "producer", "opsets")
_LABELS = {"ir_version": "IR version", "license": "Licence"}
_MOST_ROWS, _MOST_FILE_LINES = 40, 5
_NAME_WIDTH, _TEXT_WIDTH, _WHOLE_WIDTH = 56, 400, 2000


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
    def source(self) -> SourceLine | None:
        """The innermost line of the model's own code, or else of PyTorch's."""
        return next(reversed(_own_lines(self.stack)), None)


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
    return {scope: _unqualified(name) for scope, name in _recorded(node).classes}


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


# In words


class Row(NamedTuple):
    label: str
    text: str
    whole: str = ""
    """What `text` is short for."""


def brief(network: Network, name: str) -> str:
    """`Conv · Conv2d in Block · model.py:6`. Empty if only the operator is known."""
    facts = _recorded(node := _last_step(network, network[name]))
    if not (node.origin and (facts.classes or facts.stack)):
        return ""
    classes = " in ".join(_unqualified(each) for _, each in facts.classes[:-3:-1])
    parts = (node.origin.operator, classes, *map(_place, _own_lines(facts.stack)[-1:]))
    return " · ".join(shorten(part, _NAME_WIDTH) for part in parts if part)


def layer_rows(found: Provenance, *, private: bool = True) -> list[Row]:
    """Unless they are `private`, the rows hold no path, line of code or note of the author's."""
    subgraph = f" of subgraph {found.subgraph}" if found.subgraph else ""
    rows = [_row("Operator", f"{found.operator}, number {found.index}{subgraph}")]
    if found.scope:
        rows.append(_row("Module", " › ".join(found.scope)))
    if found.classes:
        chain = " › ".join(map(_unqualified, found.classes))
        rows.append(_row("Class", chain, "\n".join(found.classes)))
    if source := found.source:
        stack = "\n".join(f"{frame.path}:{frame.line}" for frame in _own_lines(found.stack))
        rows.append(_row("Source", f"{_place(source)}, in {source.function}", stack * private))
        rows += [_row("", source.code)] if private and source.code else []
    if private and found.doc:
        rows.append(_row("Note", found.doc))
    for label, names in (("Reads", found.inputs), ("Writes", found.outputs)):
        for position, name in enumerate(names[:_MOST_ROWS]):
            short = shorten(name.partition(";")[0], _NAME_WIDTH) or "–"
            rows.append(_row("" if position else label, short, name * (name != short)))
    return rows


def model_rows(metadata: Mapping[str, Any]) -> list[Row]:
    return [row for key, value in metadata.items() for row in _model_rows(key, value)]


def headline_rows(metadata: Mapping[str, Any]) -> list[Row]:
    """Only what names the model and its makers. Its free text may hold the author's paths."""
    return model_rows({key: metadata[key] for key in _HEADLINES if key in metadata})


def _model_rows(key: str, value: Any) -> Iterator[Row]:
    if key == "opsets":
        yield _row("Opsets", ", ".join(f"{domain} {version}" for domain, version in value.items()))
    elif key == "properties":
        yield from (_row(name, text) for name, text in [*value.items()][:_MOST_ROWS])
    elif key == "files":
        yield from (_file_row(name, lines) for name, lines in [*value.items()][:_MOST_ROWS])
    elif key in ("inputs", "outputs"):
        yield from (_tensor_row(key[:-1].title(), entry) for entry in value[:_MOST_ROWS])
    else:
        yield _row(_LABELS.get(key, key.title()), str(value))


def _file_row(name: str, lines: list[str] | None) -> Row:
    if lines is None:
        return _row("File", f"{name}: not read")
    first = " · ".join(lines[:_MOST_FILE_LINES]) + " …" * (len(lines) > _MOST_FILE_LINES)
    return _row("File", f"{name}, {counted(len(lines), 'line')}: {first}")


def _tensor_row(label: str, entry: Mapping[str, Any]) -> Row:
    text = ": ".join(filter(None, (entry["name"], entry["description"])))
    figures = [
        f"{key} {', '.join(f'{number:g}' for number in entry[key][:_MOST_ROWS])}"
        for key in ("mean", "std")
        if entry.get(key)
    ]
    notes = "; ".join([*figures, *entry.get("files", ())])
    return _row(label, f"{text} ({notes})" if notes else text)


def _row(label: str, text: str, whole: str = "") -> Row:
    line = printable(" ".join(text[:_WHOLE_WIDTH].split()))
    if len(line) > _TEXT_WIDTH:
        line, whole = f"{line[: _TEXT_WIDTH - 1]}…", whole or text
    return Row(
        shorten(label, 28), line, "\n".join(map(printable, whole[:_WHOLE_WIDTH].split("\n")))
    )


def _unqualified(name: str) -> str:
    return name.rpartition(".")[2]


def _place(frame: SourceLine) -> str:
    return f"{PureWindowsPath(frame.path).name}:{frame.line}"  # It splits at either slash.
