"""What any card of an outline says. A closed group reads like a layer."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import accumulate

from armviz.analysis.conditions.evaluating import NamedSizes, shapes_at
from armviz.core.execution.paths import LayerPath, network_in
from armviz.core.ir.network import Network
from armviz.core.ir.scopes import next_step
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import Family
from armviz.core.tensors.shapes import Dims, has_formulas
from armviz.core.text import counted, printable
from armviz.view import wording
from armviz.view.graph.card_graph import Output
from armviz.view.graph.cards import (
    BAND,
    CHARACTERS,
    Card,
    CardRow,
    CardWriter,
    card_height,
    clip,
    label_reach,
    labelled,
    shapes_of,
)
from armviz.view.graph.groups.group import Group, Kind, Member, name_of
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.groups.tallies import Tallies

_TITLE_WIDTH = 25
_USUAL_REACH = 116
"""That of a label of four sizes, for which a box leaves room."""


class GroupCardWriter:
    def __init__(self, outline: Outline, tallies: Tallies) -> None:
        self._tallies, self._network = tallies, tallies.network
        self._writer_in = cache(
            lambda within: CardWriter(
                network_in(self._network, within), outline.cards[within].inlined
            )
        )

    def card(self, within: LayerPath, member: Member) -> Card:
        writer = self._writer_in(within)
        if isinstance(member, Output):
            card = writer.output_card(member.name)
        elif isinstance(member, str):
            card = writer.layer_card(member)
        else:
            card = self._operator_card(member) if member.main else self._group_card(member)
            card = labelled(card, self._shapes_out(self._network, within, member))
            card["group"] = member.key
        if within:
            card["within"] = within
        return card

    def is_volatile(self, within: LayerPath, member: Member) -> bool:
        """An edit elsewhere may change what enters a group, or what a layer calls its axes."""
        return (isinstance(member, Group) and not member.main) or (
            name_of(member) in self._writer_in(within).naming_axes
        )

    @staticmethod
    def tab(card: Card, group: Member) -> Card:
        """What is left of a group's card when it is open."""
        tab = card.copy()
        tab.update({"open": True, "height": BAND, "label": "", "lines": [], "rows": []})
        tab.pop("shape", None)
        if card["layer"]:
            room = _TITLE_WIDTH - len(card["title"]) - 3
            tab["title"] += f" · {_title(printable(name_of(group)), room)}" * (room > 7)
            tab["band"] = ""
        return tab

    def reach(self, within: LayerPath, member: Member, *, is_boxed: bool) -> int:
        """Room for the label's formulas, which come back whenever a size is released."""
        shapes = self._shapes_out(self._network.unsized(), within, member)
        return max(label_reach(shapes), _USUAL_REACH * is_boxed)

    def at_sizes(self, card: Card, within: LayerPath, member: Member, sizes: NamedSizes) -> Card:
        """A card with its formulas evaluated."""
        unsized = self._network.unsized()
        held = network_in(unsized, within)
        if not any(map(has_formulas, self._shapes_out(unsized, within, member))):
            return card
        if not isinstance(member, Group):
            site = held.sites[name_of(member)]
            return labelled(card, shapes_at(shapes_of(site), site.domain, sizes))

        def shape(tensor: Handle) -> Dims:
            return shapes_at([held.info(tensor).sizes], held.sites[tensor.layer].domain, sizes)[0]

        inputs, outputs = (tuple(map(shape, side)) for side in self._tallies.boundary(member))
        card = labelled(card, () if member.is_network else outputs)
        if not member.main:  # The MACs come with the drop.
            card["rows"] = [_restated(row, inputs) for row in card["rows"]]
        return card

    def _shapes_out(self, network: Network, within: LayerPath, member: Member) -> tuple[Dims, ...]:
        held = network_in(network, within)
        if isinstance(member, str):
            return shapes_of(held.sites[member])
        if isinstance(member, Output) or member.is_network:
            return ()
        return tuple(held.info(x).sizes for x in self._tallies.boundary(member).outputs)

    def _operator_card(self, group: Group) -> Card:
        assert group.main is not None
        network = network_in(self._network, group.within)
        card = self._writer_in(group.within).layer_card(group.main)
        if group.kind is Kind.Operator:
            is_split = all(next_step(network, network[name]) for name in group.layers[:-1])
            card["band"] = f"{len(group.layers)} steps" if is_split else "QDQ"
        card["title"] = clip(card["title"], _TITLE_WIDTH - 4 - len(card.get("band", "")))
        return card

    def _group_card(self, group: Group) -> Card:
        network, tally = network_in(self._network, group.within), self._tallies.of(group)
        inputs, outputs = self._tallies.boundary(group)
        rows = [_shape_row("in", tuple(network.info(x).sizes for x in inputs))] * bool(inputs)
        if group.is_network:  # No edge leaves it to bear a label.
            rows.append(_shape_row("out", tuple(network.info(x).sizes for x in outputs)))
        if tally.parameters:
            rows.append(
                CardRow(layer="", slot="parameters", text=wording.quantity(tally.parameters))
            )
        if group.kind is not Kind.Ports and (macs := tally.macs):
            text = "≥ " * (not tally.is_complete) + wording.brief_count(macs)
            rows.append(CardRow(layer="", slot="MACs", text=clip(text, CHARACTERS - 5)))
        types = tally.commonest()
        contents = _line(f"{count} {_abbreviated(title)}" for title, _, count in types)
        lines = [self._remark(group) or contents] * (group.kind is not Kind.Ports)
        return Card(
            layer="",
            family=(types[0][1] if types else Family.Boundary).value,
            title=_title(printable(group.name)),
            band="",
            name=_description(self._tallies, group),
            lines=lines,
            rows=rows,
            label="",
            height=card_height(len(lines) + len(rows)),
            repeats=group.kind is Kind.Repeat,
        )

    def _remark(self, group: Group) -> str:
        if group.kind is not Kind.Repeat:
            return ""
        odd, usual = self._tallies.variation(group)
        if not odd or usual is None:
            return ""
        first = _title(printable(name_of(odd[0])), CHARACTERS - 9)
        return f"{len(odd)} of them differ" if odd[1:] else f"{first} differs"


