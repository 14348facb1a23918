"""A size as a formula of names: a sum of products of atoms, kept in one canonical form.

An atom is a name, or a floor, min or max of two formulas. Arithmetic gives a plain `int` whenever
the names cancel. What rests on the names' ranges is left to `bounds` and `domain`.
"""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, lru_cache
from numbers import Integral
from threading import Lock
from typing import Any, Literal, TypeAlias
from weakref import WeakValueDictionary

from armviz.core.text import printable

Monomial: TypeAlias = tuple["Atom", ...]
Terms: TypeAlias = dict[Monomial, int]
Kind: TypeAlias = Literal["name", "count", "floor", "min", "max"]

_MOST_TERMS = 32
_MOST_CHARACTERS = 2000
_MOST_BITS = 128

_remembered = lru_cache(maxsize=4096, typed=True)
"""A model does the same few sums at every layer."""


class Atom(str):
    """A factor that is no sum or product. As a string it is a key that hashes and sorts fast."""

    kind: Kind
    """A name is an input's size, at least 1. A count is a size that data decides, at least 0."""
    text: str
    operands: "tuple[Whole, ...]"
    names: frozenset["Atom"]
    """The names and counts in it."""


class Dim:
    """A size that depends on named sizes, such as `past + seq` or `⌈height/2⌉`.

    Equal formulas are one object, so they compare and hash by identity.
    """

    __array_ufunc__ = None  # A NumPy number on the left leaves the arithmetic to this class.

    terms: Terms

    def __new__(cls, terms: Terms) -> "Dim":
        dim = super().__new__(cls)
        dim.terms = terms
        with _INTERNING:
            return _INTERNED.setdefault(frozenset(terms.items()), dim)

    @cached_property
    def atoms(self) -> frozenset[Atom]:
        return frozenset(atom for monomial in self.terms for atom in monomial)

    @cached_property
    def names(self) -> frozenset[Atom]:
        """The names that it depends on. Each is a `str`."""
        return frozenset().union(*(atom.names for atom in self.atoms))

    @cached_property
    def key(self) -> str:
        """Text that no other formula has. Lengths mark the atoms, which may hold any sign."""
        return "".join(
            f"{coefficient:+}" + "".join(f"*{len(atom)}:{atom}" for atom in monomial)
            for monomial, coefficient in sorted(self.terms.items())
        )

    @property
    def atom(self) -> Atom | None:
        """The atom that this is, if it is no more than one."""
        (monomial, coefficient), *others = self.terms.items()
        return None if others or coefficient != 1 or len(monomial) != 1 else monomial[0]

    @property
    def rests_on_data(self) -> bool:
        return any(name.kind == "count" for name in self.names)

    def evaluate(self, sizes: Mapping[str, Any]) -> Any:
        """The number for these values of the names; None if one is missing. Arrays work too."""
        given = {name: _unbounded(sizes.get(name)) for name in self.names}
        if any(value is None for value in given.values()):
            return None
        try:
            return self.rebuilt(lambda atom: _value(atom, given))
        except ZeroDivisionError:
            return None

    def rebuilt(self, replacement: Callable[[Atom], Any]) -> Any:
        """The same sum of products, of something else in place of each atom."""
        values = {atom: replacement(atom) for atom in self.atoms}
        return sum(math.prod(map(values.__getitem__, m), start=c) for m, c in self.terms.items())

    def __add__(self, other: "Whole") -> "Whole":
        return _sum(self, other, 1) if other else self

    def __mul__(self, other: "Whole") -> "Whole":
        return self if other == 1 else _product(self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Whole":
        return _product(self, -1)

    def __sub__(self, other: "Whole") -> "Whole":
        return _sum(self, other, -1) if other else self

    def __rsub__(self, other: int) -> "Whole":
        return _sum(other, self, -1)

    def __floordiv__(self, other: "Whole") -> "Whole":
        return floor(self, other)

    def __rfloordiv__(self, other: int) -> "Whole":
        return floor(other, self)

    def __mod__(self, other: "Whole") -> "Whole":
        return self - self // other * other

    def __rmod__(self, other: int) -> "Whole":
        return other - other // self * self

    def __reduce__(self) -> tuple[Any, ...]:
        return Dim, (self.terms,)

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        terms = sorted(self.terms.items(), key=lambda t: (t[1] < 0, not t[0], _product_text(t[0])))
        signed = (f" {'−' if c < 0 else '+'} {_product_text(m, abs(c))}" for m, c in terms)
        text = "".join(signed)
        return text[3:] if text[1] == "+" else f"−{text[3:]}"


Whole: TypeAlias = int | Dim
"""A whole number, or a formula that gives one."""

_INTERNED: WeakValueDictionary[frozenset[tuple[Monomial, int]], Dim] = WeakValueDictionary()
_INTERNING = Lock()


def named(name: str) -> Dim:
    """The size of an input's axis that goes by this name."""
    name = printable(name).replace("”", '"')  # So that its text reads back as the same name.
    return _leaf(name, "name", name if name.isidentifier() and name != "None" else f"“{name}”")


def decided_by_data(key: str, label: str) -> Dim:
    """A size that only a run can tell. `key` tells it from all others, and `label` is shown."""
    return _leaf(f"\0#{key}", "count", f"#{label}")


def minimum(a: Whole, b: Whole) -> Whole:
    return _extreme("min", a, b)


def maximum(a: Whole, b: Whole) -> Whole:
    return _extreme("max", a, b)


@_remembered
def floor(a: Whole, b: Whole) -> Whole:
    """`a // b`. Whatever divides exactly is taken out of the floor."""
    if not isinstance(b, Dim):
        return _floor_by_number(a, operator.index(b)) if isinstance(a, Dim) else a // b
    factor = math.gcd(*b.terms.values())
    if (quotient := _exact_quotient(a, _from_terms(_scaled_down(b, factor)))) is not None:
        return quotient // factor
    shared = common_factor(a, b)
    if shared == 1:
        return _compound("floor", a, b)
    return floor(_cancelled(a, shared), _cancelled(b, shared))


COMPOUNDS: dict[str, Callable[[Whole, Whole], Whole]] = {
    "floor": floor,
    "min": minimum,
    "max": maximum,
}


def substituted(size: Whole, values: Mapping[Any, Whole]) -> Whole:
    """The formula with these in place of some atoms, however deep they lie."""

    def replacement(atom: Atom) -> Whole:
        if atom in values or not atom.operands:
            return values.get(atom, as_dim(atom))
        return COMPOUNDS[atom.kind](*(substituted(each, values) for each in atom.operands))

    return size if isinstance(size, int) else size.rebuilt(replacement)


@_remembered
def common_factor(*sizes: Whole) -> Whole:
    """The greatest single product that divides every term."""
    terms = [term for size in sizes for term in terms_of(size).items()]
    atoms = Counter(terms[0][0])
    for monomial, _ in terms:
        atoms &= Counter(monomial)
    return _from_terms([(tuple(sorted(atoms.elements())), math.gcd(*(c for _, c in terms)))])


def linear_in(size: Dim, atom: Atom) -> tuple[Whole, Whole] | None:
    """`p` and `q` such that the size is `p·atom + q`, unless the atom is squared."""
    if any(monomial.count(atom) > 1 for monomial in size.terms):
        return None
    rest = _from_terms(term for term in size.terms.items() if atom not in term[0])
    return (size - rest) // as_dim(atom), rest


def sides(size: Whole) -> tuple[Whole, Whole]:
    """`a` and `b`, with no minus sign in either, such that the size is `a − b`."""
    positive = _from_terms(term for term in terms_of(size).items() if term[1] > 0)
    return positive, positive - size


def is_unwieldy(size: Whole) -> bool:
    """Whether a formula is too long to help anyone. Left to grow, it would stall inference."""
    if not isinstance(size, Dim):
        return False
    is_huge = max(map(abs, size.terms.values())).bit_length() > _MOST_BITS
    return is_huge or len(size.terms) > _MOST_TERMS or len(size.key) > _MOST_CHARACTERS


def constant_term(size: Whole) -> int:
    return terms_of(size).get((), 0)


def terms_of(size: Whole) -> Terms:
    return size.terms if isinstance(size, Dim) else {(): operator.index(size)}


def as_dim(atom: Atom) -> Dim:
    return Dim({(atom,): 1})


def bracketed(size: object) -> str:
    """A size as text that can stand in a product: `(past + seq)`."""
    return f"({size})" if isinstance(size, Dim) and len(size.terms) > 1 else str(size)


@_remembered
def _sum(a: Whole, b: Whole, sign: int) -> Whole:
    signed = [(monomial, sign * coefficient) for monomial, coefficient in terms_of(b).items()]
    return _from_terms([*terms_of(a).items(), *signed])


@_remembered
def _product(a: Dim, b: Whole) -> Whole:
    return _from_terms(
        (tuple(sorted(left + right)), m * n)
        for left, m in a.terms.items()
        for right, n in terms_of(b).items()
    )


def _from_terms(terms: Iterable[tuple[Monomial, int]]) -> Whole:
    sums: Terms = {}
    for monomial, coefficient in terms:
        sums[monomial] = sums.get(monomial, 0) + coefficient
    kept = {monomial: coefficient for monomial, coefficient in sums.items() if coefficient}
    return Dim(kept) if any(kept) else kept.get((), 0)


def _scaled_down(size: Whole, factor: int) -> list[tuple[Monomial, int]]:
    return [(monomial, c // factor) for monomial, c in terms_of(size).items()]


def _cancelled(size: Whole, product: Whole) -> Whole:
    """Without a single product that divides every term."""
    atoms, scale = _leading_term(product)
    return _from_terms((_without(m, atoms), c // scale) for m, c in terms_of(size).items())


def _without(monomial: Monomial, atoms: Monomial) -> Monomial:
    return tuple(sorted((Counter(monomial) - Counter(atoms)).elements()))


def _floor_by_number(a: Dim, divisor: int) -> Whole:
    if divisor < 0:
        return -a // -divisor
    whole = _from_terms((m, c // divisor) for m, c in a.terms.items() if not (m and c % divisor))
    rest = a - whole * divisor
    if isinstance(rest, int):
        return whole
    factor = math.gcd(divisor, *(c for monomial, c in rest.terms.items() if monomial))
    if factor > 1:
        return whole + _from_terms(_scaled_down(rest, factor)) // (divisor // factor)
    if rest.terms[max(rest.terms)] < 0:
        return whole - (divisor - 1 - rest) // divisor
    for atom in sorted(rest.atoms):  # Halving twice is quartering.
        if atom.kind == "floor" and rest.terms.get((atom,)) == 1:
            inner, first = atom.operands
            if isinstance(first, int):
                return whole + (inner + (rest - as_dim(atom)) * first) // (first * divisor)
    return whole + _compound("floor", rest, divisor)


def _exact_quotient(a: Whole, b: Whole) -> Whole | None:
    """Long division, by falling degree. None if it leaves a remainder, or gets unwieldy."""
    quotient: Whole = 0
    divisor, scale = _leading_term(b)
    while a != 0:
        monomial, coefficient = _leading_term(a)
        if coefficient % scale or Counter(divisor) - Counter(monomial) or is_unwieldy(quotient):
            return None
        step = _from_terms([(_without(monomial, divisor), coefficient // scale)])
        quotient, a = quotient + step, a - step * b
    return quotient


def _leading_term(size: Whole) -> tuple[Monomial, int]:
    return max(terms_of(size).items(), key=lambda term: (len(term[0]), term[0]))


@_remembered
def _extreme(kind: Kind, a: Whole, b: Whole) -> Whole:
    if isinstance(gap := a - b, int):
        return a if (gap < 0) == (kind == "min") else b
    return _compound(kind, *sorted((a, b), key=lambda each: (isinstance(each, int), _key(each))))


@_remembered
def _leaf(key: str, kind: Kind, text: str) -> Dim:
    atom = Atom(key)
    atom.kind, atom.text, atom.operands, atom.names = kind, text, (), frozenset([atom])
    return as_dim(atom)


def _compound(kind: Kind, a: Whole, b: Whole) -> Dim:
    atom = Atom(f"\0{kind}({_key(a)},{_key(b)})")
    atom.kind, atom.operands = kind, (a, b)
    atom.text = _floor_text(a, b) if kind == "floor" else f"{kind}({a}, {b})"
    atom.names = frozenset().union(*(each.names for each in (a, b) if isinstance(each, Dim)))
    return as_dim(atom)


def _key(size: Whole) -> str:
    return size.key if isinstance(size, Dim) else str(size)


def _floor_text(a: Whole, b: Whole) -> str:
    if isinstance(b, Dim):
        return f"⌊{bracketed(a)}/{b if b.atom else f'({b})'}⌋"
    return f"⌈{bracketed(a - b + 1)}/{b}⌉" if constant_term(a) == b - 1 else f"⌊{bracketed(a)}/{b}⌋"


def _product_text(monomial: Monomial, coefficient: int = 1) -> str:
    factors = sorted(atom.text for atom in monomial)
    return "·".join(factors if factors and coefficient == 1 else [str(coefficient), *factors])


def _unbounded(size: Any) -> Any:
    """A NumPy integer as a Python one, which cannot overflow."""
    return int(size) if isinstance(size, Integral) else size


def _value(atom: Atom, sizes: Mapping[Atom, Any]) -> Any:
    if not atom.operands:
        return sizes[atom]
    a, b = (
        each if isinstance(each, int) else each.rebuilt(lambda inner: _value(inner, sizes))
        for each in atom.operands
    )
    if atom.kind == "floor":
        return a // b
    return b + (a - b) * (a < b if atom.kind == "min" else a > b)
