"""Faults that only running a layer can show."""

from collections.abc import Iterable, Iterator

from armviz.core.errors import DataError, RunError, WorkloadBugError
from armviz.core.execution.run import Run
from armviz.core.inference.diagnostics import Code, Diagnostic, Severity


def workload_faults(run: Run, names: Iterable[str]) -> Iterator[Diagnostic]:
    """An error for each of these layers that gets its inputs, and whose workload fails."""
    for name in names:
        try:
            run.compute(run.network.producers(name))
        except RunError:
            continue
        try:
            run.compute([name])
        except (WorkloadBugError, DataError) as error:
            yield Diagnostic(Code.LAYER_BUG, Severity.Error, name, str(error))
        except RunError:  # A rule has reported it, or the layer gives only shapes.
            continue
