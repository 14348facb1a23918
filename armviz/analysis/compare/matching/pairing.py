"""Which layer of one graph is which layer of another."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum, auto
from functools import cache
from itertools import chain, product

import numpy as np

from armviz.analysis.compare.matching.units import Unit, Units
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.core.layer.traits import PRODUCTS, Family
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.quantization import decode

Pairs = Mapping[Unit, Unit]

_REACH = 64
"""How many layers are looked at, around one, for those that have a counterpart."""
_NEAREST_ANCHORS = 3
_MOST_CONVERSIONS = 16
_MOST_WEIGHTS = 4096
"""So many of a layer's weights tell it from its like."""
_RELATED = 0.2
"""One less the correlation of weights, at most, if they are quantized or rescaled copies."""
_QUANTIZER_SUFFIX = "_quant"
"""ONNX Runtime's quantizer adds this to the name of a node that it replaces."""
_SAME_WORK = {
    "Interpolate": "Resize",
    "PadOrCrop": "Pad",
    "Permute": "Transpose",
    "StridedSlice": "Slice",
    "Flatten": "Reshape",
    "Squeeze": "Reshape",
    "ExpandDims": "Reshape",
}


class _Stage(IntEnum):
    """The order in which layers are paired by their neighbours."""

    PRODUCTS = auto()
    OTHERS = auto()
    REARRANGING = auto()
    """Late, as a converter adds many of these."""
    EDITED = auto()
    """Those whose neighbours or shapes differ. In a conversion, these stay unpaired."""


def pair_units(a: Units, b: Units, is_conversion: bool) -> Pairs:
    """Pair layers by name, and the rest by their kinds and their paired neighbours."""
    pairing = _Pairing(a, b, is_conversion)
    for name, other in pair_inputs(a.network, b.network).items():
        pairing.pair(a.owners[name], b.owners[other])
    by_name = {unit.name.removesuffix(_QUANTIZER_SUFFIX): unit for unit in b}
    by_name |= {unit.name: unit for unit in b}
    namesakes = {
        unit: twin
        for unit in a
        if (
            twin := by_name.get(unit.name) or by_name.get(unit.name.removesuffix(_QUANTIZER_SUFFIX))
        )
    }
    for unit, twin in namesakes.items():
        if unit.core.layer is twin.core.layer or _kind(unit) == _kind(twin):
            pairing.pair(unit, twin)
    for stage in (_Stage.PRODUCTS, _Stage.OTHERS, _Stage.REARRANGING):
        for unit in a:
            if unit not in pairing.pairs and _stage(unit) <= stage:
                pairing.pair_by_producers(unit, stage)
    if not is_conversion:
        for unit in a:  # Only now, or a layer that one graph lacks would take another's twin.
            if unit not in pairing.pairs:
                pairing.pair_by_producers(unit, _Stage.EDITED)
        for unit, twin in namesakes.items():
            pairing.pair(unit, twin)
        for unit in reversed([*a]):
            pairing.pair_sources(unit)
    return pairing.pairs


def is_guess(a: Units, unit: Unit, b: Units, twin: Unit) -> bool:
    """Whether two layers were paired by their neighbours alone, or share a name but work on
    reordered axes, as when an optimizer has moved a Transpose past them."""
    if len({each.name.removesuffix(_QUANTIZER_SUFFIX) for each in (unit, twin)}) > 1:
        return bool(unit.core.inputs)
    if not unit.producers or _stage(unit) is _Stage.REARRANGING:
        return False
    ours, theirs = a.network.sites[unit.result].outputs, b.network.sites[twin.result].outputs
    shapes = ((x.shape, y.shape) for x, y in zip(ours, theirs, strict=False))
    return any(x != y and Counter(x) == Counter(y) for x, y in shapes)


def pair_inputs(a: Network, b: Network) -> dict[str, str]:
    """By name, and the rest in order, though those of one size first."""
    ours, theirs = inputs_of(a), inputs_of(b)
    pairs = {name: name for name in ours if name in theirs}
    free = [name for name in theirs if name not in pairs]
    for name in ours:
        if free and name not in pairs:
            pairs[name] = min(free, key=lambda other: _shape_mismatch(a, name, b, other))
            free.remove(pairs[name])
    return pairs


