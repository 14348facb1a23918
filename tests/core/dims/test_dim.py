"""The algebra of formulas, against Python's arithmetic on whole numbers."""

import copy
import math
import pickle
from random import Random

import numpy as np
import pytest

import armviz as av
from armviz.core.dims.dim import Dim, is_unwieldy, maximum, minimum, named, substituted
from armviz.core.dims.notation import parse_formula
from armviz.core.errors import UsageError
from tests.support.drafts import scaled
from tests.support.sizes.formulas import as_function, as_whole, grid, random_formula, value_of

A, B = named("a"), named("b")
POINTS = grid("ab", [1, 2, 3, 8, 29, 2**70])


def test_a_formula_keeps_its_value_through_arithmetic_text_and_pickle():
    random = Random(1)
    for _ in range(scaled(150)):
        text = random_formula(random, "ab")
        whole, function = as_whole(text), as_function(text)
        for sizes in POINTS:
            assert value_of(whole, sizes) == function(sizes), (text, sizes)
        assert pickle.loads(pickle.dumps(whole)) == copy.deepcopy(whole) == whole
        if not is_unwieldy(whole):
            assert parse_formula(str(whole)) == whole, text
            assert parse_formula(text) == whole


def test_substituting_equals_evaluating():
    random = Random(2)
    for _ in range(scaled(60)):
        text = random_formula(random, "ab")
        replaced = substituted(as_whole(text), {"a": 2 * B + 1})
        for b in (1, 2, 9):
            assert value_of(replaced, {"b": b}) == as_function(text)({"a": 2 * b + 1, "b": b})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("(a + b) * (a - b)", "a*a - b*b"),
        ("a // 2 // 4", "a // 8"),
        ("(6*a + 3) // 3", "2*a + 1"),
        ("(4*a + 2*b + 1) // 4", "a + b // 2"),
        ("-(-a // 2)", "(a + 1) // 2"),
        ("((a - 1) // 2 + 1 - 1) // 2 + 1", "(a + 3) // 4"),
        ("(a*b + a) // (b + 1)", "a"),
        ("(12*a*b) // (8*a)", "3*b // 2"),
        ("(8*a) % 4", "0"),
        ("min(a, b)", "min(b, a)"),
        ("max(a + 2, a)", "a + 2"),
        ("a - a + 3", "3"),
    ],
)
def test_equal_formulas_have_one_form(first, second):
    a, b = as_whole(first), as_whole(second)
    assert (a, hash(a), type(a)) == (b, hash(b), type(b))


@pytest.mark.parametrize(
    ("whole", "text"),
    [
        (B + A, "a + b"),
        (3 - 2 * A * B, "3 − 2·a·b"),
        ((A + 1) // 2, "⌈a/2⌉"),
        (A // (B + 1), "⌊a/(b + 1)⌋"),
        (maximum(A - 5, 0), "max(a − 5, 0)"),
        (named("batch size") * 2, "2·“batch size”"),
    ],
)
def test_formulas_read_as_people_write_them(whole, text):
    assert str(whole) == text


ODD_NAMES = ["in", "x", "max", "floor", "None", "höhe", "ﬁ", "N0", "batch size", "past + 1", "a,b"]
ODD_NAMES += ["a×b", "2", "a”b", "a\nb", "\x1b[31m", "<b>", "min(a", "a x b", "NxH", "n" * 150]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_any_name_reads_back_as_itself(name):
    size = named(name)
    for whole in (size, minimum(size, 4) + (size + 1) // 2):
        assert str(whole).isprintable()
        assert parse_formula(str(whole)) == whole
        assert av.TensorInfo((str(whole), 3)).dims == (whole, 3)


def test_a_name_is_never_taken_for_the_formula_that_it_spells():
    assert named("a*b") // 2 != A * B // 2
    assert named("a + b") != A + B


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("NxHxWx3", "N H W 3"),
        ("N x H x W x 3", "N H W 3"),
        ("batch x max_len", "batch max_len"),
        ("batch×12×(a + b)", "batch 12 a+b"),
        ("[batch, min(a, 8), 2*b]", "batch min(a,8) 2*b"),
        ("1 index 4", "1 index 4"),
        ("(x, y)", "x y"),
    ],
)
def test_shapes_as_people_type_them(text, sizes):
    assert av.TensorInfo(text).dims == tuple(map(parse_formula, sizes.split()))


HOSTILE = ["", "a +", "a / 2", "a ** 99", "1.5*a", "a // 0", "a % (b - b)", "min(a)", "a.b", "a[0]"]
HOSTILE += [
    "__import__('os').getcwd()",
    "lambda: 1",
    "“”",
    "a\0",
    "1e9",
    "1j",
    "f'{a}'",
    "-" * 3000 + "a",
]
HOSTILE += ["(" * 900 + "a" + ")" * 900, "9" * 5000, "*".join(["(a + b + c + d)"] * 12)]


@pytest.mark.parametrize("text", HOSTILE, ids=range(len(HOSTILE)))
def test_other_text_is_refused(text):
    with pytest.raises(UsageError, match="is not a size"):
        parse_formula(text)


def test_evaluating():
    assert (A + B).evaluate({"a": 1}) is None
    assert (A // (B - 1)).evaluate({"a": 1, "b": 1}) is None
    assert (A * A).evaluate({"a": np.int32(2**20)}) == 2**40
    assert minimum(A // 2, 2).evaluate({"a": np.arange(7)}).tolist() == [0, 0, 1, 1, 2, 2, 2]


def test_a_hopeless_long_division_is_given_up():
    power, divisor = math.prod([A] * 200), sum(map(named, "0123a"))
    sizes = dict.fromkeys("0123a", 3)
    assert (power // divisor).evaluate(sizes) == 3**200 // 15


def test_a_factor_cancels_from_a_sum_of_any_length():
    long = sum((A + 1) // n for n in range(2, 100))
    assert is_unwieldy(long)
    assert long * named("batch") * 6 // (named("batch") * 3) == long * 2


@pytest.mark.parametrize("step", ["Mul", "FloorDiv", "Maximum"])
def test_a_formula_that_grows_at_each_layer_is_dropped_and_never_wrong(step):
    g = av.Graph(dialect="ONNX")
    shape = size = g.add(av.layers.Shape(), g.input("x", av.TensorInfo(("a", "b + 1"))))
    for _ in range(40):
        other = g.add(av.layers.Addition(), size, shape)
        other = g.add(av.layers.ElementwiseBinary(operation="Mul"), other, np.int32(2**30))
        size = g.add(av.layers.ElementwiseBinary(operation=step), other, size)
    g.add(av.layers.Fill(), size, name="fill")
    assert g.validate().ok
    assert all(isinstance(n, Dim) and n.rests_on_data for n in g["fill"].outputs[0].dims)


def test_a_product_of_many_names_is_followed():
    names = [f"n{axis}" for axis in range(32)]
    g = av.Graph()
    g.add(av.layers.Reshape(target_shape=(-1, 2)), g.input("x", av.TensorInfo(names)), name="flat")
    sizes = dict.fromkeys(names, 2)
    assert g["flat"].outputs[0].dims[0].evaluate(sizes) == 2**31
    (condition,) = g.conditions()
    assert condition.holds(sizes)
    assert not condition.holds(dict.fromkeys(names, 3))
