"""The base of layers whose every output element depends on one element of each input."""

from armviz.core.dtypes import NUMBERS
from armviz.core.layer import Family, Layer, Slot
from armviz.core.reading import Readings, aligned
from armviz.core.site import Site
from armviz.core.sizes import Sizes
from armviz.layers.broadcasting import broadcast_inputs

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
