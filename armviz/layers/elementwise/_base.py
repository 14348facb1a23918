"""The base of layers whose every output element depends on one element of each input."""

from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.traits import Family, Slot
from armviz.core.reading import Readings, aligned
from armviz.core.tensors.dtypes import NUMBERS
from armviz.core.tensors.sizes import Sizes
from armviz.layers._rules.broadcasting import broadcast_inputs

TWO_INPUTS = (Slot("input0"), Slot("input1"))


class Pointwise(Layer):
    """Broadcasts its inputs, and works on each position by itself."""

    family = Family.Elementwise
    accepts = NUMBERS
    is_pointwise = True

    def output_shape(self, site: Site) -> Sizes:
        return broadcast_inputs(site, site.inputs)

    def reading(self, site: Site, output: int) -> Readings:
        rank = len(site.known_output_shape())
        return {x.slot: aligned(x.rank, rank) for x in site.inputs}
