"""A constant that is the same all along an axis, such as a class token, can take any size there."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from armviz.core.dims.dim import Dim
from armviz.core.errors import RunError
from armviz.core.execution.run import Run
from armviz.core.inference.operand import Fact
from armviz.core.inference.rules import infer
from armviz.core.inference.site import Site
from armviz.core.tensors.quantization import decode
from armviz.core.tensors.shapes import Dims
from armviz.core.tensors.tensor import Tensor, frozen
from armviz.rewrites.resizing.symbols import Change


class Stretch(NamedTuple):
    slot: str
    seed: Tensor
    """The constant, cut down to size 1 on the axes that stretch."""
    sizes: Dims


def stretch_at(
    site: Site, sizes: Mapping[str, int], change: Change, constants: set[str]
) -> Stretch | None:
    """A constant input that could be stretched, of those to blame for a fault at these sizes."""
    formulas = [
        size for x in site.inputs for size in x.fact.info.sizes or () if isinstance(size, Dim)
    ]
    for slot, axis in _blamed(site, sizes):
        x = site.input(slot)
        if axis is None or x.source is None or x.source.layer not in constants:
            continue
        if slot == "weights":  # Even where they are all alike, more of them make another layer.
            continue
        same_axis = [y.dims[axis] for y in site.inputs if y.has_rank and y.rank == x.rank]
        fitting = (
            f
            for f in (*same_axis, *formulas)
            if isinstance(f, Dim) and change.old(f) == x.dims[axis]
        )
        if (formula := next(fitting, None)) is None:
            continue
        try:
            info, array = Run(change.before).tensor(x.source)
        except RunError:
            continue
        seed, count = array.take([0], axis), array.shape[axis]
        if count > 1 and np.allclose(decode(array, info) * count, 1, 1e-3):
            continue  # These are the weights of a mean.
        if info.quantization_dim != axis and np.array_equal(
            array, np.broadcast_to(seed, array.shape)
        ):
            stretched = (*x.dims[:axis], formula, *x.dims[axis + 1 :])
            return Stretch(slot, Tensor(info.with_shape(seed.shape), frozen(seed)), stretched)
    return None


def _blamed(site: Site, sizes: Mapping[str, int]) -> Iterator[tuple[str, int | None]]:
    def evaluated(fact: Fact) -> Fact:
        dims = fact.info.sizes
        shape = dims and tuple(n.evaluate(sizes) if isinstance(n, Dim) else n for n in dims)
        return replace(fact, info=fact.info.with_shape(shape), domain=None)

    given = {x.slot: evaluated(x.fact) for x in site.inputs_and_feeds}
    faults = infer(site.node, given, site.options, fold=False).errors
    return (clash for fault in faults for clash in fault.clashes if clash.slot in site.operands)
