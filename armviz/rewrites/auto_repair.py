"""Applying every fix that keeps a model's results, with nobody to choose."""

from collections.abc import Callable
from typing import NamedTuple

from armviz.analysis.armnn.changes import armnn_grounds
from armviz.core.inference.diagnostics import Diagnostic, Report
from armviz.core.ir.boundary import output_layers
from armviz.core.ir.draft import Draft
from armviz.core.ir.edits import Fix
from armviz.core.ir.network import Network
from armviz.core.ir.trial import Trial


class Repair(NamedTuple):
    fault: Diagnostic
    fix: Fix


def repaired(
    network: Network, validate: Callable[[Network], Report]
) -> tuple[Network, list[Repair]]:
    """A copy without the faults that such a fix removes. Errors go first, in the layers' order."""
    network, done = network.clone(), []
    tried: set[object] = set()  # Each fault gets one try, so fixes that undo each other end.
    put_off: set[object] = set()  # These had no fix, but before earlier faults were mended.
    while True:
        fixes = _Round(network)
        report = validate(network)
        for fault in (*report.errors, *report.warnings):
            key = fault.path, fault.message
            if key in tried or key in put_off or not fixes.is_current(fault):
                continue
            fix = next((fix for fix in fault.fixes if not fix.changes_results), None)
            if fix is None:
                (put_off if fixes.repairs else tried).add(key)
            elif fixes.take(Repair(fault, fix)):
                tried.add(key)
        if fixes.repairs:
            network = fixes.draft.clone()
            done += fixes.repairs
        elif put_off:
            put_off.clear()
        else:
            return network, done


class _Round:
    """The fixes from one validation that change separate layers, and so hold side by side."""

    def __init__(self, network: Network) -> None:
        self._network, self.draft = network, Draft(network)
        self.repairs: list[Repair] = []
        self._changed: set[str] = set()
        self._is_over = False
        """An error must wait for the next round, and its fix may change what later layers get."""

    def is_current(self, fault: Diagnostic) -> bool:
        """Whether no fix so far has a bearing on a fault, or can uncover one that goes first."""
        if not self.repairs:
            return True
        first = self.repairs[0].fault
        if self._is_over or _stage(fault) != _stage(first) or fault.signature is not None:
            return False
        grounds = armnn_grounds(self._network, fault.layer) if fault.rule else ()
        return self._changed.isdisjoint((fault.layer, *grounds))

    def take(self, repair: Repair) -> bool:
        """Apply a fix, unless it changes a layer that another has, or reads one that is gone."""
        repair.fix.apply(trial := Trial(self._network))
        changed = trial.changed()
        read = {x for name in changed if name in trial for x in trial.producers(name)}
        read |= output_layers(trial) - output_layers(self._network)
        if changed & self._changed or not all(name in self.draft for name in read - changed):
            self._is_over = repair.fault.rule is None  # Fixes for Arm NN keep every shape.
            return False
        self._is_over = any(found.is_error for found in trial.diagnostics(changed))
        repair.fix.apply(self.draft)
        self._changed |= changed
        self.repairs.append(repair)
        return True


def _stage(fault: Diagnostic) -> object:
    """Errors go before warnings, and the model's own faults before a target's."""
    return fault.severity, fault.rule is None, fault.signature
