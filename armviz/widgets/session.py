"""What the explorer's panes share: the graph, the selection, and the way to the screen."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from armviz.analysis.compare.feeding import fed_beside
from armviz.analysis.compare.results import Comparison
from armviz.analysis.conditions.looking import SampleRun
from armviz.core.errors import ArmvizError
from armviz.core.execution.paths import LayerPath, edit_in, network_at, network_in
from armviz.core.execution.rounds import Rounds
from armviz.core.execution.run import Run
from armviz.core.inference.diagnostics import Diagnostic, Report
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import signature_networks
from armviz.graph import Graph
from armviz.view.graph.groups.group import Group
from armviz.view.graph.groups.outline import Outline
from armviz.view.graph.scene import Scene
from armviz.widgets.history import History
from armviz.widgets.kernel_loop import Callback, KernelLoop
from armviz.widgets.surface import Surface
from armviz.widgets.viewpoint import Viewpoint
from armviz.widgets.worker import Worker

Method = TypeVar("Method", bound=Callable[..., None])
Result = TypeVar("Result")


class Session:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.surface = Surface()
        self.loop = KernelLoop(self._guarded)
        self.worker = Worker(self.loop)
        self.history = History(graph.snapshot())
        self._first = self.history.present
        self.measure: str | None = None
        """What the graph is coloured by."""
        self.against: str | None = None
        """What the graph is compared with, by its name in the menu."""
        self.comparison: Comparison | str | None = None
        """None until it is worked out. Text says why there is none."""
        self.other: Network | None = None
        """The graph to compare with, as it stands. Replaced only when that is edited."""
        self.scene = Scene(Network())
        self.within: LayerPath = ()
        """The path to the subgraph or signature that holds the selection."""
        self.selected: str | None = None
        """A layer's name in that network. For a group, it is the layer that gives its result."""
        self.group: Group | None = None
        self.rounds: Rounds = {}
        self.tab = "values"
        self.checks_armnn = False
        self.report = Report(())
        self.diagnostics: list[Diagnostic] = []
        """The report's, with errors first."""
        self.is_on_trial = False
        """Whether layers of the user's own are yet to show that they run."""
        self.renamed: dict[str, str] = {}
        """The two names of each layer that was renamed here, each by the other."""
        self.reveals = 0
        """Counts the times that the graph should scroll to the selection."""
        self._notices = 0
        self._fed = lru_cache(maxsize=1)(fed_beside)

    @property
    def network(self) -> Network:
        return self.history.present

    @property
    def opened_as(self) -> Network:
        """The signature on show, as it was when the explorer opened."""
        signature = self.network.signature
        return signature_networks(self._first).get(signature.name if signature else "", self._first)

    @property
    def here(self) -> Network:
        """The network that holds the selection."""
        return network_in(self.network, self.within)

    @property
    def path(self) -> LayerPath:
        return () if self.selected is None else (*self.within, self.selected)

    @property
    def outline(self) -> Outline:
        return self.scene.outline

    @property
    def own_diagnostics(self) -> list[Diagnostic]:
        """Those of the selection, and of all that lies in it."""
        at = len(within := self.within)
        own = {*self.group.cards} if self.group else {self.selected}
        inside = (x for x in self.diagnostics if x.path[:at] == within and x.path[at:])
        return [found for found in inside if found.path[at] in own]

    @property
    def fed(self) -> Network:
        """The snapshot to take values from. In a comparison, it holds the data that both get."""
        return self._fed(self.network, self.other)

    @property
    def viewpoint(self) -> Viewpoint:
        return Viewpoint(self.fed, self.within, self.rounds)

    def has(self, path: LayerPath) -> bool:
        with suppress(ArmvizError):
            return bool(path) and path[-1] in network_at(self.network, path)
        return False

    def now_named(self, name: str) -> str:
        """What a layer is called now. A gesture may have been made before a renaming was shown."""
        return name if self.has((*self.within, name)) else self.renamed.get(name, name)

    def select(self, path: LayerPath, *, reveal: bool = True) -> None:
        """Unless it is revealed, the groups around the layer stay closed."""
        self.within, self.selected, self.group = path[:-1], path[-1] if path else None, None
        self.reveals += reveal

    def select_group(self, group: Group) -> None:
        """One that stands for a layer, such as an If, is that layer."""
        inputs, outputs = self.scene.tallies.boundary(group)
        layers = (group.main, *(x.layer for x in (*outputs, *inputs)), *group.cards)
        layer = next((name for name in layers if isinstance(name, str)), None)
        self.select((*group.within, layer) if layer else self.path)
        self.group = None if group.main else group

    def edit(self, change: Callable[[Network], Result]) -> Result:
        """Edit the network that holds the selection."""
        results = []
        with self.graph.editing() as network:
            edit_in(network, self.within, lambda here: results.append(change(here)))
        return results[0]

    def colour_by(self, measure: str | None) -> None:
        self.measure = measure
        if measure or self.tab == "table":
            self.tab = "table" if measure else "values"

    def run(self) -> Run:
        return SampleRun(self.fed)

    def notify(self, text: str, beside: str | None = None, offers_port: bool = False) -> None:
        """`beside` is the label of the box whose text is refused."""
        self._notices += 1
        notice = {"text": text, "beside": beside, "number": self._notices}
        self.surface.show(notice=notice | {"offersPort": offers_port})

    def _guarded(self, step: Callback) -> None:
        """Jupyter would hide what a step raises, so that is shown."""
        try:
            step()
        except ArmvizError as error:
            self.notify(str(error))
        except Exception as error:
            logging.getLogger("armviz").exception("The explorer failed")
            self.notify(f"armviz failed here, which is a bug: {error!r}")


class Pane:
    """One part of the explorer. The browser may call the methods marked `@action`."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def refresh(self) -> None:
        """Bring the part up to date with the session."""

    def forget(self) -> None:
        """Drop what `refresh` keeps from one snapshot to the next, since it was interrupted."""

    def actions(self) -> dict[str, Callable[..., None]]:
        members = vars(type(self)).items()
        return {name: getattr(self, name) for name, m in members if hasattr(m, "refreshes_all")}


def action(method: Method) -> Method:
    """An action after which every pane refreshes."""
    return _marked(method, refreshes_all=True)


def local_action(method: Method) -> Method:
    """An action that updates all that it changes itself."""
    return _marked(method, refreshes_all=False)


def _marked(method: Method, *, refreshes_all: bool) -> Method:
    vars(method)["refreshes_all"] = refreshes_all
    return method
