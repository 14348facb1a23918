"""Data types: Arm NN's ten, then the plain ones that model files also use."""

from enum import auto
from functools import cache, cached_property
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from armviz.core.choice import Choice
from armviz.core.errors import UsageError
from armviz.core.text import listing

Array: TypeAlias = NDArray[Any]


class DataType(Choice):
    Float32 = auto()
    Float16 = auto()
    BFloat16 = auto()
    QAsymmU8 = auto()
    QAsymmS8 = auto()
    QSymmS8 = auto()
    QSymmS16 = auto()
    Signed32 = auto()
    Signed64 = auto()
    Boolean = auto()
    Float64 = auto()
    Signed8 = auto()
    Signed16 = auto()
    Unsigned8 = auto()
    Unsigned16 = auto()
    Unsigned32 = auto()
    Unsigned64 = auto()
    Float8E4M3FN = auto()
    Float8E4M3FNUZ = auto()
    Float8E5M2 = auto()
    Float8E5M2FNUZ = auto()
    Float8E8M0 = auto()
    Float4E2M1 = auto()
    Signed4 = auto()
    Unsigned4 = auto()
    Signed2 = auto()
    Unsigned2 = auto()

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """The NumPy type of the stored values."""
        if self in NOT_IN_NUMPY:
            import ml_dtypes

            return cast(np.dtype[Any], np.dtype(getattr(ml_dtypes, _STORAGE[self])))
        return np.dtype(_STORAGE[self])

    @cached_property
    def bits(self) -> int:
        """The width of a value in a file. In an array, none takes less than a byte."""
        return _UNDER_A_BYTE.get(self) or 8 * self.numpy.itemsize


_PLAIN = {
    "float32": DataType.Float32,
    "float16": DataType.Float16,
    "bfloat16": DataType.BFloat16,
    "float64": DataType.Float64,
    "bool": DataType.Boolean,
    "int8": DataType.Signed8,
    "int16": DataType.Signed16,
    "int32": DataType.Signed32,
    "int64": DataType.Signed64,
    "uint8": DataType.Unsigned8,
    "uint16": DataType.Unsigned16,
    "uint32": DataType.Unsigned32,
    "uint64": DataType.Unsigned64,
    "float8_e4m3fn": DataType.Float8E4M3FN,
    "float8_e4m3fnuz": DataType.Float8E4M3FNUZ,
    "float8_e5m2": DataType.Float8E5M2,
    "float8_e5m2fnuz": DataType.Float8E5M2FNUZ,
    "float8_e8m0fnu": DataType.Float8E8M0,
    "float4_e2m1fn": DataType.Float4E2M1,
    "int4": DataType.Signed4,
    "uint4": DataType.Unsigned4,
    "int2": DataType.Signed2,
    "uint2": DataType.Unsigned2,
}
_STORAGE = {plain: name for name, plain in _PLAIN.items()} | {
    DataType.QAsymmU8: "uint8",
    DataType.QAsymmS8: "int8",
    DataType.QSymmS8: "int8",
    DataType.QSymmS16: "int16",
}
_UNDER_A_BYTE = {
    DataType.Float4E2M1: 4,
    DataType.Signed4: 4,
    DataType.Unsigned4: 4,
    DataType.Signed2: 2,
    DataType.Unsigned2: 2,
}

ANY = frozenset(DataType)
BOOLEAN = frozenset({DataType.Boolean})
ALL_FLOATS = frozenset(dtype for dtype in DataType if "Float" in dtype)
FLOATS = frozenset({DataType.Float32, DataType.Float16, DataType.BFloat16, DataType.Float64})
NARROW_FLOATS = ALL_FLOATS - FLOATS
NARROW_INTEGERS = frozenset(_UNDER_A_BYTE) - NARROW_FLOATS
NARROW = NARROW_FLOATS | NARROW_INTEGERS
"""Types for storage: layers convert and move them, but do no arithmetic in them."""
QUANTIZED = frozenset(dtype for dtype in DataType if dtype.startswith("Q"))
INTEGERS = ANY - FLOATS - QUANTIZED - BOOLEAN - NARROW
INDICES = frozenset({DataType.Signed32, DataType.Signed64})
REALS = FLOATS | QUANTIZED
NUMBERS = REALS | INTEGERS
NOT_IN_NUMPY = NARROW | {DataType.BFloat16}
"""ml_dtypes holds these, and a .npy file cannot."""


@cache
def stored_range(dtype: DataType) -> tuple[int, int]:
    """The least and greatest value of an integer or quantized type."""
    count = 1 << dtype.bits
    return (0, count - 1) if dtype.numpy.name.startswith("u") else (-count // 2, count // 2 - 1)


@cache
def largest_float(dtype: DataType) -> float:
    """The greatest finite value of a float type."""
    import ml_dtypes

    return float(ml_dtypes.finfo(dtype.numpy).max)  # type: ignore[no-untyped-call]


@cache
def _plain_type(dtype: np.dtype[Any]) -> DataType:
    return _PLAIN[dtype.name]


def data_type(value: DTypeLike) -> DataType:
    """The type with this Arm NN name, or the plain type that matches a NumPy one."""
    if isinstance(value, DataType):
        return value
    try:
        if isinstance(value, str):
            return _PLAIN.get(value.strip().lower()) or DataType(value)
        if value is not None:
            return _plain_type(np.dtype(value))
    except (KeyError, TypeError, ValueError):
        pass
    raise UsageError(f"{value!r} is not a data type. Choose from {listing(DataType, 'or')}.")


def describe_types(dtypes: frozenset[DataType]) -> str:
    """`a float type or Signed32`: a set of types, with whole families named as such."""
    names = []
    for family, name in (
        (FLOATS, "a float type"),
        (QUANTIZED, "a quantized type"),
        (INTEGERS, "an integer type"),
        (NARROW_FLOATS, "a float type of 4 or 8 bits"),
        (NARROW_INTEGERS, "an integer type of 2 or 4 bits"),
    ):
        if family <= dtypes:
            names.append(name)
            dtypes -= family
    return listing([*names, *(dtype for dtype in DataType if dtype in dtypes)], "or")
