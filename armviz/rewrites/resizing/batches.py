"""A size of 1 fits anywhere, so a new batch is checked by value against its entries, run singly."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from armviz.core.budget import require_room
from armviz.core.dims.dim import Dim
from armviz.core.errors import RunError
from armviz.core.execution.run import Run
from armviz.core.inference.workload import run_workload
from armviz.core.ir.boundary import Input, inputs_of, output_layers
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.samples.patterns import Sample, pattern
from armviz.core.tensors.dtypes import INDICES, Array, DataType
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import TensorInfo
from armviz.rewrites.resizing.building import built
from armviz.rewrites.resizing.factors import factors_of
from armviz.rewrites.resizing.obstacles import Obstacle, fixed_inputs
from armviz.rewrites.resizing.walk import Walk

_MOST_DRIFT = 0.02
"""Of the distance between two entries' values. Sums in another order move them far less."""
_MOST_DRIFT_OF_SHARED_SCALES = 0.5
"""Dynamic quantization finds one scale for the whole batch, in any runtime."""


def first_mixing(walk: Walk, network: Network, batch: str) -> Obstacle | None:
    """The first layer at which a batch of two is not its entries side by side."""
    pair = built(walk, network, walk.change.old_values | {batch: 2})
    failing = pair.faulty_layers() - walk.change.before.faulty_layers()
    try:
        trial, outputs = _Trial(walk, pair, batch), output_layers(network)
    except RunError as error:
        return _unchecked(walk.change.symbols[batch].place[0], error)
    merged_at: dict[str, str] = {}  # For a layer that has lost the batch, where that happened.
    for name, step in walk.steps.items():
        site = step.site
        fails = not failing.isdisjoint([name, *(node.name for node in step.added)])
        if step.is_stuck and (site.errors or (fails and (site.conditions or step.added))):
            return None  # That is a fault, or a condition on the batch, already.
        if name in failing:
            return Obstacle(name, fixed_inputs(site))
        if name not in pair or not site.facts or site.facts[0].value is not None:
            continue
        if walk.progress:
            walk.progress(0, 1)
        blamed = next((merged_at[p] for p in network.producers(name) if p in merged_at), name)
        if not trial.has_batch(site.output):
            if blamed != name or any(trial.has_batch(x.fact.info) for x in site.inputs):
                merged_at[name] = blamed
            if name in merged_at and (name in outputs or _is_verdict(site.output)):
                return Obstacle(blamed, "merges the batch's entries, or takes only one")
            continue
        try:
            if not trial.keeps_apart(name):
                return Obstacle(blamed, "would mix the entries of a larger batch")
        except RunError as error:
            return _unchecked(name, error)
    return None


def _is_verdict(info: TensorInfo) -> bool:
    """Two entries often get the same truth value, so their values would not show it was shared."""
    return info.dtype is DataType.Boolean and is_known(info.shape)


def _unchecked(layer: str, error: RunError) -> Obstacle:
    return Obstacle(layer, f"could not be checked on a larger batch ({str(error).rstrip('.')})")


