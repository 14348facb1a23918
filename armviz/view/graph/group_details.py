"""A selected group in words, as the inspector shows it."""

from typing import Any

from armviz.core.dims.dim import Whole
from armviz.core.execution.paths import network_in
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.traits import Family
from armviz.core.tensors.shapes import format_shape
from armviz.core.text import listing, printable, shorten
from armviz.view.colours import FAMILY_COLOURS
from armviz.view.graph.groups.group import Group, Kind, Member, name_of
from armviz.view.graph.groups.tallies import Tallies
from armviz.view.wording import count_text

_MOST_SHAPES, _MOST_TYPES, _MOST_LINKS = 4, 8, 6
_LINK_WIDTH = 28
_ORIGINS = {
    Kind.Model: "The whole model.",
    Kind.Signature: "Another of the model's ways in.",
    Kind.Subgraph: "A graph that a layer calls.",
    Kind.Module: "The layers of one module, function or name scope.",
    Kind.Block: "Layers that belong together by their wiring.",
    Kind.Repeat: "Groups or layers that are built alike.",
    Kind.Ports: "Inputs or outputs, which are too many for a card each.",
}


def group_details(tallies: Tallies, group: Group) -> dict[str, Any]:
    network, tally = network_in(tallies.network, group.within), tallies.of(group)
    inputs, outputs = (
        [format_shape(network.info(tensor).sizes) for tensor in side]
        for side in tallies.boundary(group)
    )
    types = tally.commonest()
    contents = [f"{count} {printable(title)}" for title, _, count in types]
    figures = {
        "Layers": f"{tally.layers:,}" * (group.kind is not Kind.Ports),
        "Parameters": f"{tally.parameters:,}" if tally.parameters else "",
        "MACs": _macs(tally.macs, tally.is_complete),
        "Holds": listing(contents, most=_MOST_TYPES) if contents else "",
    }
    return {
        "group": group.key,
        "name": printable(group.name),
        "title": tallies.class_of(group) or group.kind.name,
        "colour": FAMILY_COLOURS[types[0][1] if types else Family.Boundary],
        "explanation": _ORIGINS[group.kind],
        "shapes": [*map(_listed, (inputs, outputs))],
        "figures": [(label, text) for label, text in figures.items() if text],
        "differences": _differences(tallies, group),
    }


def _listed(shapes: list[str]) -> str:
    more = len(shapes) - _MOST_SHAPES
    return ", ".join(shapes[:_MOST_SHAPES]) + f" and {more:,} more" * (more > 0)


def _macs(count: Whole, is_complete: bool) -> str:
    if count:
        return "at least " * (not is_complete) + count_text(count)
    return "" if is_complete else "not known"


def _differences(tallies: Tallies, group: Group) -> list[dict[str, Any]]:
    """For a repeat, its odd rounds. For one of those, itself."""
    repeat = group if group.kind is Kind.Repeat else group.parent
    if repeat is None or repeat.kind is not Kind.Repeat:
        return []
    odd, usual = tallies.variation(repeat)
    network = network_in(tallies.network, group.within)

    def difference(each: Member) -> dict[str, Any]:
        layers = tallies.odd_layers(group.within, each, usual) if usual else []
        where = (
            " in" if layers else " in how many layers it has" if usual else " in its types of layer"
        )
        return {
            "text": f"{printable(name_of(each))} differs from the rest{where}",
            "layers": [(name, short_name(network, name, 31)) for name in layers[:_MOST_LINKS]],
            "more": max(len(layers) - _MOST_LINKS, 0),
        }

    return [difference(each) for each in odd if group in (repeat, each)][:_MOST_LINKS]


def group_link(model: Network, group: Group) -> dict[str, str]:
    network = network_in(model, group.within)
    text = short_name(network, group.main, _LINK_WIDTH) if group.main else group.name
    return {"key": group.key, "text": shorten(text, _LINK_WIDTH)}
