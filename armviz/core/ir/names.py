"""Short names for a graph's layers and outputs: all distinct, and each with the words that differ.

Names in model files run to hundreds of characters, and two may differ in one digit anywhere.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from os.path import commonprefix
from typing import TypeAlias

from rich.cells import cell_len

from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.text import printable

TextSpan: TypeAlias = tuple[int, int]

_IN_MESSAGES = 60
_WORD = re.compile(r"[^\W_]+(?:[_.]\d+)*")
"""A word with its number: `block_5`, `layer.11`."""
_LONGEST_WORD, _STUMP = 12, 7
_ROUNDS = 2


def short_name(network: Network, name: str | Handle, width: int = 40) -> str:
    """A layer's or output's name in `width` columns, unlike any other in the network."""
    if isinstance(name, Handle):
        return str(Handle(short_name(network, name.layer, width), name.index))
    if _fits(name, width):
        return name
    tables = _tables(network.wiring)
    if width not in tables:
        names = [*(node.name for node in network), *network.outputs]
        at_risk = (each for each in names if not _fits(each, width) or "…" in each)
        tables[width] = abbreviations(frozenset(at_risk), width)
    return tables[width].get(name) or _cut(printable(name), [], width)


def with_short_names(network: Network, found: Diagnostic) -> Diagnostic:
    """Shorten the inputs' names in a message. A rule writes them whole: it sees only one layer."""
    long = [name for name in network.producers(found.layer) if cell_len(name) > _IN_MESSAGES]
    if not long:
        return found
    head, text = found.message[: (cut := len(printable(found.layer)))], found.message[cut:]
    for name in sorted(long, key=len, reverse=True):  # One may hold another.
        text = text.replace(printable(name), short_name(network, name, _IN_MESSAGES))
    return replace(found, message=head + text)


@lru_cache(maxsize=16)
def _tables(wiring: object) -> dict[int, dict[str, str]]:
    """A place for the abbreviations at each width, while a network's names stay as they are."""
    return {}


@lru_cache(maxsize=16)
def abbreviations(names: frozenset[str], width: int) -> dict[str, str]:
    """Each name's end. Names that then look alike also keep a word in which they differ."""
    whole = {name: printable(name) for name in sorted(names)}
    kept: dict[str, list[TextSpan]] = defaultdict(list)
    # At first in less room, so that no two differ only in the stump of a word.
    for room in (width - _STUMP, width):
        short = {name: _cut(text, kept[name], room) for name, text in whole.items()}
        for _ in range(_ROUNDS):
            for group in _look_alikes(short):
                for name, fork in zip(group, _forks([whole[n] for n in group]), strict=True):
                    kept[name].append(_word_at(whole[name], fork))
                    short[name] = _cut(whole[name], kept[name], room)
    taken, numbers = set(short.values()), Counter[str]()
    for name in (name for group in _look_alikes(short) for name in group):
        stem = _cut(whole[name], kept[name], width - len(f" #{2 * len(names)}"))
        while short[name] in taken and not _fits(name, width):  # No words tell these apart.
            numbers[stem] += 1
            short[name] = f"{stem} #{numbers[stem]}"
    return short


def _fits(name: str, width: int) -> bool:
    return name.isprintable() and cell_len(name) <= width


def _look_alikes(short: dict[str, str]) -> list[list[str]]:
    groups = defaultdict(list)
    for name, text in short.items():
        groups[text].append(name)
    return [group for group in groups.values() if len(group) > 1]


def _forks(texts: list[str]) -> list[int]:
    """Where each text differs from the rest: as near its end as can be, since that is shown."""
    ends = [_own_part(text)[::-1] for text in texts]
    if len(set(ends)) == 1:
        return [_shared_length(texts)] * len(texts)
    shared = _shared_length(ends)
    return [max(len(end) - shared - 1, 0) for end in ends]


def _shared_length(texts: list[str]) -> int:
    return len(commonprefix(texts))  # noqa: RUF071 - these are not paths


def _own_part(text: str) -> str:
    """TFLite joins the names of fused operators with semicolons, the layer's own first."""
    return text.partition(";")[0] or text


def _word_at(text: str, position: int) -> TextSpan:
    """The word that holds a position, or the next one if a separator stands there."""
    first = max(position - _LONGEST_WORD + 3, 0)
    words = _WORD.finditer(text, first, position + 2 * _LONGEST_WORD)
    start, end = next((word.span() for word in words if word.end() > position), (position, 0))
    start = min(start, position)
    return start, min(max(end, position + 1), start + _LONGEST_WORD, len(text))


def _cut(text: str, words: list[TextSpan], width: int) -> str:
    """These words, and as much of the name's end as fits."""
    measure, widest = (len, 1) if text.isascii() else (cell_len, 2)
    if measure(text) <= width:
        return text
    start = end = len(_own_part(text))
    while measure(short := _joined(text, [*words, (start, end)])) > width and words:
        words = words[1:]
    while start and (room := (width - measure(short) - 1) // widest) > 0:
        start = max(start - room, 0)
        short = _joined(text, [*words, (start, end)])
    return short


def _joined(text: str, spans: Iterable[TextSpan]) -> str:
    """The spans of a text, with an ellipsis for each gap."""
    result, reached = "", 0
    for start, end in sorted(spans):
        if end > max(start, reached):
            result += f"…{text[start:end]}" if start > reached + 1 else text[reached:end]
            reached = end
    return result if reached == len(text) else f"{result}…"
