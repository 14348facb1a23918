"""The bases of the layers that move elements."""

from typing import ClassVar

from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.traits import Family, Values
from armviz.core.tensors.dtypes import ANY, INTEGERS, DataType
from armviz.core.tensors.tensor import TensorInfo


class Moving(Layer):
    """A layer whose output holds elements of its inputs, whatever their type."""

    family = Family.Movement
    accepts = ANY
    values: ClassVar[Values] = Values.REQUANTIZED


class Indexing(Moving):
    """A layer with a slot named `indices`."""

    keeps_axes: ClassVar[bool] = False

    def output_type(self, site: Site) -> TensorInfo | DataType:
        site.input("indices").require_type(INTEGERS)
        return super().output_type(site)
