"""The rules that a whole graph follows, on top of each layer's own."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import auto
from typing import TYPE_CHECKING

from armviz.core.choice import Choice
from armviz.core.tensors.tensor import TensorInfo

if TYPE_CHECKING:
    from armviz.core.inference.operand import Operand
    from armviz.core.inference.site import Site


class ShapeInferenceMethod(Choice):
    InferAndValidate = auto()
    ValidateOnly = auto()


@dataclass(frozen=True, slots=True)
class Dialect:
    """The format whose rules a graph follows, on top of each layer's own."""

    name: str
    check: "Callable[[Site], None] | None" = None
    """Runs on each layer once its outputs are inferred, and reports on the site."""
    reads_as: "Callable[[Site, Operand], TensorInfo] | None" = None
    """The encoding in which a workload reads an input, for runtimes that ignore some scales."""

    def __str__(self) -> str:
        return self.name


ARMNN = Dialect("ArmNN")


@dataclass(frozen=True, slots=True)
class Options:
    shape_inference_method: ShapeInferenceMethod = ShapeInferenceMethod.InferAndValidate
    allow_expanded_dims: bool = False
    dialect: Dialect = ARMNN
