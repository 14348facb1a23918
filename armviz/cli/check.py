"""`armviz check`."""

import json
from argparse import Namespace
from typing import Any

from armviz.cli.opening import open_model
from armviz.cli.reporting import Exit, say
from armviz.core.errors import ArmvizError
from armviz.core.inference.diagnostics import Diagnostic, Report
from armviz.core.text import listing
from armviz.graph import Graph


def execute(arguments: Namespace) -> Exit:
    try:
        graph = open_model(arguments)
        report = graph.validate(arguments.target)
    except ArmvizError as error:
        if arguments.json:
            print_json(arguments.model, Report(()), Graph(), unreadable=str(error))
        raise
    if arguments.json:
        print_json(arguments.model, report, graph)
    else:
        print_report(report, graph)
        say(f"{arguments.model}: {report.headline}")
    return Exit.OK if report.ok else Exit.FAULTS


def print_report(report: Report, graph: Graph) -> None:
    for found in report:
        say(fault_line(found))
    for line in (*report.condition_lines, *report.caveats):
        say(line)
    if len(graph.signatures) > 1:
        say(f"Checked the signatures {listing(graph.signatures)}.")


def fault_line(found: Diagnostic) -> str:
    return f"{found.severity.lower()} [{found.code}] {found.message}"


def print_json(
    model: str, report: Report, graph: Graph, unreadable: str | None = None, **more: object
) -> None:
    document = {
        "model": model,
        "valid": report.ok and unreadable is None,
        "unreadable": unreadable,
        "signatures": graph.signatures,
        "errors": [fault_entry(found, graph) for found in report.errors],
        "warnings": [fault_entry(found, graph) for found in report.warnings],
        "sizes": graph.sizes,
        "conditions": [
            {"text": str(c), "names": c.names, "layer": c.layer, "path": c.path, "holds": holds}
            for c, holds in report.conditions.items()
        ],
        "unchecked": report.unchecked,
    }
    print(json.dumps(document | more, indent=2))


def fault_entry(found: Diagnostic, graph: Graph) -> dict[str, Any]:
    return {
        "code": found.code,
        "rule": found.rule,
        "signature": found.signature or graph.signature,
        "layer": found.layer,
        "field": found.field_name,
        "slot": found.slot,
        "message": found.message,
    }