def pair_outputs(a: Units, b: Units, pairs: Pairs) -> dict[str, str]:
    """Outputs by name; then those of paired layers; and the rest in order, one size first."""
    ours, theirs = a.network.outputs, b.network.outputs
    matched = {name: name for name in ours if name in theirs}
    free = [name for name in theirs if name not in matched]

    def mismatch(name: str, other: str) -> tuple[object, ...]:
        x, y = ours[name], theirs[other]
        twins = (pairs.get(unit) for unit in _nearest_paired(a.owners[x.layer], pairs))
        is_twin = {*twins} == {*_nearest_paired(b.owners[y.layer], {*pairs.values()})}
        return (
            not is_twin,
            x.index != y.index,
            *_shape_mismatch(a.network, x.layer, b.network, y.layer),
        )

    options = [(name, other) for name in ours if name not in matched for other in free]
    for name, other in sorted(options, key=lambda option: mismatch(*option)):
        if name not in matched and other in free:
            matched[name] = other
            free.remove(other)
    return {name: matched[name] for name in ours if name in matched}


def unconverted(network: Network, handle: Handle) -> Node:
    """The layer that gives a tensor's values, before they are quantized, widened or cast."""
    node = network[handle.layer]
    for _ in range(_MOST_CONVERSIONS):  # They may form a cycle.
        if not (node.layer.converts_type and (source := next(node.sources(), None))):
            break
        node = network[source.layer]
    return node


class _Pairing:
    def __init__(self, a: Units, b: Units, is_conversion: bool) -> None:
        self._a, self._b, self._is_conversion = a, b, is_conversion
        self.pairs: dict[Unit, Unit] = {}
        self._taken: set[Unit] = set()
        self._weights = cache(_weights)

    def pair(self, unit: Unit, twin: Unit) -> None:
        if unit not in self.pairs and twin not in self._taken:
            self.pairs[unit] = twin
            self._taken.add(twin)

    def pair_by_producers(self, unit: Unit, stage: _Stage) -> None:
        """Look among the consumers of the counterparts of this layer's producers."""

        def passes(each: Unit) -> bool:
            if self._is_conversion and _stage(each) is _Stage.REARRANGING:
                return True
            is_paired = each in self.pairs or each in self._taken
            return not (is_paired or (stage is _Stage.PRODUCTS and _stage(each) is stage))

        def behind(start: Unit) -> list[Unit]:
            return [each for each in _nearby([start], _producers, passes) if not passes(each)]

        anchors = [self.pairs[each] for each in behind(unit) if each in self.pairs]
        kind, distances = _kind(unit), {}
        ahead = (_nearby([each], _consumers, passes) for each in anchors[:_NEAREST_ANCHORS])
        for twin in dict.fromkeys(chain.from_iterable(ahead)):
            if twin not in self._taken and _kind(twin) == kind:
                strangers = len({*behind(twin)} ^ {*anchors})
                if self._may_pair(unit, twin, stage, is_in_place=not strangers):
                    distances[twin] = (strangers, *self._shape_mismatch(unit, twin))
        if len(distances) > 1 and unit.core.layer.family in PRODUCTS:
            beside = _nearby(behind(unit)[:_NEAREST_ANCHORS], _consumers, passes)
            rivals = [each for each in beside if each not in self.pairs and _kind(each) == kind]
            unclaimed = {t: d for t, d in distances.items() if not self._is_lost(unit, t, rivals)}
            distances = unclaimed or distances
        if len(distances) > 1:
            self.pair(unit, min(distances, key=lambda t: self._unlikeness(unit, t, distances[t])))
        elif distances:
            self.pair(unit, *distances)

    def _is_lost(self, unit: Unit, twin: Unit, rivals: Iterable[Unit]) -> bool:
        """Whether a layer's weights are those of one of the rivals, and not this layer's."""

        def is_related(ours: Unit) -> bool:
            weights = self._weights(self._a, ours), self._weights(self._b, twin)
            return _weights_distance(*weights)[0] <= _RELATED

        return not is_related(unit) and any(map(is_related, rivals))

    def _may_pair(self, unit: Unit, twin: Unit, stage: _Stage, is_in_place: bool) -> bool:
        differ_in_size, differ_in_shape = self._shape_mismatch(unit, twin)
        if stage is _Stage.PRODUCTS:
            return not differ_in_size
        if stage is _Stage.EDITED:
            return not self._are_unlike(unit, twin)
        if differ_in_shape and (_stage(unit) is _Stage.REARRANGING or not self._is_conversion):
            return False
        if _kind(unit) == "Transpose" and unit.core.layer != twin.core.layer:
            return False  # They may give one shape from different layouts.
        return is_in_place and len(unit.producers) == len(twin.producers)

    def _shape_mismatch(self, unit: Unit, twin: Unit) -> tuple[bool, bool]:
        return _shape_mismatch(self._a.network, unit.result, self._b.network, twin.result)

    def _are_unlike(self, unit: Unit, twin: Unit) -> bool:
        """An edit may change a result's rank or its number of elements, but seldom both."""
        ours, theirs = self._a.network.sites[unit.result], self._b.network.sites[twin.result]
        results = zip(ours.outputs, theirs.outputs, strict=False)
        return any(x.size and y.size and x.size != y.size and x.rank != y.rank for x, y in results)

    def pair_sources(self, unit: Unit) -> None:
        """Pair what feeds the same slot of two paired layers."""
        twin = self.pairs.get(unit)
        for slot, source in unit.core.inputs.items() if twin else ():
            if source and twin and (other := twin.core.inputs.get(slot)):
                first, second = self._a.owners.get(source.layer), self._b.owners.get(other.layer)
                if not (first and second) or first in self.pairs:
                    continue
                if _kind(first) == _kind(second) and not self._are_unlike(first, second):
                    self.pair(first, second)

    def _unlikeness(self, unit: Unit, twin: Unit, distance: Sequence[int]) -> tuple[float, ...]:
        """Less for a better match. Like branches, as in attention, differ only in their weights."""
        unrelated, apart = _weights_distance(
            self._weights(self._a, unit), self._weights(self._b, twin)
        )
        outputs = [[source.index for source in each.core.sources()] for each in (unit, twin)]
        return (
            unrelated > _RELATED,
            *distance,
            not self._is_conversion and unit.core.layer != twin.core.layer,
            not self._is_conversion and outputs[0] != outputs[1],
            unrelated,
            apart,
        )


