import numpy as np
import pytest

from armviz.core.errors import UsageError
from armviz.core.tensors.dtypes import (
    ANY,
    BOOLEAN,
    FLOATS,
    INTEGERS,
    NARROW,
    QUANTIZED,
    DataType,
    data_type,
    describe_types,
    stored_range,
)


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("QAsymmU8", "QAsymmU8"),
        (" qsymms16 ", "QSymmS16"),
        ("uint8", "Unsigned8"),
        (np.int8, "Signed8"),
        (np.dtype(">f4"), "Float32"),
        (bool, "Boolean"),
        ("bfloat16", "BFloat16"),
    ],
)
def test_names_and_numpy_types(given, name):
    assert data_type(given) is DataType[name]


@pytest.mark.parametrize("given", ["QAsymm", None, np.complex64, str, 3, (np.int8, -1)])
def test_anything_else_lists_the_choices(given):
    with pytest.raises(UsageError, match="Choose from Float32"):
        data_type(given)


def test_every_type_is_in_one_family():
    assert sorted([*FLOATS, *QUANTIZED, *INTEGERS, *BOOLEAN, *NARROW]) == sorted(ANY)


def test_plain_types_come_back_from_their_storage():
    assert all(data_type(dtype.numpy) is dtype for dtype in ANY - QUANTIZED)


def test_stored_ranges():
    assert stored_range(DataType.QAsymmU8) == (0, 255)
    assert stored_range(DataType.QSymmS16) == (-32768, 32767)
    assert stored_range(DataType.Unsigned64) == (0, 2**64 - 1)


def test_whole_families_are_described_as_such():
    assert describe_types(FLOATS | {DataType.Signed32}) == "a float type or Signed32"
    assert describe_types(FLOATS - {DataType.Float64}) == "Float32, Float16 or BFloat16"
