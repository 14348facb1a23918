"""`armviz summary`."""

import json
from argparse import Namespace
from dataclasses import asdict

from armviz.analysis.costs import Costs, costs_of, uncounted
from armviz.cli.common import Exit, open_model, say
from armviz.core.inference.diagnostics import omissions
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.tables import text_lines
from armviz.core.tensors.shapes import format_shape, is_known
from armviz.core.text import byte_size, listing, shorten
from armviz.graph import Graph

_HEADER = ("Layer", "Type", "Output", "Parameters", "MACs", "Memory")
_FIGURES = range(3, 6)


def execute(arguments: Namespace) -> Exit:
    graph = open_model(arguments.model, arguments.input_shape, arguments.signature)
    network = graph.snapshot()
    costs = costs_of(network)
    if arguments.json:
        print(json.dumps(_as_json(graph, costs), indent=2))
    else:
        rows = [_HEADER, *(_row(network, name, costs) for name in costs.layers)]
        print(*text_lines(rows, right=_FIGURES), sep="\n", end="\n\n")
        _print_totals(graph, costs)
    return Exit.OK


def _as_json(graph: Graph, costs: Costs) -> dict[str, object]:
    network, totals = graph.snapshot(), asdict(costs)
    layers = [
        {
            "name": name,
            "type": network[name].layer.kind,
            "outputs": [{"shape": o.shape, "dtype": o.dtype} for o in network.sites[name].outputs],
            **cost,
        }
        for name, cost in totals.pop("layers").items()
    ]
    return {
        "signature": graph.signature,
        "signatures": graph.signatures,
        "state": {name: {"shape": o.shape, "dtype": o.dtype} for name, o in graph.state.items()},
        "totals": totals,
        "layers": layers,
    }


def _row(network: Network, name: str, costs: Costs) -> tuple[str, ...]:
    site, cost = network.sites[name], costs.layers[name]
    outputs = [
        f"{format_shape(f.info.shape)} {f.info.dtype if f.typed else '?'}" for f in site.facts
    ]
    more = f" +{len(outputs) - 1}" if len(outputs) > 1 else ""
    return (
        short_name(network, name),
        shorten(site.layer.title, 24),
        "".join(outputs[:1]) + more,
        _count(cost.parameters),
        _count(cost.macs),
        "?" if cost.activation_bytes is None else byte_size(cost.activation_bytes),
    )


def _count(number: int | None) -> str:
    return "?" if number is None else f"{number:,}" if number else ""


def _print_totals(graph: Graph, costs: Costs) -> None:
    network, bound = graph.snapshot(), "" if costs.complete else "at least "
    if graph.signature is not None:
        others = [name for name in graph.signatures if name != graph.signature]
        hint = f" (also {listing(others)}: use --signature)" if others else ""
        say(f"Signature    {graph.signature}{hint}")
    for name, info in graph.inputs.items():
        say(f"Input        {name}: {info}")
    for name, handle in graph.outputs.items():
        say(f"Output       {name}: {network.info(handle)}")
    for name, info in graph.state.items():
        say(f"State        {name}: {info}")
    say(f"Parameters   {costs.parameters:,} ({byte_size(costs.constant_bytes)} of constants)")
    say(f"MACs         {bound}{costs.macs:,}")
    peak, total = byte_size(costs.peak_bytes), byte_size(costs.activation_bytes)
    say(f"Activations  {bound}{peak} at the peak, {total} in all")
    for line in omissions(uncounted(network, costs, "macs"), "counted"):
        say(line)
    if not all(is_known(info.shape) for info in graph.inputs.values()):
        say("Some input sizes are unknown. Set them with --input-shape.")
    if (report := graph.validate()).diagnostics:
        say(f"{report.headline}: see armviz check.")
