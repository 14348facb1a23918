"""What the page says in place of the form and the tabs. None of it is a tensor's values."""

from collections.abc import Iterator, Mapping
from typing import Any

from armviz.core.execution.subgraph import Subgraph
from armviz.core.inference.diagnostics import Report
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import sizes_of
from armviz.core.layer.node import Handle
from armviz.core.text import printable
from armviz.view import wording
from armviz.view.graph.cards import Card, CardRow
from armviz.view.provenance import Provenance
from armviz.view.provenance_rows import Row, headline_rows, layer_rows

_MOST_ROWS = 40


def without_values(card: Card, network: Network) -> Card:
    """A row lists a small constant. Only sizes and axes stay, since the rest may be trained."""

    def stripped(row: CardRow) -> CardRow:
        if not row["text"].startswith("="):
            return row
        site = network.site(card["layer"])
        operand = next(
            x for x in site.inputs_and_feeds if x.source and x.source.layer == row["layer"]
        )
        shape = wording.brief_shape(operand.fact.info.sizes, len(row["text"]) + 8)
        return row if _is_structure(site, operand.slot) else {**row, "text": shape}

    return {**card, "rows": [*map(stripped, card["rows"])]} if "rows" in card else card


def _is_structure(site: Site, slot: str) -> bool:
    """Whether a slot feeds a field of whole numbers."""
    field = site.layer.fields().get(slot)
    return field is not None and field.base is int


def layer_sections(network: Network, name: str, found: Provenance | None) -> dict[str, list[Row]]:
    site = network.site(name)
    return {
        "Fields": [*_fields(network, site)],
        "Inputs": [
            Row(x.slot, f"{x.fact.info} from {short_name(network, x.source)}")
            for x in site.inputs_and_feeds[:_MOST_ROWS]
            if x.source
        ],
        "Outputs": [
            Row(f"output {n}" if site.outputs[1:] else "output", str(info))
            for n, info in enumerate(site.outputs[:_MOST_ROWS])
        ],
        "In the file": layer_rows(found, private=False) if found else [],
    }


def _fields(network: Network, site: Site) -> Iterator[Row]:
    layer = site.layer
    hidden = layer.idle_fields()
    for name in wording.in_reading_order(layer):
        value, feed = getattr(layer, name), site.feeds.get(name)
        if feed and feed.source and (feed.fact.value is None or not _is_structure(site, name)):
            yield Row(name, f"from {short_name(network, feed.source)}")
        elif not (name in hidden or value in (None, (), "") or isinstance(value, Subgraph)):
            yield Row(name, printable(wording.value_text(value, digits=7, most=_MOST_ROWS)))


def model_sections(
    model: Network, report: Report, metadata: Mapping[str, Any]
) -> dict[str, list[Row]]:
    def tensors(sources: Mapping[str, Handle]) -> list[Row]:
        first = [*sources.items()][:_MOST_ROWS]
        return [Row(short_name(model, name), str(model.info(source))) for name, source in first]

    sizes = [
        Row(printable(n), str(size)) for n, size in sizes_of(model).items() if size is not None
    ]
    return {
        "Inputs": tensors({name: Handle(name) for name in inputs_of(model)}),
        "Outputs": tensors(model.outputs),
        "Named sizes": sizes + [Row("needs", printable(str(x))) for x in report.conditions],
        "In the file": headline_rows(metadata),
    }
