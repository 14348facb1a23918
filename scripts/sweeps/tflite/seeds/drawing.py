"""What seeds draw from: sizes, options and tensors of one kind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401 - gives NumPy the name bfloat16
import numpy as np

from scripts.sweeps.tflite.specimen import Role, Specimen, Tensor

KINDS = (
    *("float32", "float16", "bfloat16", "float64", "qint8", "quint8", "qint16", "bool"),
    *("int8", "uint8", "int16", "int32", "int64", "uint16", "uint32", "uint64"),
)
"""NumPy's names for types. With a q in front, the tensor has a scale and a zero point."""

QUANTIZED = "qint8 quint8 qint16"


@dataclass
class Draw:
    rng: np.random.Generator
    operator: str
    kind: str
    rank: int | None = None
    """The rank of data, where an operator takes several. By default, a usual one."""

    @property
    def is_quantized(self) -> bool:
        return self.kind.startswith("q")

    def whole(self, low: int, high: int) -> int:
        """From low to high, both included."""
        return int(self.rng.integers(low, high + 1))

    def flag(self, chance: float = 0.5) -> bool:
        return bool(self.rng.random() < chance)

    def pick(self, *choices: Any) -> Any:
        return choices[self.whole(0, len(choices) - 1)]

    def shape(self, least_rank: int = 1, most_rank: int = 4, low: int = 1) -> list[int]:
        if self.rank and most_rank >= 4 and least_rank < 3:
            return [self.whole(low, 2) for _ in range(self.rank)]
        return [self.whole(low, 4) for _ in range(self.whole(least_rank, most_rank))]

    def axis(self, rank: int) -> int:
        return self.whole(-rank, rank - 1)

    def broadcastable(self, shape: Sequence[int]) -> list[int]:
        if self.flag():
            return list(shape)
        return [self.pick(size, size, 1) for size in shape[self.whole(0, len(shape)) :]]

    def activation(self) -> str:
        return self.pick("NONE", "NONE", "RELU", "RELU6", "RELU_N1_TO_1")

    def tensor(
        self, shape: Sequence[int], role: Role = "input", kind: str = "", *, positive: bool = False
    ) -> Tensor:
        """Real values lie within about -4 to 4."""
        kind = kind or self.kind
        dtype = np.dtype(kind.removeprefix("q"))
        if kind.startswith("q"):
            return self._quantized(shape, role, dtype, positive)
        if "float" in kind:
            values = self.rng.uniform(0.25 if positive else -4, 4, shape)
        else:
            low = 1 if positive else -4 if dtype.kind == "i" else 0
            values = self.rng.integers(low, 2 if kind == "bool" else 5, shape)
        return Tensor(np.asarray(values).astype(dtype), role)

    def _quantized(self, shape: Sequence[int], role: Role, dtype: Any, positive: bool) -> Tensor:
        limits = np.iinfo(dtype)
        scale = float(np.float32(self.rng.uniform(4, 8) / (limits.max - limits.min)))
        zero = 0 if dtype == np.int16 else limits.min + self.whole(100, 156)
        low = zero + limits.max // 8 if positive else limits.min
        stored = np.asarray(self.rng.integers(low, limits.max + 1, shape)).astype(dtype)
        return Tensor(stored, role, [scale], [zero])

    def operand(self, shape: Sequence[int], *, positive: bool = False) -> Tensor:
        """A second input, which is often a constant."""
        return self.tensor(shape, self.pick("input", "constant"), positive=positive)

    def alike(self, model: Tensor, shape: Sequence[int], role: Role = "input") -> Tensor:
        """Another tensor with the same scale and zero point."""
        return model.like(self.tensor(shape).array, role)

    def output(self, kind: str = "", widen: float = 1) -> Tensor:
        """With a scale of its own, for results `widen` times as large as the inputs."""
        output = self.tensor((), kind=kind).as_output()
        output.scales = [scale * widen for scale in output.scales]
        return output

    def fixed_output(self, **encodings: tuple[float, int]) -> Tensor:
        """With the scale and zero point that the operator prescribes for each kind."""
        output = self.output()
        if self.kind in encodings:
            output.scales, output.zero_points = ([each] for each in encodings[self.kind])
        return output


def integers(values: Any, dtype: str = "int32") -> Tensor:
    return Tensor(np.array(values, dtype), "constant")


def moved(x: Tensor, *others: Tensor | None, options: Any = None) -> Specimen:
    """An operator whose output has its first input's type and scale."""
    return Specimen([x, *others], [x.as_output()], options)


class Seed(NamedTuple):
    make: Callable[[Draw], Specimen]
    kinds: list[str]
    """Those that LiteRT takes and converters write."""


SEEDS: dict[str, Seed] = {}


def seed(operators: str, kinds: str) -> Callable[[Callable[[Draw], Specimen]], Any]:
    def register(make: Callable[[Draw], Specimen]) -> Any:
        SEEDS.update(dict.fromkeys(operators.split(), Seed(make, kinds.split())))
        return make

    return register
