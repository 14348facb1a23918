"""One graph of a comparison: its real values, and those of a few layers on other inputs."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from armviz.analysis.compare.matching.units import Unit, Units
from armviz.analysis.compare.measuring.encodings import encoding_of
from armviz.analysis.replaying import Replay
from armviz.core.errors import RunError
from armviz.core.execution.run import Progress, Run
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import FLOATS, Array
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.tensor import TensorInfo

Stored = Mapping[Handle, Array]
"""Stored values that stand in for a run's own."""

_AHEAD = 16


class Region(NamedTuple):
    """The layers between some tensors and the tensors before them that are known."""

    layers: list[str]
    """Producers first."""
    inputs: list[Handle]


class Pace:
    """Reports how many layers are compared. The runs report the same as they compute, so that a
    comparison can be stopped at any layer."""

    def __init__(self, progress: Progress | None) -> None:
        self._progress, self._done, self._total = progress, 0, 1

    def through(self, units: Collection[Unit]) -> Iterator[Unit]:
        self._total = len(units)
        for self._done, unit in enumerate(units):
            self.report()
            yield unit

    def report(self, *_: int) -> None:
        if self._progress:
            self._progress(self._done, self._total)


class Side:
    def __init__(self, network: Network, other: Network, pace: Pace) -> None:
        self.run, self.pace = Run(network, progress=pace.report, use_samples=True), pace
        self.network = self.run.network
        self.units = Units(self.network, other)
        self._values = Replay(self.run)
        self._encodings: dict[Handle, TensorInfo] = {}
        self._ahead = (name for unit in self.units for name in unit.members)
        self._computed: set[str] = set()

    def lack_of_values(self, names: Iterable[str]) -> str:
        """Why one of these layers has no values. Empty if all have."""
        for name in names:
            if name not in self._computed and not self._values.reasons:
                self._compute_ahead()
            if name not in self._computed and (why := self._values.reason(name)):
                return why
        return ""

    def _compute_ahead(self) -> None:
        """Planning one layer at a time would take longer than computing most."""
        names = list(islice(self._ahead, _AHEAD))
        with suppress(RunError):
            self.run.compute(names)
            self._computed.update(names)

    def encoding(self, handle: Handle) -> TensorInfo:
        if handle not in self._encodings:
            self._encodings[handle] = encoding_of(self.network, handle)
        return self._encodings[handle]

    def real(self, handle: Handle, given: Stored | None = None) -> Array:
        stored = given[handle] if given and handle in given else self.run[handle]
        info = self.network.info(handle)
        return decode(stored, info if info.dtype in FLOATS else self.encoding(handle))

    def stored(self, handle: Handle, real: Array) -> Array:
        """What a tensor would hold for these values. A dequantized one holds them rounded."""
        encoding, info = self.encoding(handle), self.network.info(handle)
        stored = encode(real, encoding)
        return (
            stored
            if encoding.dtype.numpy == info.dtype.numpy
            else encode(decode(stored, encoding), info)
        )

    def region(self, names: Iterable[str], known: Container[Handle]) -> Region:
        layers, inputs = list(dict.fromkeys(names)), dict[Handle, None]()
        found = set(layers)
        for name in layers:  # The list grows as the walk goes on.
            for source in self.network[name].sources():
                if source.layer in found:
                    continue
                if source in known:
                    inputs[source] = None
                else:
                    found.add(source.layer)
                    layers.append(source.layer)
        return Region(self.network.in_order(layers), list(inputs))

    def layers(self, unit: Unit) -> list[Layer]:
        return [self.network[name].layer for name in unit.members]

    def sources(self, unit: Unit) -> Iterator[Handle]:
        """What a unit reads from outside itself."""
        for name in unit.members:
            yield from (x for x in self.network[name].sources() if x.layer not in unit.members)

    def replay(self, layers: Iterable[str], given: Stored) -> dict[Handle, Array]:
        """`given`, and the values that these layers make of it."""
        values = dict(given)
        for name in layers if given else ():
            if any(source in values for source in self.network[name].sources()):
                for index, array in enumerate(self.run.recompute(name, values)):
                    values.setdefault(Handle(name, index), array)
        return values
