"""`armviz compare`."""

import json
import math
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from armviz.analysis.compare.against_runtime import compare_with_runtime
from armviz.analysis.compare.comparison import compare, compare_with_float16
from armviz.analysis.compare.results import Comparison, Deviation, Row
from armviz.cli.feeding import given_data
from armviz.cli.opening import input_shapes, open_model
from armviz.cli.reporting import Exit, progress_bar, say
from armviz.core.errors import ArmvizError
from armviz.core.tensors.dtypes import Array
from armviz.formats.runnable import runnable_model
from armviz.graph import Graph, load, validate


def execute(arguments: Namespace) -> Exit:
    try:
        found = _comparison(arguments)
    except ArmvizError as error:
        if arguments.json:
            _print_json(arguments, Comparison([], [], [], []), unreadable=str(error))
        raise
    if arguments.json:
        _print_json(arguments, found)
    else:
        for line in found.lines(every_row=arguments.all):
            say(line)
    return Exit.OK if found.agrees else Exit.FAULTS


def _comparison(arguments: Namespace) -> Comparison:
    shapes = input_shapes(arguments)
    graph = open_model(arguments, shapes)
    data, _ = given_data(graph, arguments, shapes)
    return comparison_with(arguments.other, graph, data, arguments.signature)


def comparison_with(
    reference: str, graph: Graph, data: Mapping[str, Array], signature: str | None
) -> Comparison:
    """`reference` is the path of another model, "float16" or "runtime"."""
    other = None if reference in ("float16", "runtime") else load(reference)
    if other is not None and other.signatures and signature is not None:
        other = load(reference, signature=signature)
    network = graph.snapshot()
    with progress_bar("Comparing") as progress:
        if other is not None:
            return compare(network, other.snapshot(), data, progress)
        if reference == "float16":
            return compare_with_float16(network, data, progress)
        model = runnable_model(network, graph.source, validate)
        return compare_with_runtime(network, model, data, progress)


def _print_json(arguments: Namespace, found: Comparison, unreadable: str | None = None) -> None:
    document = {
        "model": arguments.model,
        "other": arguments.other,
        "agrees": found.agrees,
        "unreadable": unreadable,
        "first_divergence": next(iter(found.diverging), None),
        "diverging": found.diverging,
        "unchecked": found.unchecked,
        "other_signatures": found.other_signatures,
        "made_up": found.made_up,
        "sizes": found.sizes,
        "added": found.added,
        "removed": found.removed,
        "changed": found.changed,
        "outputs": {name: _figures(each) for name, each in found.outputs.items()},
        "rows": [*map(_entry, found.rows)],
    }
    print(json.dumps(document, indent=2, allow_nan=False))


def _entry(row: Row) -> dict[str, Any]:
    return {
        "layer": row.layer,
        "other": row.other,
        "diverges": row.diverges,
        "own": row.own and _figures(row.own),
        "accumulated": row.accumulated and _figures(row.accumulated),
        "note": row.note,
    }


def _figures(deviation: Deviation) -> dict[str, float | None]:
    """JSON has no infinity, so that is null."""
    figures = {**asdict(deviation), "steps": deviation.steps}
    return {k: v if v is not None and math.isfinite(v) else None for k, v in figures.items()}
