"""Applying every fix that keeps a model's results, with nobody to choose."""

from collections.abc import Callable
from typing import NamedTuple

from armviz.core.inference.diagnostics import Diagnostic, Report
from armviz.core.ir.edits import Fix
from armviz.core.ir.network import Network


class Repair(NamedTuple):
    fault: Diagnostic
    fix: Fix


def repaired(
    network: Network, validate: Callable[[Network], Report]
) -> tuple[Network, list[Repair]]:
    """A copy without the faults that such a fix removes. Errors go first, in the layers' order."""
    network, done = network.clone(), []
    tried: set[tuple[tuple[str, ...], str]] = set()
    while repair := _next_repair(validate(network.clone()), tried):
        network.change(repair.fix.apply)
        done.append(repair)
    return network, done


def _next_repair(report: Report, tried: set[tuple[tuple[str, ...], str]]) -> Repair | None:
    """Each fault gets one try, so two fixes that undo each other come to an end."""
    for fault in (*report.errors, *report.warnings):
        if (key := (fault.path, fault.message)) not in tried:
            tried.add(key)
            if fix := next((fix for fix in fault.fixes if not fix.changes_results), None):
                return Repair(fault, fix)
    return None
