"""One graph's part in a trial of two layers on the same inputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from armviz.analysis.compare.matching.units import Unit
from armviz.analysis.compare.measuring.encodings import HALF_FLOATS, Grid, has_few_bits
from armviz.analysis.compare.measuring.sides import Region, Side, Stored
from armviz.analysis.compare.measuring.storage import FEW_STEPS
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import Family
from armviz.core.tensors.dtypes import ALL_FLOATS, FLOATS, Array, DataType, stored_range

_MANY_WEIGHTS = 16


@dataclass
class Trial:
    """Some layers of a graph, with other values at their inputs."""

    side: Side
    unit: Unit
    """The one whose result is compared."""
    region: Region
    given: Stored

    @cached_property
    def values(self) -> Stored:
        return self.side.replay(self.region.layers, self.given)

    def real(self, handle: Handle) -> Array:
        return self.side.real(handle, self.values)

    def shape(self, handle: Handle) -> tuple[int, ...]:
        return (self.values[handle] if handle in self.values else self.side.run[handle]).shape

    @cached_property
    def narrow(self) -> dict[Handle, DataType]:
        """The tensors in few bits that the region holds or makes, and reads again."""
        sites, inputs = self.side.network.sites, self.region.inputs
        return {
            x.source: x.fact.info.dtype
            for name in self.region.layers
            for x in sites[name].inputs
            if x.source and has_few_bits(x.fact.info) and x.source not in inputs
            if not x.slot.endswith("zero_point")
        }

    def constants(self) -> dict[str, Handle]:
        """By slot, the real-valued constants of the one layer that is tried, activations apart."""
        side = self.side
        units = {
            side.units.owners.get(name)
            for name in self.region.layers
            if name not in side.units.constants
        }
        cores = [u.core for u in units if u and u.core.layer.family is not Family.Activation]
        return {
            slot: source
            for slot, source in (cores[0].inputs.items() if len(cores) == 1 else ())
            if source and source.layer in side.units.constants and not slot.endswith("scale")
            if side.encoding(source).is_quantized or side.encoding(source).dtype in FLOATS
        }

    @property
    def reads_quantized(self) -> bool:
        return any(self.side.encoding(each).is_quantized for each in self.region.inputs)

    def dtypes(self, result: Handle) -> set[DataType]:
        return {self.side.encoding(result).dtype, *self.narrow.values()}

    def rounded(self, result: Handle) -> list[Handle]:
        """What is quantized on the way to a result: weights, above all. The result itself counts
        only if its step is not known."""
        has_step = Grid.of(self.side.encoding(result))
        last = {self.unit.result, *self.unit.conversions} if has_step else ()
        return [
            handle
            for handle, dtype in self.narrow.items()
            if dtype not in HALF_FLOATS and handle.layer not in last
        ]

    def rounding_noise(self, result: Handle) -> Array:
        """How far a result moves if each rounded value is a step off, one way or the other.
        That is about three times what rounding them has done."""
        generator, rounded = np.random.default_rng(0), self.rounded(result)
        values = dict(self.given)
        for name in self.region.layers:
            values = self.side.replay([name], values)
            for handle in (each for each in rounded if each.layer == name):
                stored = values[handle] if handle in values else self.side.run[handle]
                values[handle] = _dithered(stored, self.narrow[handle], generator)
        return self.side.real(result, values) - self.real(result)

    def through_next_layer(self, handle: Handle, real: Array) -> Array:
        """Some values after the activation that alone reads this tensor, if one does."""
        readers, side = self.unit.consumers, self.side
        if len(readers) != 1 or side.units.gives_output(self.unit):
            return real
        core = readers[0].core
        if core.layer.family is not Family.Activation or handle not in core.sources():
            return real
        given = side.replay([core.name], {handle: side.stored(handle, real)})
        return side.real(Handle(core.name), given)


def _dithered(stored: Array, dtype: DataType, generator: np.random.Generator) -> Array:
    if dtype in ALL_FLOATS or not stored.size:
        return stored
    wide = stored.astype(np.int16)
    if stored.size >= _MANY_WEIGHTS and np.ptp(wide) < FEW_STEPS:
        return stored  # Their scale is far too large, which excuses nothing.
    wide += 2 * generator.integers(0, 2, stored.shape, np.int8) - 1
    return np.asarray(wide.clip(*stored_range(dtype))).astype(stored.dtype)
