"""Which elements an element comes from and reaches, in one layer and through the graph."""

from armviz.analysis.tracing.elements import Read
from armviz.analysis.tracing.layers import margins, provenance, reached
from armviz.analysis.tracing.traces import Trace, trace
from armviz.analysis.tracing.workings import Working, working

__all__ = ["Read", "Trace", "Working", "margins", "provenance", "reached", "trace", "working"]
