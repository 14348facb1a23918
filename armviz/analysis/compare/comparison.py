"""Comparing a graph, layer by layer, with another graph or with itself in half precision."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from armviz.analysis.compare.changes import Changes
from armviz.analysis.compare.feeding import Inputs, fed_alike, scope_of
from armviz.analysis.compare.half_precision import in_float16
from armviz.analysis.compare.layerwise import Walk
from armviz.analysis.compare.matching.layouts import input_order, is_conversion
from armviz.analysis.compare.matching.pairing import (
    Pairs,
    is_guess,
    pair_inputs,
    pair_outputs,
    pair_units,
)
from armviz.analysis.compare.matching.units import Unit, Units
from armviz.analysis.compare.measuring.encodings import has_few_bits
from armviz.analysis.compare.measuring.judging import Judge
from armviz.analysis.compare.measuring.sides import Pace, Side
from armviz.analysis.compare.results import Comparison, Row
from armviz.core.execution.run import Progress
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import PRODUCTS

Notes = Mapping[Unit, Sequence[str]]


def compare(
    a: Network, b: Network, inputs: Inputs = None, progress: Progress | None = None
) -> Comparison:
    """What differs between two graphs, and by how much their values do on the same real data."""
    fed, pace = fed_alike(a, b, inputs), Pace(progress)
    first, second = Side(fed[0], fed[1], pace), Side(fed[1], fed[0], pace)
    converted = is_conversion(a, b)
    pairs = pair_units(first.units, second.units, converted)
    found = _compare_pairs(a, first, b, second, pairs, converted)
    blamed = {*found.diverging}
    suspects = (unit for unit in pairs if unit.name in blamed)
    blames_guess = any(is_guess(first.units, u, second.units, pairs[u]) for u in suspects)
    if blames_guess and not converted and (wrong := _wrong_guesses(first, second, pairs)):
        pairs = {unit: twin for unit, twin in pairs.items() if unit not in wrong}
        found = _compare_pairs(a, first, b, second, pairs, converted)
    return replace(found, **scope_of(a, b, fed[0], inputs))


def _wrong_guesses(first: Side, second: Side, pairs: Pairs) -> set[Unit]:
    matched = pair_outputs(first.units, second.units, pairs)
    outputs = [(first.network.outputs[x], second.network.outputs[y]) for x, y in matched.items()]
    walk = Walk(first, second, pairs, Judge(is_conversion=False, is_requantized=False))
    return walk.wrong_guesses(outputs)


def _compare_pairs(
    a: Network, first: Side, b: Network, second: Side, pairs: Pairs, converted: bool
) -> Comparison:
    changes = Changes(a, first, b, second, pairs)
    notes = {unit: changes.of(unit) for unit in first.units if unit in pairs}
    judge = Judge(converted, _is_requantized(first, second, pairs, notes))
    matched = pair_outputs(first.units, second.units, pairs)
    found = _walk(Walk(first, second, pairs, judge), first, second, notes, matched)
    changed = {unit.name for unit in notes if notes[unit]} | {*changes.of_outputs(matched)}
    return replace(
        found,
        added=_without_counterpart(second.units, first.units, {*pairs.values()}),
        removed=_without_counterpart(first.units, second.units, {*pairs}),
        changed=[unit.name for unit in notes if unit.name in changed],
        rows=[row for row in found.rows if row.layer in changed or _is_of_interest(row, first)],
    )


def compare_with_float16(
    network: Network, inputs: Inputs = None, progress: Progress | None = None
) -> Comparison:
    """Compare a graph with itself, were each of its float32 tensors stored in float16."""
    fed, pace = fed_alike(network, network, inputs)[0], Pace(progress)
    half = in_float16(fed)
    first, second = Side(fed, half, pace), Side(half, fed, pace)
    pairs = {unit: twin for unit in first.units if (twin := second.units.owners.get(unit.result))}
    walk = Walk(first, second, pairs, Judge(is_conversion=False, is_requantized=False))
    found = _walk(walk, first, second, dict.fromkeys(pairs, ()), {n: n for n in fed.outputs})
    rows = [row for row in found.rows if _is_of_interest(row, first)]
    for at, row in enumerate(rows):
        if network[row.layer].layer.runs_subgraphs and not row.obstacle:
            rows[at] = replace(row, obstacle="The layers in its subgraphs were left in float32.")
    return replace(found, rows=rows, **scope_of(network, network, fed, inputs))


def _walk(
    walk: Walk, first: Side, second: Side, notes: Notes, matched: Mapping[str, str]
) -> Comparison:
    a, b = first.network, second.network
    orders = {name: input_order(a, name, b, other) for name, other in pair_inputs(a, b).items()}
    for unit in first.pace.through(notes):
        walk.compare_layers(unit, notes[unit], orders.get(unit.name))
    ends = (node.name for node in a if node.inputs and not a.consumers(node.name))
    outputs = {}
    for name, handle in (a.outputs or {name: Handle(name) for name in ends}).items():
        if name not in matched:
            walk.note_missing_result(handle)
        elif found := walk.compare_outputs(name, handle, b.outputs[matched[name]]):
            outputs[name] = found
    return Comparison([], [], [], walk.rows, outputs=outputs)


def _is_requantized(first: Side, second: Side, pairs: Pairs, notes: Notes) -> bool:
    """Whether most quantized layers have changed, which no slip or edit explains."""

    def is_quantized(side: Side, unit: Unit) -> bool:
        return any(has_few_bits(side.encoding(source)) for source in side.sources(unit))

    products = [unit for unit in notes if unit.core.layer.family in PRODUCTS]
    changed = [
        u
        for u in products
        if notes[u] and is_quantized(first, u) and is_quantized(second, pairs[u])
    ]
    return len(changed) > 2 and len(changed) > sum(is_quantized(first, u) for u in products) / 2


def _without_counterpart(units: Units, other: Units, paired: set[Unit]) -> list[str]:
    """A conversion counts unless the other graph has it too."""
    alone = {name for unit in units if unit not in paired for name in unit.members}
    alone |= {name for unit in paired for name in unit.conversions if name not in other.network}
    return units.network.in_order(alone)


def _is_of_interest(row: Row, first: Side) -> bool:
    """A constant that another layer reads is not, unless something is wrong with it."""
    is_read_constant = row.layer in first.units.constants and first.network.consumers(row.layer)
    return row.diverges or not is_read_constant