def _stage(unit: Unit) -> _Stage:
    if unit.core.layer.family in PRODUCTS:
        return _Stage.PRODUCTS
    return _Stage.REARRANGING if _kind(unit) in ("Reshape", "Transpose") else _Stage.OTHERS


def _kind(unit: Unit) -> str:
    """The same for layers that do the same work in different formats or types."""
    layer = unit.core.layer
    if layer.family in (Family.Pooling, Family.Reduction):
        return Family.Reduction
    return layer.family if layer.family in PRODUCTS else _SAME_WORK.get(layer.title, layer.title)


def _producers(unit: Unit) -> list[Unit]:
    return unit.producers


def _consumers(unit: Unit) -> list[Unit]:
    return unit.consumers


def _nearest_paired(unit: Unit, paired: "Pairs | set[Unit]") -> list[Unit]:
    if unit in paired:
        return [unit]
    return [
        each for each in _nearby([unit], _producers, lambda u: u not in paired) if each in paired
    ]


def _nearby(
    starts: Iterable[Unit], neighbours: Callable[[Unit], list[Unit]], passes: Callable[[Unit], bool]
) -> list[Unit]:
    """The neighbours, and those beyond each that `passes`; nearest first."""
    found: dict[Unit, None] = {}
    while starts and len(found) < _REACH:
        fresh = {
            n: None for unit in starts for n in neighbours(unit)[: 4 * _REACH] if n not in found
        }
        found |= fresh
        starts = [unit for unit in fresh if passes(unit)]
    return list(found)


def _shape_mismatch(a: Network, name: str, b: Network, other: str) -> tuple[bool, bool]:
    """Whether two layers' outputs differ in their numbers of elements, and in their shapes."""
    ours, theirs = a.sites[name].outputs, b.sites[other].outputs
    return (
        [info.size for info in ours] != [info.size for info in theirs],
        [info.shape for info in ours] != [info.shape for info in theirs],
    )


def _weights(units: Units, unit: Unit) -> list[Array]:
    """Some of a layer's largest constant, in an order that no format decides. Of a matrix, which
    may be transposed, in both orders."""
    site = units.network.sites[unit.core.name]
    sources = {x.slot: unconverted(units.network, x.source) for x in site.inputs if x.source}
    held = {
        slot: node.data
        for slot, node in sources.items()
        if node.data and node.name in units.constants
    }
    if not held:
        return []
    slot = max(held, key=lambda slot: held[slot].array.size)
    real, letters = decode(held[slot].array, held[slot].info), site.layer.axis_letters(slot) or ""
    if len(letters) == real.ndim > 2:
        real = real.transpose(np.argsort([*letters]))
    picked = slice(None, None, real.size // _MOST_WEIGHTS | 1)
    return [each.flat[picked].astype(np.float64) for each in (real, real.T)[: 1 + (real.ndim == 2)]]


@np.errstate(all="ignore")
def _weights_distance(ours: list[Array], theirs: list[Array]) -> tuple[float, float]:
    """How unlike two layers' weights are: whatever their scales, and as they stand."""
    distances = [(2.0, 2.0) if ours or theirs else (0.0, 0.0)]
    for x, y in product(ours[:1], theirs):
        if x.size == y.size:
            unrelated = 1 - np.corrcoef(x, y)[0, 1] if x.size > 1 else 0
            apart = np.abs(x - y).sum() / (np.abs(x) + np.abs(y)).sum()
            distances.append(
                (round(float(np.nan_to_num(unrelated)), 1), float(np.nan_to_num(apart)))
            )
    return min(distances)
