"""Prompts and verdicts, as text and as HTML."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape

from armviz.analysis.explain.axes import axis_labels
from armviz.core.ir.boundary import Constant, Input
from armviz.core.ir.constants import holder_of
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import OnCard
from armviz.core.layer.node import Handle
from armviz.core.registry import ALIASES
from armviz.core.tables import html_block
from armviz.core.tensors.dtypes import Array
from armviz.core.text import listing, printable

_PROMPT, _RIGHT, _WRONG = "#8a94a6", "#009e73", "#e69f00"
_MOST_LINES, _MOST_VALUES = 16, 8
_ALWAYS_SHOWN = (OnCard.ALWAYS, OnCard.TITLE)


@dataclass(frozen=True, repr=False)
class Verdict:
    """What `check` finds. It is true if the answer is right."""

    ok: bool
    message: str

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return printable(f"{'✔' if self.ok else '✎'} {self.message}")

    def _repr_html_(self) -> str:
        return _box(_RIGHT if self.ok else _WRONG, _html(repr(self)))


@dataclass(frozen=True, repr=False)
class Prompt:
    task: str
    lines: Sequence[str] = ()
    """The graph, a layer a line."""

    def __repr__(self) -> str:
        return "\n  ".join(map(printable, [self.task, *self.lines]))

    def _repr_html_(self) -> str:
        code = escape("\n".join(map(printable, self.lines)))
        block = f'<pre style="margin:6px 0 0 0;white-space:pre-wrap">{code}</pre>' if code else ""
        return _box(_PROMPT, f"<b>Exercise.</b> {_html(printable(self.task))}{block}")


def _html(text: str) -> str:
    """Plain text, but for names in backticks."""
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))


def _box(colour: str, content: str) -> str:
    style = f"border-left:4px solid {colour};padding:4px 10px;margin:2px 0;line-height:1.5"
    return html_block(content, style=style)


def recipe(network: Network, names: Iterable[str]) -> list[str]:
    """The layers as calls. Only the shapes that are given appear, none that is worked out."""
    lines = list(_calls(network, network.in_order(names)))
    return lines if len(lines) <= _MOST_LINES else []


def _calls(network: Network, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        node, info = network[name], network.info(Handle(name))
        if node.inputs or not isinstance(node.layer, Input | Constant):
            yield f"{name} = {_descriptor(node.layer)}({', '.join(map(str, node.sources()))})"
        elif (holder := holder_of(network, Handle(name))) and _is_sizes(holder.data.array):
            yield f"{name}: {info} = {holder.data.array.tolist()}"
        else:
            yield f"{name}: {info}"


def _descriptor(layer: Layer) -> str:
    """Unlike its repr, by its usual name and with the defaults that a card always shows."""
    settings, hidden, kind = layer.settings(), layer.idle_fields(), layer.kind
    for alias in ALIASES.values():
        if type(layer) is alias.target and layer == layer.replace(**alias.preset):
            hidden, kind = hidden | alias.preset.keys(), alias.name
    shown = [
        f"{name}={getattr(layer, name)!r}"
        for name, field in layer.fields().items()
        if name not in hidden and (name in settings or field.param.card in _ALWAYS_SHOWN)
    ]
    return f"{kind}({', '.join(shown)})" if shown else kind


def _is_sizes(array: Array) -> bool:
    """Whether a constant's values may be what decides a shape."""
    return array.dtype.kind == "i" and array.ndim <= 2 and array.size <= _MOST_VALUES


def axes_named(network: Network, handle: Handle, axes: Iterable[int]) -> str:
    """`axis 1 (H)`, `axes 1 (H) and 2 (W)`."""
    labels = dict(enumerate(axis_labels(network, handle)))
    names = [f"{n} ({labels[n]})" if labels.get(n, "").isalpha() else str(n) for n in axes]
    return f"{'axis' if len(names) == 1 else 'axes'} {listing(names)}"


def what_is_off(
    network: Network, handle: Handle, given: Sequence[object], right: Sequence[object]
) -> str | None:
    """`is off on axis 1 (H)`, with none of the right sizes. None if the shapes are equal."""
    if len(given) != len(right):
        return f"has too {'few' if len(given) < len(right) else 'many'} axes"
    off = [axis for axis, size in enumerate(given) if size != right[axis]]
    return f"is off on {axes_named(network, handle, off)}" if off else None
