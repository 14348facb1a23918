"""The base of the layers that walk along one axis."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.traits import Family
from armviz.core.tensors.dtypes import NUMBERS


class AlongAxis(Layer):
    family = Family.Reduction
    accepts = NUMBERS

    axis: int = param(-1, "The axis to walk along.", is_axis=True, card=OnCard.ALWAYS)

    def feed(self, fed: Mapping[str, Any], site: Site) -> Self:
        """Files give a single number as a scalar, or as a list of one."""
        return self.replace(
            **{
                name: np.ravel(value)[0] if np.size(value) == 1 else value
                for name, value in fed.items()
            }
        )
