"""A size of 1 fits anywhere, so a new batch is checked by value against its entries, run singly."""

import math
from collections.abc import Mapping

import numpy as np

from armviz.core.dims.dim import Dim
from armviz.core.errors import RunError
from armviz.core.execution.run import Run
from armviz.core.ir.boundary import Input, inputs_of, output_layers
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.samples.patterns import Sample, pattern
from armviz.core.tensors.dtypes import INDICES, Array
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.tensor import TensorInfo
from armviz.rewrites.resizing.building import built
from armviz.rewrites.resizing.factors import factors_of
from armviz.rewrites.resizing.obstacles import Obstacle
from armviz.rewrites.resizing.walk import Walk

_MOST_DRIFT = 0.02
"""Of the distance between two entries' values. Sums in another order move them far less."""
_MOST_DRIFT_OF_SHARED_SCALES = 0.5
"""Dynamic quantization finds one scale for the whole batch, in any runtime."""


def first_mixing(walk: Walk, network: Network, batch: str) -> Obstacle | None:
    """The first layer at which a batch of two is not its entries side by side."""
    change = walk.change
    pair = built(walk, network, change.old_values | {batch: 2})
    failing = {d.layer for d in pair.diagnostics() if d.is_error} - {
        d.layer for d in change.before.diagnostics() if d.is_error
    }
    if failing:  # The sizes' conditions say so.
        return None
    axes = {name: _axis_of(batch, sizes) for name, sizes in change.formulas.items()}
    singles = [_samples(change.before, axes, seed) for seed in (0, 1)]
    joined = {
        name: data
        if (axis := axes[name]) is None
        else np.concatenate([data, singles[1][name]], axis)
        for name, data in singles[0].items()
    }
    runs = Run(pair, joined), *(Run(change.before, data) for data in singles)
    shares_scales = any("Dynamic" in node.layer.kind for node in network)
    drift = _MOST_DRIFT_OF_SHARED_SCALES if shares_scales else _MOST_DRIFT
    outputs, lost = output_layers(network), dict[str, str]()
    for name, step in walk.steps.items():
        if name not in pair or not step.site.facts or step.site.facts[0].value is not None:
            continue
        blamed = next((lost[each] for each in network.producers(name) if each in lost), name)
        if _axis_of(batch, step.site.output.sizes or ()) is None:
            if blamed != name or any(
                _axis_of(batch, x.fact.info.sizes or ()) is not None for x in step.site.inputs
            ):
                lost[name] = blamed
            if name in lost and name in outputs:
                return Obstacle(blamed, "merges the batch's entries, or takes only one")
            continue
        try:
            if not _is_side_by_side(walk, name, batch, runs, drift):
                return Obstacle(blamed, "would mix the entries of a larger batch")
        except RunError as error:
            return Obstacle(
                name, f"could not be checked on a larger batch ({str(error).rstrip('.')})"
            )
    return None


def _axis_of(batch: str, sizes: tuple[int | Dim | None, ...]) -> int | None:
    return next(
        (a for a, size in enumerate(sizes) if isinstance(size, Dim) and batch in size.names), None
    )


def _is_side_by_side(
    walk: Walk, name: str, batch: str, runs: tuple[Run, ...], drift: float
) -> bool:
    step, old = walk.steps[name], walk.change.old
    together, first, second = (
        np.nan_to_num(decode(*run.tensor(name)[::-1]).astype(np.float64)) for run in runs
    )
    sizes = step.site.output.sizes or ()
    axis = _axis_of(batch, sizes) or 0
    factors = factors_of(sizes[axis] or 0, step.known, old)
    before = math.prod(old(each) or 0 for each in factors[: _axis_of(batch, factors)])
    rows = math.prod(first.shape[:axis]) * before
    if together.size != 2 * first.size or first.shape != second.shape:
        return False
    if not first.size:
        return True
    expected = np.stack([first.reshape(rows, -1), second.reshape(rows, -1)], 1)
    error, spread, size = map(
        np.linalg.norm, (together.reshape(expected.shape) - expected, first - second, expected)
    )
    rounding = 8 * float(
        np.finfo(np.float16 if step.site.output.dtype.bits <= 16 else np.float32).eps
    )
    return bool(error <= drift * spread + rounding * size)


def _samples(network: Network, axes: Mapping[str, int | None], seed: int) -> dict[str, Array]:
    """The entries differ in their mean and spread too, which a shared statistic would show."""
    samples = {}
    for number, (name, layer) in enumerate(inputs_of(network).items()):
        own = 0 if axes[name] is None else seed
        samples[name] = _sample(layer, name, network.info(Handle(name)), 2 * number + own)
    return samples


def _sample(layer: Input, name: str, info: TensorInfo, seed: int) -> Array:
    if layer.with_sample(name).sample is Sample.Ones:
        return pattern(Sample.Ones, info, seed)
    values = pattern(Sample.Random, info, seed)
    if info.dtype in INDICES and not info.is_quantized:
        return values % 2  # Every vocabulary has 0 and 1.
    return encode(np.abs(decode(values, info)) / 2, info) if seed % 2 else values
