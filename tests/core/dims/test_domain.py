"""Proofs and solutions, against trying every value."""

import math
import operator
from itertools import islice
from random import Random

import pytest

from armviz.core.dims.bounds import Bounds
from armviz.core.dims.dim import named
from armviz.core.dims.domain import ANY_SIZES, domain_of
from armviz.core.dims.relations import clause_of, clause_text, relate, satisfied
from armviz.core.dims.solving import UnsolvedError, solve
from tests.support.drafts import scaled
from tests.support.sizes.formulas import as_function, as_whole, grid, random_formula, value_of

A, B = named("a").atom, named("b").atom
COMPARE = {"=": operator.eq, "≠": operator.ne, "≥": operator.ge}
POINTS = grid("ab", [*range(1, 19), 28, 84, 1000])


def clause(*options):
    return clause_of(relate(as_whole(text), sign) for text, sign in options)


def random_options(random, names):
    """A clause as the layers make them: a divisibility, a limit, or any comparison."""

    def option():
        name, number = random.choice(names), random.choice([2, 3, 4, 8, 12])
        usual = [(f"{name} % {number}", "="), (f"{name} - {number}", "≥"), (f"40 - {name}", "≥")]
        usual += [(f"{names[0]} - {number} * {names[-1]} - 1", random.choice("=≥"))]
        other = random_formula(random, names, 2), random.choice("=≠≥")
        return random.choice(usual) if random.random() < 0.5 else other

    return [option() for _ in range(random.choice([1, 1, 1, 2]))]


def where(options, points):
    tests = [(as_function(text), COMPARE[sign]) for text, sign in options]
    return [sizes for sizes in points if any(test(f(sizes), 0) for f, test in tests)]


def test_bounds_never_prove_what_is_false():
    random, proofs = Random(1), 0
    for _ in range(scaled(25)):
        low, high = random.randint(1, 5), random.choice([6, 17, math.inf])
        text = random_formula(random, "ab")
        function = as_function(text)
        least = min(function(sizes) for sizes in POINTS if low <= sizes["a"] <= high)
        bounds = Bounds({A: (low, high)})
        assert not bounds.never_negative(as_whole(text) - least - 1), (text, low, high)
        proofs += bounds.never_negative(as_whole(text) - least)
    assert proofs > scaled(6)


@pytest.mark.parametrize(
    "text",
    [
        *["a - a // 2", "a*b - a", "6 - a % 7", "a % b", "b - 1 - a % b", "a - min(a, b)"],
        *["max(a, b) - b", "(a + 1) // 2 - (a + 3) // 4", "2 * ((a + 1) // 2) - a"],
    ],
)
def test_bounds_prove_what_layers_need(text):
    assert ANY_SIZES.never_negative(as_whole(text))


def test_huge_numbers_do_not_overflow():
    huge = 10**400
    assert not ANY_SIZES.never_negative(huge - huge * named("a") * named("b"))
    assert ANY_SIZES.never_negative(named("a") * huge // 7 - huge // 8)
    for text in (f"{2**62} - a", "a*a*a*a*a - 500000", f"a % {2**40}"):
        with pytest.raises(UnsolvedError):
            solve(A, frozenset([clause((text, "≥"))]))


def test_a_domain_says_nothing_false_of_the_sizes_in_it():
    random = Random(2)
    for _ in range(scaled(15)):
        assumed = [random_options(random, "ab") for _ in range(random.randint(1, 3))]
        domain, points = domain_of(frozenset(filter(None, (clause(*o) for o in assumed)))), POINTS
        for options in assumed:
            points = where(options, points)
        points = random.sample(points, min(len(points), 25))
        for _ in range(3):
            text, sign = random_formula(random, "ab", 2), random.choice("=≠≥")
            whole, function = as_whole(text), as_function(text)
            verdict, case = domain.relate(whole, sign), (assumed, text, sign)
            asked = clause((text, sign))
            news = domain.news_in([asked]) if asked else None
            for sizes in points:
                truth = COMPARE[sign](function(sizes), 0)
                assert value_of(domain.simplified(whole), sizes) == function(sizes), case
                assert truth == (verdict if type(verdict) is bool else verdict.holds(sizes)), case
                assert news is None or all(satisfied(c, sizes) for c in news) == truth, case


def test_solving_finds_just_the_values_that_work():
    random, values = Random(3), [*range(1, 200), *range(100_000, 100_030)]
    for _ in range(scaled(20)):
        demands = [random_options(random, "a") for _ in range(random.randint(1, 3))]
        clauses, points = [clause(*options) for options in demands], grid("a", values)
        if frozenset() in clauses:
            continue
        for options in demands:
            points = where(options, points)
        allowed = solve(A, frozenset(filter(None, clauses)))
        expected = [sizes["a"] for sizes in points]
        assert [n for n in values if allowed and n in allowed] == expected, demands
        if allowed:
            parts = allowed.parts()
            assert [n for n in values if all(n in part for part in parts)] == expected, demands
            nearest = min(expected, key=lambda n: (abs(n - 20), -n), default=None)
            assert nearest in (None, *islice(allowed.near(20), 1)), demands


@pytest.mark.parametrize(
    ("demands", "text"),
    [
        ([("a % 8", "=")], "a multiple of 8"),
        ([("a % 4", "="), ("a % 6", "=")], "a multiple of 12"),
        ([("a % 8", "="), ("a - 30", "≥")], "at least 32 and a multiple of 8"),
        ([("a % 8 - 1", "=")], "a multiple of 8 plus 1"),
        ([("a // 2 % 4", "=")], "a multiple of 8, or up to 1 more"),
        ([("(a + 3) // 4 % 2", "=")], "a multiple of 8, or up to 3 less"),
        ([("512 - a", "≥")], "at most 512"),
        ([("(a + 1) // 2 - 16", "=")], "from 31 to 32"),
        ([("a*a - 49", "=")], "7"),
        ([("12 % a", "="), ("a - 4", "≥")], "4, 6 or 12"),
        ([("a - 1", "≠")], "at least 2"),
    ],
)
def test_solutions_in_words(demands, text):
    assert str(solve(A, frozenset(map(clause, demands)))) == text


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ([("a + b - c", "=")], "c = a + b"),
        ([("64 - a - b", "≥")], "a + b is at most 64"),
        ([("a*b % 6", "=")], "a·b is a multiple of 6"),
        ([("min(a, b) - a", "=")], "a is at most b"),
        ([("a - b", "="), ("a - 1", "=")], "b = a, or a is 1"),
    ],
)
def test_clauses_in_words(options, text):
    assert clause_text(clause(*options)) == text


@pytest.mark.parametrize(
    ("text", "sign", "count"),
    [
        ("a*b - 49 * (a // 7) * (b // 7)", "=", 2),
        ("((a + 1) // 2) * ((b + 1) // 2) - 4 * ((a + 3) // 4) * ((b + 3) // 4)", "=", 2),
        ("400 - (a // 2) * (b // 2)", "≥", 1),
        ("400 - (a // 2) * (b // 2)", "≠", 1),
        ("a*b - 4 * (a // 2) * (b // 2) + 2 * (a // 40) * (b // 40)", "=", 1),
        ("a*b % 4", "=", 1),
    ],
)
def test_a_clause_is_split_by_name_only_if_that_says_the_same(text, sign, count):
    parts = ANY_SIZES.news_in([clause((text, sign))])
    points = [*POINTS, *grid("ab", [40, 41, 80])]
    kept = [sizes for sizes in points if all(satisfied(part, sizes) for part in parts)]
    assert (len(parts), kept) == (count, where([(text, sign)], points))
