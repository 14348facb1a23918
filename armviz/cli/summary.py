"""`armviz summary`."""

import json
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from armviz.analysis.conditions.looking import guessed_sizes, settings_text
from armviz.analysis.costs import Costs, LayerCost, costs_of, uncounted
from armviz.cli.opening import open_model
from armviz.cli.reporting import Exit, say
from armviz.core.dims.dim import Dim
from armviz.core.execution.paths import network_in
from armviz.core.inference.diagnostics import omissions
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import outputs_of
from armviz.core.tables import text_lines
from armviz.core.tensors.shapes import as_literal
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import byte_size, listing, shorten
from armviz.graph import Graph
from armviz.view.graph.groups.table import OutlineRow, layer_row, outline_rows
from armviz.view.provenance_rows import headline_rows
from armviz.view.wording import brief_shape, count_text, memory_text

_HEADER = ("Layer", "Type", "Output", "Parameters", "MACs", "Memory")
_FIGURES = range(3, 6)
_SHAPE_WIDTH, _FORMULA_WIDTH = 48, 44
_MOST_PEAKS = 4
_INDENT = " " * 13


def execute(arguments: Namespace) -> Exit:
    graph = open_model(arguments)
    network = graph.snapshot()
    costs = costs_of(network)
    outline = None if arguments.depth is None else [*outline_rows(network, arguments.depth)]
    if arguments.json:
        entries = {"outline": [_outline_entry(network, row) for row in outline]} if outline else {}
        print(json.dumps(_as_json(graph, costs) | entries, indent=2))
    else:
        listed = outline or (
            layer_row(network, (name,), cost) for name, cost in costs.layers.items()
        )
        rows = [_HEADER, *(_row(network, row) for row in listed)]
        print(*text_lines(rows, right=_FIGURES), sep="\n", end="\n\n")
        _print_totals(graph, costs)
    return Exit.OK


def _as_json(graph: Graph, costs: Costs) -> dict[str, object]:
    network = graph.snapshot()
    layers = [
        {
            "name": name,
            "type": network[name].layer.kind,
            "outputs": [*map(_tensor_entry, outputs_of(network, name))],
            **_cost_entry(cost),
        }
        for name, cost in costs.layers.items()
    ]
    return {
        "metadata": graph.metadata,
        "signature": graph.signature,
        "signatures": graph.signatures,
        "sizes": graph.sizes,
        "state": {name: _tensor_entry(info) for name, info in graph.state.items()},
        "totals": _totals_entry(costs),
        "layers": layers,
    }


def _tensor_entry(info: TensorInfo) -> dict[str, object]:
    named = {} if info.dims == info.shape else {"dims": as_literal(info.dims)}
    return {"shape": info.shape, **named, "dtype": info.dtype}


def _cost_entry(cost: LayerCost) -> dict[str, object]:
    figures = {name: getattr(cost, name) for name in LayerCost.__slots__}
    numbers = {name: None if isinstance(n, Dim) else n for name, n in figures.items()}
    return numbers | _formulas(figures)


def _totals_entry(costs: Costs) -> dict[str, object]:
    """Each figure is a number: where the total is a formula, that of the layers which have one."""

    def numbers(figure: str) -> list[int]:
        return [n for cost in costs.layers.values() if isinstance(n := getattr(cost, figure), int)]

    peak = costs.peak_bytes
    formulas = _formulas({n: getattr(costs, n) for n in ("macs", "activation_bytes", "peak_bytes")})
    return {
        "parameters": costs.parameters,
        "constant_bytes": costs.constant_bytes,
        "macs": sum(numbers("macs")),
        "activation_bytes": sum(numbers("activation_bytes")),
        "peak_bytes": max([0, *numbers("activation_bytes")]) if isinstance(peak, Dim) else peak,
        "complete": costs.complete and not formulas,
        **formulas,
    }


def _formulas(figures: Mapping[str, Any]) -> dict[str, object]:
    formulas = {name: str(figure) for name, figure in figures.items() if isinstance(figure, Dim)}
    return {"formulas": formulas} if formulas else {}


