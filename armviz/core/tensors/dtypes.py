"""Data types: Arm NN's ten, then the plain ones that model files also use."""

from enum import auto
from functools import cache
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

    @property
    def numpy(self) -> np.dtype[Any]:
        """The NumPy type of the stored values."""
        return _numpy_type(self)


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
}
_STORAGE = {plain: name for name, plain in _PLAIN.items()} | {
    DataType.QAsymmU8: "uint8",
    DataType.QAsymmS8: "int8",
    DataType.QSymmS8: "int8",
    DataType.QSymmS16: "int16",
}

ANY = frozenset(DataType)
BOOLEAN = frozenset({DataType.Boolean})
FLOATS = frozenset(dtype for dtype in DataType if "Float" in dtype)
QUANTIZED = frozenset(dtype for dtype in DataType if dtype.startswith("Q"))
INTEGERS = ANY - FLOATS - QUANTIZED - BOOLEAN
INDICES = frozenset({DataType.Signed32, DataType.Signed64})
REALS = FLOATS | QUANTIZED
NUMBERS = REALS | INTEGERS


@cache
def _numpy_type(dtype: DataType) -> np.dtype[Any]:
    if dtype is DataType.BFloat16:
        import ml_dtypes

        return cast(np.dtype[Any], np.dtype(ml_dtypes.bfloat16))
    return np.dtype(_STORAGE[dtype])


@cache
def stored_range(dtype: DataType) -> tuple[int, int]:
    """The least and greatest value of an integer or quantized type."""
    limits = np.iinfo(dtype.numpy)
    return limits.min, limits.max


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
    ):
        if family <= dtypes:
            names.append(name)
            dtypes -= family
    return listing([*names, *(dtype for dtype in DataType if dtype in dtypes)], "or")
