"""The selected layer in words: its heading, its shape arithmetic and its connections."""

from typing import Any

from armviz.analysis.compare.results import Comparison, Deviation, decibels
from armviz.core.inference.declarations import declarations_in_force
from armviz.core.inference.site import Site
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import shorten
from armviz.view.details import layer_details
from armviz.view.graph.group_details import group_details
from armviz.view.wording import number
from armviz.widgets.form.parsing import as_text
from armviz.widgets.session import Pane, action

_MOST_LISTED = 40
_MOST_SOURCES = 150
_NOTE_WIDTH = 160


class InspectorPane(Pane):
    def refresh(self) -> None:
        session = self.session
        network, name = session.here, session.selected
        if name is None:
            session.surface.show(inspector=None)
            return
        if session.group:
            session.tab = "values" if session.tab == "connections" else session.tab
            details = group_details(session.scene.tallies, session.group)
            is_open = session.scene.is_open(session.group)
            session.surface.show(inspector=details | {"tab": session.tab, "isOpen": is_open})
            return
        site = network.site(name)
        inspector = {
            **layer_details(session.network, session.path),
            "layer": name,
            "errors": None if session.within else _errors(network, session.comparison, name),
            "tab": session.tab,
            "connections": _connections(network, site) if session.tab == "connections" else None,
        }
        session.surface.show(inspector=inspector)

    @action
    def open_tab(self, tab: str) -> None:
        self.session.tab = tab


def _errors(network: Network, found: Comparison | str | None, name: str) -> dict[str, Any] | None:
    """A layer's part in the comparison, or that of the layer that it belongs to."""
    rows = found.rows if isinstance(found, Comparison) else []
    mine = [row for row in rows if name == row.layer or name in row.includes]
    if (row := max(mine, key=lambda row: row.diverges, default=None)) is None:
        return None
    figures = {"Own error": row.own, "Accumulated": row.accumulated}
    return {
        "owner": None if row.layer == name else _source(network, Handle(row.layer)),
        "figures": [(label, _deviation(each)) for label, each in figures.items() if each],
        "diverges": row.diverges,
        "note": shorten(row.note, _NOTE_WIDTH) if row.diverges or not row.own else "",
    }


def _deviation(error: Deviation) -> str:
    if not error.max_error:
        return "none"
    steps = f" ({number(error.steps)} steps)" if error.steps else ""
    return f"{number(error.max_error)}{steps}, SNR {decibels(error.snr)}"


def _connections(network: Network, site: Site) -> dict[str, Any]:
    node = site.node
    slots = [*site.operands, *site.feeds]
    if (declared := site.layer.slots) and declared[-1].many:
        slots.append(f"{declared[-1].name}{len(site.operands) - len(declared) + 1}")
    return {
        "inputs": [_input(network, slot, node.inputs.get(slot)) for slot in slots[:_MOST_LISTED]],
        "sources": _sources(network, node.name),
        "outputs": [_output(network, site, n) for n in range(min(len(site.facts), _MOST_LISTED))],
        "types": list(DataType),
    }


def _source(network: Network, handle: Handle) -> dict[str, Any]:
    return {"layer": handle.layer, "index": handle.index, "text": short_name(network, handle)}


def _input(network: Network, slot: str, source: Handle | None) -> dict[str, Any]:
    info = str(network.info(source)) if source else ""
    return {"slot": slot, "source": source and _source(network, source), "info": info}


def _sources(network: Network, name: str) -> list[dict[str, Any]]:
    """The tensors nearest to a layer in the graph's order. Dragging reaches all the others."""
    names = [node.name for node in network]
    start = max(names.index(name) - _MOST_SOURCES // 2, 0)
    return [
        _source(network, Handle(other, index))
        for other in names[start : start + _MOST_SOURCES]
        if other != name
        for index in range(min(len(network.sites[other].facts), 8))
    ]


def _output(network: Network, site: Site, index: int) -> dict[str, Any]:
    handle = Handle(site.node.name, index)
    declared = declarations_in_force(site)[index]
    consumers = [c for c in network.consumers(handle.layer) if handle in network[c].sources()]
    return {
        "info": str(site.outputs[index]),
        "consumers": [_source(network, Handle(name)) for name in consumers[:_MOST_LISTED]],
        "isOutput": handle in network.outputs.values(),
        "declarable": bool(site.inputs),
        "declared": declared and _declaration(declared),
        "fromFile": site.node.claim is not None,
    }


def _declaration(info: TensorInfo) -> dict[str, str | bool]:
    return {
        "shape": "" if info.shape is None else format_shape(info.sizes),
        "dtype": info.dtype,
        "quantized": info.is_quantized,
        "scale": as_text(info.scale),
        "offset": as_text(info.offset),
    }
