"""The list of faults, with the cause and the fixes of the one that is open."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain

from armviz.analysis.causes.cause import Cause, cause_of
from armviz.analysis.conditions.looking import SampleRun
from armviz.analysis.trials import workload_faults
from armviz.core.errors import UsageError
from armviz.core.execution.paths import LayerPath
from armviz.core.execution.run import Progress
from armviz.core.inference.diagnostics import Diagnostic, Report
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.constants import holder_of
from armviz.core.ir.edits import Fix
from armviz.core.ir.network import Network
from armviz.core.tensors.dtypes import INDICES
from armviz.graph import validate
from armviz.view.details import MOST_PROBLEMS, cause_details, problem_item
from armviz.widgets.kernel_loop import Callback
from armviz.widgets.session import Pane, Session, action

_QUICK_LAYERS = 400
"""In a larger graph the cause follows the error, which is then painted sooner."""


class ProblemsPane(Pane):
    def __init__(self, session: Session, refresh_all: Callable[[], None]) -> None:
        super().__init__(session)
        self._refresh_all = refresh_all
        self.cause: Cause | None = None
        self._checked: tuple[Network, bool] | None = None
        self._own_layers: tuple[object, list[str]] = (None, [])
        self._open: Diagnostic | None = None
        self._asked_for: Diagnostic | None = None
        self._fixes: list[Fix] | None = None

    def refresh(self) -> None:
        session = self.session
        network = session.network
        changed = self._checked != (network, session.checks_armnn)
        if changed:
            self._checked = network, session.checks_armnn
            self._take(validate(network, "armnn" if session.checks_armnn else None))
            self._start_trial()
        session.selected = session.selected and session.now_named(session.selected)
        if not session.has(session.path):
            errors = (found.path for found in session.diagnostics if found.is_error)
            session.select(error := next(errors, ()), reveal=bool(error))
        if not session.has(session.path):
            session.select(_first_stop(network), reveal=False)
        candidates = session.own_diagnostics or session.diagnostics
        kept = (found for found in (self._asked_for, self._open) if found in candidates)
        opened = next(kept, candidates[0] if candidates else None)
        if changed or opened != self._open:
            self._explain(opened)
        self._show()

    def _take(self, report: Report) -> None:
        self.session.report, self.session.diagnostics = report, report.errors + report.warnings

    def _start_trial(self) -> None:
        """No rule foretells a bug in a workload of the user's own, so those are run."""
        session, network = self.session, self.session.network
        if self._own_layers[0] is not network.wiring:
            names = [node.name for node in network if not node.layer.is_built_in()]
            self._own_layers = network.wiring, names
        session.is_on_trial = bool(names := self._own_layers[1])

        def trial(progress: Progress) -> Callback:
            run = SampleRun(network, progress)
            return partial(self._end_trial, [*workload_faults(run, names)])

        if names:
            session.worker.submit("trial", trial)
        else:
            session.worker.cancel("trial")

    def _end_trial(self, faults: list[Diagnostic]) -> None:
        report = self.session.report
        self.session.is_on_trial = False
        self._take(replace(report, diagnostics=(*faults, *report.diagnostics)))
        self._refresh_all()

    def _explain(self, opened: Diagnostic | None) -> None:
        network, worker = self.session.network, self.session.worker
        self._open, self.cause, self._fixes = opened, None, None
        worker.cancel("cause", "fixes")
        if opened is None:
            return
        if len(network) <= _QUICK_LAYERS:
            self.cause = cause_of(network, opened)
        else:
            worker.submit("cause", lambda _: partial(self._tell, cause_of(network, opened)))
        worker.submit("fixes", partial(self._search, network, opened))

    def _search(self, network: Network, fault: Diagnostic, progress: Progress) -> Callback:
        from armviz.rewrites.repairs import find_fixes  # Slow to import, and most models need none.

        return partial(self._offer, find_fixes(network, fault, progress))

    def _tell(self, cause: Cause) -> None:
        self.cause = cause
        self._refresh_all()

    def _offer(self, fixes: list[Fix]) -> None:
        self._fixes = fixes
        self._show()

    def _show(self) -> None:
        network, found = self.session.network, self.session.diagnostics
        opened = found.index(self._open) if self._open else -1
        first = max(opened - MOST_PROBLEMS + 1, 0)
        listed = enumerate(found[first : first + MOST_PROBLEMS], first)
        items = [problem_item(network, each, position) for position, each in listed]
        problems = {
            "items": items,
            "unlisted": len(found) - len(items),
            "open": opened,
            "caveats": self.session.report.caveats,
        }
        fixes = [{"title": x.title, "changesResults": x.changes_results} for x in self._fixes or ()]
        details = cause_details(network, self.cause)
        details["fixes"] = None if self._fixes is None else fixes
        self.session.surface.show(problems=problems | details)

    @action
    def open_problem(self, position: int) -> None:
        if found := self.session.diagnostics:
            self._asked_for = asked = found[position % len(found)]
            self.session.select(asked.path)

    @action
    def step_problem(self, by: int) -> None:
        """Go to the next or previous problem, or to the open one if its layer is not selected."""
        if self._open is not None:
            is_there = self._open.path == self.session.path and not self.session.group
            self.open_problem(self.session.diagnostics.index(self._open) + by * is_there)

    @action
    def apply_fix(self, title: str) -> None:
        fix = next((fix for fix in self._fixes or () if fix.title == title), None)
        if fix is None:
            raise UsageError("The graph has changed since that fix was offered.")
        self.session.graph.apply(fix)


def _first_stop(network: Network) -> LayerPath:
    """The first input with an unknown size, embedding, or layer that computes; else the last."""
    known = network.sites
    sites = [known[node.name] for node in network]
    reads_ids = any(layer.dtype in INDICES for layer in inputs_of(network).values())
    stops = chain(
        (site for site in sites if not site.operands and _lacks_a_size(site)),
        (site for site in sites if reads_ids and _looks_up_ids(network, site)),
        (site for site in sites if _computes(site)),
        reversed(sites),
    )
    return next(((site.node.name,) for site in stops), ())


def _lacks_a_size(site: Site) -> bool:
    return any(info.sizes is None or None in info.sizes for info in site.outputs)


def _computes(site: Site) -> bool:
    """Whether it works on data. A layer that only measures a shape has no card to show."""
    reads_data = any(operand.fact.value is None for operand in site.inputs)
    return reads_data and any(fact.value is None for fact in site.facts)


def _looks_up_ids(network: Network, site: Site) -> bool:
    """Whether it is a model's embedding. The layers before that only prepare masks and indices."""
    if site.node.origin is None or len(site.inputs) != 2 or site.output.dtype in INDICES:
        return False
    table, ids = site.inputs
    return (
        ids.fact.info.dtype in INDICES
        and ids.value is None
        and bool(holder_of(network, table.source))
    )
