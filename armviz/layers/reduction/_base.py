"""The base of the layers that walk along one axis."""

from armviz.core.layer.base import Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.tensors.dtypes import NUMBERS


class AlongAxis(Layer):
    family = Family.Reduction
    accepts = NUMBERS

    axis: int = param(-1, "The axis to walk along.", is_axis=True, card=OnCard.ALWAYS)
