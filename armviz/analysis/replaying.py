"""A run's values layer by layer, and one layer's on other inputs."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property

from armviz.core.errors import RunError
from armviz.core.execution.run import Run
from armviz.core.ir.boundary import Constant
from armviz.core.ir.constants import constant_layers
from armviz.core.ir.network import Network
from armviz.core.layer.dialect import Options
from armviz.core.layer.node import Handle, Node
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

    @cached_property
    def constants(self) -> set[str]:
        return constant_layers(self.network)

    def of(self, name: str) -> list[Tensor] | str:
        network = self.network
        for producer in (name, *network.producers(name)):
            if producer in self.reasons:  # Asking the run would plan the whole graph again.
                return self.reasons.setdefault(name, self.reasons[producer])
        try:
            return _outputs(self.run, name)
        except RunError as error:
            return self.reasons.setdefault(name, str(error))

    def at(self, handle: Handle) -> list[Tensor] | str:
        """As `of`, for just one output."""
        found = self.of(handle.layer)
        if isinstance(found, str):
            return found
        return found[handle.index : handle.index + 1] or f"There is no tensor {handle}."

    def replayed(self, name: str, given: Mapping[str, Tensor]) -> list[Tensor] | str:
        """A layer's outputs with other tensors in some of its slots."""
        node = self.network[name]
        alone = Network(Options(dialect=self.network.options.dialect))
        inputs = {slot: Handle(f"{name}.{slot}") for slot, source in node.inputs.items() if source}
        try:
            for slot, source in node.inputs.items():
                if source is not None:
                    tensor = given.get(slot) or self.run.tensor(source)
                    alone.add(Node(inputs[slot].layer, Constant(), data=tensor))
            alone.add(replace(node.without_shapes(), inputs=inputs))
            return _outputs(Run(alone, use_samples=True), name)
        except RunError as error:
            return str(error)


def _outputs(run: Run, name: str) -> list[Tensor]:
    return [run.tensor(Handle(name, n)) for n in range(len(run.network.site(name).facts))]
