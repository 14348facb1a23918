"""What the graph is compared with, and the comparison as it stands."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from armviz.analysis.compare.results import Comparison
from armviz.analysis.compare.runtimes import installed_runtime
from armviz.core.errors import ArmvizError
from armviz.core.execution.run import Progress
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import signature_networks
from armviz.core.text import shorten
from armviz.graph import load, validate
from armviz.view.graph.measures import ERRORS
from armviz.widgets.kernel_loop import Callback
from armviz.widgets.session import Pane, Session, action

Job: TypeAlias = Callable[[Progress], Comparison]

AS_OPENED, FLOAT16, OTHER_GRAPH = "The model as opened", "Float16", "The other graph"
_NAME_WIDTH = 48


class ComparisonPane(Pane):
    def __init__(self, session: Session, other: Network | None, on_result: Callback) -> None:
        super().__init__(session)
        self._on_result = on_result
        self._runtime = installed_runtime(session.graph.dialect)
        self._graphs: dict[str, Network] = {}
        """The graph given in Python and the file last chosen, by their names in the menu."""
        self._wanted: tuple[object, ...] = ()
        if other is not None:
            self.follow(other)
            self.compare_with(OTHER_GRAPH)

    @property
    def choices(self) -> list[str]:
        return [*self._graphs, AS_OPENED, FLOAT16, *filter(None, [self._runtime])]

    def follow(self, other: Network) -> None:
        """Take the graph that was given in Python, as it now stands."""
        self._graphs[OTHER_GRAPH] = other

    def open_file(self, content: bytes, filename: str) -> None:
        network = load(content).snapshot()
        name = f"The file {shorten(filename, _NAME_WIDTH)}"
        self._graphs = {k: v for k, v in self._graphs.items() if k == OTHER_GRAPH} | {name: network}
        self.compare_with(name)

    @action
    def compare_with(self, name: str | None) -> None:
        session = self.session
        session.against = name if name in self.choices else None
        if session.against and session.measure not in ERRORS:
            session.colour_by(next(iter(ERRORS)))
        elif session.against:
            session.tab = "table"
        elif session.measure in ERRORS:
            session.colour_by(None)

    def refresh(self) -> None:
        session = self.session
        session.other = self._other_graph()
        if self._wanted == (wanted := (session.against, session.network, session.other)):
            return
        self._wanted, session.comparison = wanted, None
        if session.against is None:
            session.worker.cancel("comparison")
        else:
            session.worker.submit("comparison", partial(self._run, self._job()))

    def _other_graph(self) -> Network | None:
        """Of a model with several signatures, the one that is on show here."""
        other, signature = (
            self._graphs.get(self.session.against or ""),
            self.session.network.signature,
        )
        if other is None or signature is None:
            return other
        return signature_networks(other).get(signature.name, other)

    def _job(self) -> Job:
        """The slow part, bound to the snapshots of now."""
        from armviz.analysis.compare.against_runtime import compare_with_runtime
        from armviz.analysis.compare.comparison import compare, compare_with_float16
        from armviz.formats.runnable import runnable_model

        session, network, source = self.session, self.session.network, self.session.graph.source
        if session.against == FLOAT16:
            return partial(compare_with_float16, network, None)
        if session.against == self._runtime:
            return lambda progress: compare_with_runtime(
                network, runnable_model(network, source, validate), None, progress
            )
        other = session.opened_as if session.other is None else session.other
        return partial(compare, network, other, None)

    def _run(self, job: Job, progress: Progress) -> Callback:
        found: Comparison | str
        try:
            found = job(progress)
        except ArmvizError as error:
            found = str(error)

        def show() -> None:
            self.session.comparison = found
            self._on_result()

        return show
