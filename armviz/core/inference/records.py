"""Checking a layer against the operator that it was read from."""

from armviz.core.inference.diagnostics import Code, Severity
from armviz.core.inference.site import Site
from armviz.core.layer.record import Flaw, Record


def report_flaws(site: Site, record: Record) -> None:
    """Those that no edit has mended."""
    for flaw in record.flaws:
        if _stands(flaw, site, record):
            severity = Severity.Error if flaw.is_error else Severity.Warning
            site.report(Code(flaw.code), flaw.text, slot=flaw.slot, severity=severity)


def _stands(flaw: Flaw, site: Site, record: Record) -> bool:
    if flaw.in_settings and site.node.layer != record.layer:
        return False
    if flaw.shape is None:
        return True
    operand = site.operands.get(flaw.slot or "")
    return operand is not None and operand.fact.info.shape == flaw.shape
