"""The base of layers whose every output element depends on one element of each input."""

from typing import Any

import numpy as np

from armviz.core.dtypes import NUMBERS
from armviz.core.layer import Family, Layer, Slot
from armviz.core.reading import Readings, aligned
from armviz.core.site import Site
from armviz.core.sizes import Sizes
from armviz.core.workload import run_workload
from armviz.layers.broadcasting import broadcast_inputs

TWO_INPUTS = (Slot("input0"), Slot("input1"))


class Pointwise(Layer):
    """Broadcasts its inputs, and computes what it can of a partly known list of sizes."""

    family = Family.Elementwise
    accepts = NUMBERS

    def output_shape(self, site: Site) -> Sizes:
        return broadcast_inputs(site, site.inputs)

    def foresee(self, site: Site) -> Any:
        """`[?, 3] × 2` is `[?, 6]`."""
        inputs = site.inputs
        if any(x.fact.value is None for x in inputs) or all(x.value is not None for x in inputs):
            return None
        unknown, stored = np.False_, {}
        for x in inputs:
            entries = np.asarray(x.fact.value, object)
            gaps = np.equal(entries, np.asarray(None))
            stored[x.slot] = np.where(gaps, 1, entries).astype(x.dtype.numpy)
            unknown = unknown | gaps
        (result,) = run_workload(site, stored)
        return np.where(unknown, np.asarray(None), result.astype(object)).tolist()

    def reading(self, site: Site, output: int) -> Readings:
        rank = len(site.known_output_shape())
        return {x.slot: aligned(x.rank, rank) for x in site.inputs}
