"""Where the explorer looks at values: in which subgraph, and in which round of each loop."""

from typing import NamedTuple

from armviz.analysis.conditions.looking import SampleRun
from armviz.core.execution.paths import LayerPath, network_in
from armviz.core.execution.rounds import Rounds, inner_run
from armviz.core.execution.run import Progress, Run
from armviz.core.ir.network import Network


class Viewpoint(NamedTuple):
    """A snapshot, so the worker may have it."""

    model: Network
    within: LayerPath
    rounds: Rounds

    @property
    def network(self) -> Network:
        return network_in(self.model, self.within)

    def run(self, progress: Progress | None = None) -> Run:
        """Raises a `RunError` if the subgraph does not run, or not in these rounds."""
        signature = self.within[: len(self.within) % 2]
        outer = SampleRun(network_in(self.model, signature), progress)
        return inner_run(outer, self.within, self.rounds)
