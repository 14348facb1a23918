"""A run's values layer by layer, or the reason that a layer has none."""

from collections.abc import Iterator

from armviz.core.errors import RunError
from armviz.core.execution.run import Run
from armviz.core.layer.node import Handle
from armviz.core.tensors.tensor import Tensor


class Replay:
    """A run's tensors by layer; or, for a layer that has none, the reason."""

    def __init__(self, run: Run) -> None:
        self.run, self.network = run, run.network
        self.reasons: dict[str, str] = {}

    def __iter__(self) -> Iterator[tuple[str, list[Tensor]]]:
        """The layers that have values, producers first. The others end up in `reasons`."""
        for node in self.network:
            if not isinstance(found := self.of(node.name), str):
                yield node.name, found

    def of(self, name: str) -> list[Tensor] | str:
        count = len(self.network.site(name).facts)
        return self.reason(name) or [self.run.tensor(Handle(name, n)) for n in range(count)]

    def reason(self, name: str) -> str:
        """Why a layer has no values. Empty if it has."""
        for producer in (name, *self.network.producers(name)):
            if producer in self.reasons:  # Asking the run would plan the whole graph again.
                return self.reasons.setdefault(name, self.reasons[producer])
        try:
            self.run.compute([name])
        except RunError as error:
            return self.reasons.setdefault(name, str(error))
        return ""
