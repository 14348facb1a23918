"""A graph as a table, for `repr` and for notebooks."""

import html
from itertools import islice

from armviz.analysis.coverage import faults_of, report_on
from armviz.core.inference.diagnostics import Report
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import signature_networks
from armviz.core.layer.node import Node
from armviz.core.tables import html_block, html_table, text_lines
from armviz.core.text import counted, listing, printable, shorten

_HEADER = ("Layer", "Descriptor", "Inputs", "Outputs", "")
_MOST_ROWS = 40
_NAME_WIDTH, _INPUTS_WIDTH = 31, 40


def as_text(network: Network) -> str:
    report = report_on(network, faults_of(network))
    faults = [f"{'✖' if x.is_error else '▲'} {x}" for x in report.diagnostics[:_MOST_ROWS]]
    notes = [*report.unlisted(_MOST_ROWS), *report.condition_lines]
    lines = [*text_lines(_rows(network)), *faults, *notes]
    return "\n  ".join([_caption(network, report), *lines])


def as_html(network: Network) -> str:
    report = report_on(network, faults_of(network))
    caption = html.escape(_caption(network, report))
    table = f"<b>{caption}</b>{html_table(_HEADER, _rows(network))}"
    has_notes = report.diagnostics or report.conditions
    return html_block(table + report.as_html(_MOST_ROWS) if has_notes else table)


def _caption(network: Network, report: Report) -> str:
    state = report.headline.lower()
    counts = f"{counted(len(network), 'layer')}, {counted(len(network.outputs), 'output')}"
    kind = str(network.options.dialect)
    if network.signature and network.other_signatures:
        names = listing(signature_networks(network), most=8)
        kind += printable(f", signature {network.signature.name} of {names}")
    return f"Graph ({kind}): {counts}, {state}"


def _rows(network: Network) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = []
    for node in islice(network, _MOST_ROWS):
        site = network.sites[node.name]
        has_formulas = any(info.has_formulas for info in site.outputs)
        cells = (
            short_name(network, node.name, _NAME_WIDTH),
            shorten(repr(node.layer) if site.inputs else node.layer.kind, 72),
            _inputs(network, node),
            shorten(", ".join(map(str, site.outputs)), 72 if has_formulas else 48),
            "✖" if site.errors else "",
        )
        rows.append(cells)
    if len(network) > _MOST_ROWS:
        rows.append((f"… {len(network) - _MOST_ROWS:,} more", "", "", "", ""))
    return rows


def _inputs(network: Network, node: Node) -> str:
    """The producers as their own rows name them, for as long as there is room."""
    names: list[str] = []
    for source in node.inputs.values():
        if len(", ".join(names)) > _INPUTS_WIDTH:
            return f"{', '.join(names)} +{len(node.inputs) - len(names)}"
        names.append(short_name(network, source, _NAME_WIDTH) if source else "–")
    return ", ".join(names)
