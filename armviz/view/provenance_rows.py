"""A layer's provenance and a model's metadata, as rows of a label and its text."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from armviz.core.text import counted, printable, shorten
from armviz.view.provenance import NAME_WIDTH, Provenance, file_and_line, unqualified

_HEADLINES = ("name", "version", "author", "license", "producer", "opsets")
_LABELS = {"ir_version": "IR version", "license": "Licence"}
_MOST_ROWS, _MOST_FILE_LINES = 40, 5
_TEXT_WIDTH, _WHOLE_WIDTH = 400, 2000


class Row(NamedTuple):
    label: str
    text: str
    whole: str = ""
    """What `text` is short for."""


def layer_rows(found: Provenance, *, private: bool = True) -> list[Row]:
    """Unless they are `private`, the rows hold no path, line of code or note of the author's."""
    subgraph = f" of subgraph {found.subgraph}" if found.subgraph else ""
    rows = [_row("Operator", f"{found.operator}, number {found.index}{subgraph}")]
    if found.scope:
        rows.append(_row("Module", " › ".join(found.scope)))
    if found.classes:
        chain = " › ".join(map(unqualified, found.classes))
        rows.append(_row("Class", chain, "\n".join(found.classes)))
    if source := found.source:
        stack = "\n".join(f"{frame.path}:{frame.line}" for frame in found.own_lines)
        rows.append(
            _row("Source", f"{file_and_line(source)}, in {source.function}", stack * private)
        )
        rows += [_row("", source.code)] if private and source.code else []
    if private and found.doc:
        rows.append(_row("Note", found.doc))
    for label, names in (("Reads", found.inputs), ("Writes", found.outputs)):
        for position, name in enumerate(names[:_MOST_ROWS]):
            short = shorten(name.partition(";")[0], NAME_WIDTH) or "–"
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
