"""What a layer's card says."""

from functools import lru_cache
from typing import NotRequired, TypedDict

from armviz.analysis.explain.axes import axis_labels
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle
from armviz.core.tensors.shapes import Dims, format_shape, has_formulas
from armviz.core.text import printable, shorten
from armviz.view import wording

WIDTH = 196
BAND, LINE, PADDING = 22, 15, 4
PILL = 26
CHARACTERS = 31
_FORMULA_CHARACTERS = 34
_CHARACTER_WIDTH = 6
_MOST_LINES, _MOST_ROWS = 2, 6


class CardRow(TypedDict):
    """An input that is inlined into its consumer's card."""

    layer: str
    slot: str
    text: str


class Card(TypedDict):
    layer: str
    """The layer that a click selects. Empty for a group that is no layer."""
    within: NotRequired[tuple[str, ...]]
    """The path to that layer's subgraph or signature."""
    family: str
    title: str
    height: int
    label: str
    """The output's shape, drawn beside the edge that leaves the card."""
    shape: NotRequired[str]
    """The whole of a label that had to be cut."""
    pill: NotRequired[str]
    """"input" or "output", which are drawn as one rounded line."""
    output: NotRequired[str]
    """The whole name of the output that a pill stands for."""
    band: NotRequired[str]
    name: NotRequired[str]
    lines: NotRequired[list[str]]
    rows: NotRequired[list[CardRow]]
    group: NotRequired[str]
    """The key of the group that it opens."""
    open: NotRequired[bool]
    repeats: NotRequired[bool]


class CardWriter:
    """Writes cards. Models repeat a few descriptors many times, so it remembers their wording."""

    def __init__(self, network: Network, inlined: dict[str, str]) -> None:
        self._network, self._sites, self._inlined = network, network.sites, inlined
        self.naming_axes: set[str] = set()
        """The cards that name axes, as in `H 2+2`. An edit to another layer may rename those."""
        self._worded: dict[tuple[Layer, frozenset[str]], tuple[str, str, list[str]]] = {}

    def layer_card(self, name: str) -> Card:
        site = self._sites[name]
        return labelled(self._unlabelled(name, site), shapes_of(site))

    def _unlabelled(self, name: str, site: Site) -> Card:
        family = site.layer.family.value
        if not (site.operands or site.feeds or site.layer.runs_subgraphs):
            title = short_name(self._network, name, CHARACTERS - 4)
            return Card(layer=name, family=family, title=title, height=PILL, label="", pill="input")
        title, band, lines = self._words(site)
        operands = site.inputs_and_feeds
        rows = [_row(x, x.source) for x in operands if x.source and x.source.layer in self._inlined]
        if len(rows) > _MOST_ROWS:
            rest = rows[_MOST_ROWS - 1 :]
            rows[_MOST_ROWS - 1 :] = [CardRow(layer=name, slot=f"and {len(rest)} more", text="")]
        return Card(
            layer=name,
            family=family,
            title=title,
            band=band,
            name=short_name(self._network, name, CHARACTERS),
            lines=lines,
            rows=rows,
            label="",
            height=card_height(len(lines) + len(rows)),
        )

    def output_card(self, name: str) -> Card:
        source = self._network.outputs[name]
        title = short_name(self._network, name, CHARACTERS - 4)
        return Card(
            layer=source.layer,
            family="Boundary",
            title=title,
            height=PILL,
            label="",
            pill="output",
            output=name,
        )

    def _words(self, site: Site) -> tuple[str, str, list[str]]:
        layer, fed = site.layer, frozenset(site.feeds)
        if (layer, fed) in self._worded:
            return self._worded[layer, fed]
        by_axis = any(field.pairs and field.param.per_axis for field in layer.fields().values())
        labels = axis_labels(self._network, Handle(site.node.name)) if by_axis else []
        band = wording.band(layer)
        title = clip(printable(layer.title), 24 - (len(band) and len(band) + 1))
        phrases = wording.summary(layer, labels, fed) + ["lasts between calls"] * layer.is_state
        words = title, band, _wrap(phrases)
        if by_axis:
            self.naming_axes.add(site.node.name)
        else:
            self._worded[layer, fed] = words
        return words


def card_height(lines: int) -> int:
    """With so many lines under its name."""
    return BAND + 2 * PADDING + LINE * (1 + lines)


def _wrap(phrases: list[str]) -> list[str]:
    lines: list[str] = []
    for phrase in phrases:
        if lines and (len(lines) == _MOST_LINES or len(lines[-1] + phrase) + 3 <= CHARACTERS):
            lines[-1] += f" · {phrase}"
        else:
            lines.append(phrase)
    return [clip(shorten(line, 200), CHARACTERS) for line in lines]


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def shapes_of(site: Site) -> tuple[Dims, ...]:
    return tuple([fact.info.sizes for fact in site.facts])


def labelled(card: Card, shapes: tuple[Dims, ...]) -> Card:
    """A copy of a card, with these shapes for its outputs."""
    card = card.copy()
    card["label"], whole = _label(shapes)
    if "…" in card["label"]:
        card["shape"] = whole
    else:
        card.pop("shape", None)
    return card


def label_reach(shapes: tuple[Dims, ...]) -> int:
    """How far right of its card's centre a label with formulas ends. Numbers need no extra room."""
    return 8 + _CHARACTER_WIDTH * len(_label(shapes)[0]) if any(map(has_formulas, shapes)) else 0


@lru_cache(maxsize=1024)
def _label(shapes: tuple[Dims, ...]) -> tuple[str, str]:
    """In brief, and in full."""
    distinct = list(dict.fromkeys(shapes))
    count = f"{len(shapes)} of " if len(shapes) > len(distinct) == 1 else ""
    width = _FORMULA_CHARACTERS if any(map(has_formulas, distinct)) else 20 if shapes[1:] else 24
    brief = ", ".join(wording.brief_shape(each, width - len(count)) for each in distinct[:8])
    return clip(count + brief, width), count + ", ".join(map(format_shape, distinct[:8]))


def _row(operand: Operand, source: Handle) -> CardRow:
    info, value = operand.fact.info, operand.fact.value
    room = CHARACTERS - 1 - min(len(operand.slot), 18)
    text = wording.brief_shape(info.sizes, room)
    if value is not None and value.size <= 6 and value.ndim <= 1 and not info.is_quantized:
        listed = wording.value_text(value.tolist())
        is_telling = value.dtype.kind != "f" or value.size == 1
        text = f"= {listed}" if is_telling and len(listed) + 2 <= room else text
    return CardRow(layer=source.layer, slot=shorten(operand.slot, 18), text=clip(text, room))
