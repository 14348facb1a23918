"""Checking a layer against the operator that it was read from."""

from armviz.core.inference.diagnostics import Code, Severity
from armviz.core.inference.site import Site
from armviz.core.layer.node import Node
from armviz.core.layer.record import Flaw, Record


def missing_tensors(node: Node) -> list[str]:
    """The slots for which the file names a tensor that it lacks, until they are connected."""
    flaws = node.record.flaws if node.record else ()
    slots = (flaw.slot for flaw in flaws if flaw.is_missing_tensor)
    return [slot for slot in slots if slot in node.inputs and slot and not node.inputs[slot]]


def report_flaws(site: Site, record: Record) -> None:
    """Those that no edit has mended."""
    for flaw in record.flaws:
        if _stands(flaw, site, record):
            severity = Severity.Error if flaw.is_error else Severity.Warning
            site.report(Code(flaw.code), flaw.text, slot=flaw.slot, severity=severity)


def _stands(flaw: Flaw, site: Site, record: Record) -> bool:
    if flaw.in_settings and site.node.layer != record.layer:
        return False
    if flaw.is_missing_tensor:
        return flaw.slot in missing_tensors(site.node)
    if flaw.until_version is not None and record.version >= flaw.until_version:
        return False
    operand = site.operands.get(flaw.slot) if flaw.slot and flaw.shape else None
    return operand is None or operand.fact.info.shape == flaw.shape