class _Trial:
    """Two entries, run singly through the old model and together through the new."""

    def __init__(self, walk: Walk, pair: Network, batch: str) -> None:
        self._walk, self._batch, before = walk, batch, walk.change.before
        axes = {name: self._axis_in(sizes) for name, sizes in walk.change.formulas.items()}
        first, second = (_samples(before, axes, seed) for seed in (0, 1))
        both = {
            name: first[name] if axis is None else np.concatenate([first[name], second[name]], axis)
            for name, axis in axes.items()
        }
        self._together, self._singly = Run(pair, both), (Run(before, first), Run(before, second))
        self._shares_scales = any("Dynamic" in node.layer.kind for node in pair)
        self._from_sizes = _made_from_sizes(walk, before)

    def has_batch(self, info: TensorInfo) -> bool:
        return self._axis_in(info.sizes or ()) is not None

    def keeps_apart(self, name: str) -> bool:
        if name in self._from_sizes:  # Such as each entry's index. It is judged where it is used.
            return True
        info = self._walk.steps[name].site.output

        def real(stored: Array) -> Array:
            return np.nan_to_num(decode(stored, info).astype(np.float32)).astype(np.float64)

        actual, (first, second) = self._own_output(name), (run[name] for run in self._singly)
        if actual.size != 2 * first.size or first.shape != second.shape:
            return False
        expected = real(self._side_by_side(Handle(name)))
        error, spread = real(actual).ravel() - expected.ravel(), real(first) - real(second)
        drift = _MOST_DRIFT_OF_SHARED_SCALES if self._shares_scales else _MOST_DRIFT
        rounding = 8 * float(np.finfo(np.float16 if info.dtype.bits <= 16 else np.float32).eps)
        norm = np.linalg.norm
        return bool(norm(error) <= drift * norm(spread) + rounding * norm(expected))

    def _own_output(self, name: str) -> Array:
        """Given the single runs' inputs where it can be, so that rounding does not add up."""
        site = self._together.network.site(name)
        shapes = (x.fact.info.shape for x in site.inputs)
        if (
            self._shares_scales
            or site.provisional
            or site.errors  # A workload trusts its rules. The run says why it cannot go on.
            or not (site.inputs and all(map(is_known, shapes)))
        ):
            return self._together[name]
        stored = {x.slot: self._side_by_side(x.source) for x in site.inputs if x.source}
        return run_workload(site, stored)[0]

    def _side_by_side(self, source: Handle) -> Array:
        step = self._walk.steps.get(source.layer)
        sizes = step.site.facts[source.index].info.sizes or () if step else ()
        axis = self._axis_in(sizes)
        if step is None or axis is None or source.layer in self._from_sizes:
            return self._together[source]
        old, singles = self._walk.change.old, [run[source] for run in self._singly]
        factors, shape = factors_of(sizes[axis] or 0, step.known, old), singles[0].shape
        outer = math.prod(old(each) or 0 for each in factors[: self._axis_in(factors)])
        rows = math.prod(shape[:axis]) * outer
        joined = np.stack([x.reshape(rows, x.size // (rows or 1)) for x in singles], 1)
        return joined.reshape(*shape[:axis], 2 * shape[axis], *shape[axis + 1 :])

    def _axis_in(self, sizes: Sequence[int | Dim | None]) -> int | None:
        having = (a for a, n in enumerate(sizes) if isinstance(n, Dim) and self._batch in n.names)
        return next(having, None)


def _made_from_sizes(walk: Walk, network: Network) -> set[str]:
    """The layers that read no input's values."""
    found: set[str] = set()
    for name, step in walk.steps.items():
        producers, facts = network.producers(name), step.site.facts
        if (facts and facts[0].value is not None) or (producers and found.issuperset(producers)):
            found.add(name)
    return found


def _samples(network: Network, axes: Mapping[str, int | None], seed: int) -> dict[str, Array]:
    """The entries differ in their mean and spread too, which a shared statistic would show."""
    samples = {}
    for number, (name, layer) in enumerate(inputs_of(network).items()):
        if errors := network.site(name).errors:
            raise RunError(errors[0].message)
        own = 0 if axes[name] is None else seed
        samples[name] = _sample(layer, name, network.info(Handle(name)), 2 * number + own)
    return samples


def _sample(layer: Input, name: str, info: TensorInfo, seed: int) -> Array:
    if not is_known(info.shape):
        raise RunError(f"{name} has a size that is not known.")
    require_room(info.shape, 8, name)
    if layer.with_sample(name).sample is Sample.Ones:
        return pattern(Sample.Ones, info, seed)
    values = pattern(Sample.Random, info, seed)
    if info.dtype in INDICES and not info.is_quantized:
        return values % 2  # Every vocabulary has 0 and 1.
    return encode(np.abs(decode(values, info)) / 2, info) if seed % 2 else values
