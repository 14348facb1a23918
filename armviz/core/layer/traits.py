"""What a layer's class states about itself."""

from dataclasses import dataclass
from enum import Enum, auto

from armviz.core.choice import Choice


class Family(Choice):
    """A layer's group in the palette, its card's colour, and its like in a comparison."""

    Boundary = auto()
    Convolution = auto()
    Matrix = auto()
    Pooling = auto()
    Activation = auto()
    Elementwise = auto()
    Normalization = auto()
    Reduction = auto()
    Shape = auto()
    Movement = auto()
    Conversion = auto()
    Recurrent = auto()
    Detection = auto()
    Control = auto()
    Custom = auto()


PRODUCTS = (Family.Convolution, Family.Matrix, Family.Recurrent)
"""The families that do most of a model's work. A converter keeps their layers one for one."""


class Values(Enum):
    """What a workload is given, and what the engine does with its result."""

    REAL = auto()
    """Real values (float32 if quantized or 16-bit; else as stored). The result is encoded."""
    REQUANTIZED = auto()
    """Data inputs in the output's encoding. The workload only moves them, whatever their type."""
    COPIED = auto()
    """Stored values, which the workload only moves. A different output scale is ignored."""
    STORED = auto()
    """Stored values. The workload returns stored values of the output's type."""


@dataclass(frozen=True, slots=True)
class Slot:
    """An input of a layer."""

    name: str
    optional: bool = False
    many: bool = False
    """Stands for any number of slots, `input0`, `input1` and so on. Only the last slot may."""
    data: bool = True
    """Holds what the layer works on, in the layer's own type; not weights, indices or sizes."""