def _row(network: Network, row: OutlineRow) -> tuple[str, ...]:
    held = network_in(network, row.within)
    facts = [f for x in row.outputs[:1] for f in held.site(x.layer).facts[x.index :][:1]]
    output = "".join(
        f"{brief_shape(f.info.sizes, _SHAPE_WIDTH)} {f.info.dtype if f.typed else '?'}"
        for f in facts
    )
    return (
        "  " * row.level + (short_name(held, row.name) if row.layer else shorten(row.name, 40)),
        shorten(row.kind, 24),
        output + f" +{len(row.outputs) - 1}" * (len(row.outputs) > 1),
        count_text(row.cost.parameters),
        shorten(count_text(row.cost.macs), _FORMULA_WIDTH),
        shorten(memory_text(row.cost.activation_bytes), _FORMULA_WIDTH),
    )


def _outline_entry(network: Network, row: OutlineRow) -> dict[str, object]:
    held = network_in(network, row.within)
    outputs = (outputs_of(held, x.layer)[x.index :] for x in row.outputs)
    return {
        "name": row.name,
        "level": row.level,
        "path": row.layer,
        "type": row.kind,
        "outputs": [_tensor_entry(infos[0]) for infos in outputs if infos],
        **_cost_entry(row.cost),
    }


def _print_totals(graph: Graph, costs: Costs) -> None:
    network, bound = graph.snapshot(), "" if costs.complete else "at least "
    for row in headline_rows(graph.metadata):
        say(f"{row.label:13}{row.text}")
    if graph.signature is not None:
        others = [name for name in graph.signatures if name != graph.signature]
        hint = f" (also {listing(others)}: use --signature)" if others else ""
        say(f"Signature    {graph.signature}{hint}")
    if sizes := {name: size for name, size in graph.sizes.items() if size is not None}:
        say(f"Sizes        {settings_text(sizes)}")
    for name, info in graph.inputs.items():
        say(f"Input        {name}: {info}")
    for name, handle in graph.outputs.items():
        say(f"Output       {name}: {network.info(handle)}")
    for name, info in graph.state.items():
        say(f"State        {name}: {info}")
    say(f"Parameters   {costs.parameters:,} ({byte_size(costs.constant_bytes)} of constants)")
    say(f"MACs         {bound}{count_text(costs.macs) or 0}")
    _print_activations(costs, bound)
    if isinstance(costs.activation_bytes, Dim) and (guessed := guessed_sizes(network)):
        _print_example(costs, guessed)
    for line in omissions(uncounted(network, costs, "macs"), "counted"):
        say(line)
    if any(info.sizes is None or None in info.sizes for info in graph.inputs.values()):
        say("Some input sizes are unknown. Set them with --input-shape.")
    if (report := graph.validate()).diagnostics:
        say(f"{report.headline}: see armviz check.")


def _print_activations(costs: Costs, bound: str) -> None:
    """Which step is the fullest may depend on the sizes, so each that can be is listed."""
    peaks, total = [*map(memory_text, costs.peaks)], memory_text(costs.activation_bytes)
    if not isinstance(costs.activation_bytes, Dim):
        say(f"Activations  {bound}{peaks[0]} at the peak, {total} in all")
        return
    say(f"Activations  {bound}{total} in all")
    if len(peaks) == 1:
        say(f"{_INDENT}{bound}{peaks[0]} at the peak")
        return
    say(f"{_INDENT}at the peak, {bound}the largest of")
    if len(peaks) > _MOST_PEAKS:
        peaks[_MOST_PEAKS - 1 :] = [f"and {len(peaks) - _MOST_PEAKS + 1} more, given by --json"]
    for peak in peaks:
        say(f"{_INDENT}  {peak}")


def _print_example(costs: Costs, sizes: Mapping[str, int]) -> None:
    macs, peak = (
        n if isinstance(n, int) else n.evaluate(sizes) for n in (costs.macs, costs.peak_bytes)
    )
    if macs is not None and peak is not None:
        bound = "" if costs.complete else "at least "
        figures = f"{bound}{macs:,} MACs and {byte_size(peak)} at the peak"
        say(f"For example  {figures}, with {settings_text(sizes)}. --size sets others.")
