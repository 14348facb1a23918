"""A graph as a table, for `repr` and for notebooks."""

import html
from itertools import islice

from armviz.core.diagnostics import Report
from armviz.core.network import Network
from armviz.core.tables import html_table, text_lines
from armviz.core.text import counted, shorten

_HEADER = ("Layer", "Descriptor", "Inputs", "Outputs", "")
_WIDTHS = (32, 72, 40, 48, 1)
_MOST_ROWS = 40


def as_text(network: Network) -> str:
    lines = [f"  {line}" for line in text_lines(_rows(network))]
    faults = [f"  ✖ {found}" for found in network.diagnostics()[:_MOST_ROWS] if found.is_error]
    return "\n".join([_caption(network), *lines, *faults])


def as_html(network: Network) -> str:
    report = Report(tuple(network.diagnostics()[:_MOST_ROWS]))
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><b>{html.escape(_caption(network))}</b>'
        f"{html_table(_HEADER, _rows(network))}"
        f"{report._repr_html_() if report.diagnostics else ''}</div>"
    )


def _caption(network: Network) -> str:
    state = Report(tuple(network.diagnostics())).headline.lower()
    counts = f"{counted(len(network), 'layer')}, {counted(len(network.outputs), 'output')}"
    return f"Graph ({network.options.dialect}): {counts}, {state}"


def _rows(network: Network) -> list[tuple[str, ...]]:
    rows = []
    for node in islice(network, _MOST_ROWS):
        site = network.sites[node.name]
        cells = (
            node.name,
            repr(node.layer) if site.inputs else node.layer.kind,
            ", ".join(str(source or "–") for source in node.inputs.values()),
            ", ".join(map(str, site.outputs)),
            "✖" if site.errors else "",
        )
        rows.append(tuple(map(shorten, cells, _WIDTHS)))
    if len(network) > _MOST_ROWS:
        rows.append((f"… {len(network) - _MOST_ROWS:,} more", "", "", "", ""))
    return rows