def _description(tallies: Tallies, group: Group) -> str:
    """`BertLayer · 45 layers`."""
    if group.kind is Kind.Ports:
        return counted(
            len(group.cards), "output" if isinstance(group.cards[0], Output) else "input"
        )
    parts = [
        group.kind if group.is_network else tallies.class_of(group),
        counted(tallies.of(group).layers, "layer"),
        "sizes vary" * (group.kind is Kind.Repeat and tallies.variation(group).usual is None),
    ]
    return _line(filter(None, parts))


def _line(phrases: Iterable[str]) -> str:
    """As many whole phrases as fit."""
    runs = [*accumulate(phrases, "{} · {}".format)] or [""]
    return clip(next((run for run in runs[::-1] if len(run) <= CHARACTERS), runs[0]), CHARACTERS)


def _abbreviated(title: str) -> str:
    return re.sub(r"(?<=Conv)olution|(?<=Norm)alization|(?<=Depthwise)Conv.*", "", printable(title))


def _title(name: str, width: int = _TITLE_WIDTH) -> str:
    """A name's end tells it from its siblings."""
    return name if len(name) <= width else f"{name[:6]}…{name[7 - width :]}"


def _shape_row(slot: str, shapes: tuple[Dims, ...]) -> CardRow:
    more = f" +{len(shapes) - 1}" * (len(shapes) > 1)
    room = CHARACTERS - 1 - len(slot) - len(more)
    first = wording.brief_shape(shapes[0], room) if shapes else ""
    return CardRow(layer="", slot=slot, text=clip(first, room) + more)


def _restated(row: CardRow, inputs: tuple[Dims, ...]) -> CardRow:
    if row["slot"] == "in":
        return _shape_row("in", inputs)
    return CardRow(layer="", slot="MACs", text="…") if row["slot"] == "MACs" else row
