"""A quantized model, what to compare it with, and data for both."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from armviz.core.samples.pictures import stock_photo
from armviz.core.tensors.dtypes import Array

FACTORS = {"×60": 60, "÷12": 1 / 12}

Option = TypeVar("Option")
Feeds = dict[str, Array]


class Spoilt(NamedTuple):
    model: bytes
    kind: str
    """Which sort of scale was spoilt."""
    scale: str
    culprits: set[str]
    """The names that the layer at fault goes by, in the file and in its references."""


@dataclass(frozen=True)
class Subject:
    name: str
    form: str
    sound: bytes
    original: bytes | None
    """The float model, if there is one."""
    data: Callable[[np.random.Generator], Feeds]
    spoil: Callable[[np.random.Generator, float], Spoilt]

    @property
    def references(self) -> Mapping[str, bytes]:
        return {"sound": self.sound} | ({"float": self.original} if self.original else {})


def one_of(generator: np.random.Generator, options: Sequence[Option]) -> Option:
    return options[generator.integers(len(options))]


def photo(generator: np.random.Generator, height: int, width: int) -> Array:
    """A random part of a photo, perhaps mirrored, as height × width × 3 values in 0..1."""
    pixels = stock_photo()[:, :: generator.choice([1, -1]), :3]
    picked = []
    for whole, size in zip(pixels.shape, (height, width), strict=False):
        span = int(whole * generator.uniform(0.5, 1))
        start = generator.integers(whole - span + 1)
        picked.append(np.linspace(start, start + span - 1, size).astype(int))
    return np.asarray(pixels[np.ix_(*picked)] / np.float32(255))
