"""Which axes of the inputs change, from what, and to what."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeAlias

from armviz.analysis.causes.input_edits import Root, input_edits, undone
from armviz.analysis.conditions.choosing import sample_sizes
from armviz.analysis.conditions.merging import conditions_of
from armviz.core.dims.dim import Dim, Whole, constant_term, named
from armviz.core.dims.relations import Clause, names_in, satisfied
from armviz.core.dims.solving import Allowed
from armviz.core.errors import NotFoundError, UsageError
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import input_named
from armviz.core.ir.sizing import set_sizes, sizes_of
from armviz.core.tensors.shapes import Dims, ShapeLike, as_dims, format_shape
from armviz.core.text import shorten, suggestion

Shapes: TypeAlias = dict[str, tuple[int | Dim | None, ...]]

_LONGEST_SIDE = 4097


@dataclass(frozen=True)
class Symbol:
    """One or more axes of the inputs that change together."""

    old: int
    new: Whole
    place: tuple[str, int]
    """An input and an axis that has it."""
    may_be_baked: bool
    """False for a size that is free already, whose `old` is only a sample."""
    is_batch: bool


class Change:
    """The inputs of a network before and after resizing, and as formulas of symbols in between."""

    def __init__(
        self, network: Network, shapes: Mapping[str, ShapeLike], batches: Container[Dim] = ()
    ) -> None:
        """A first size of 1 is a batch, and so is one that becomes any of `batches`."""
        targets = _targets(network, shapes)
        self.given = {input_named(network, name) for name in shapes}
        self.before = _at_working_sizes(network)
        self.symbols: dict[str, Symbol] = {}
        self.formulas: Shapes = {}
        keys: dict[object, str] = {}
        limited = _limited_names(network)
        for name, layer in inputs_of(self.before).items():
            formulas = list[int | Dim | None](layer.shape or ())
            for axis, (old, new) in enumerate(zip(layer.shape or (), targets[name], strict=True)):
                if old is None or new is None or old == new:
                    formulas[axis] = new
                    continue
                if not old:  # Every bound would pass for the end of such an axis.
                    shape = format_shape(layer.shape)
                    raise UsageError(f"A model cannot grow from nothing, but {name} is {shape}.")
                was = layer.formulas.get(axis)
                symbol = keys.setdefault((old, new), f"s{len(keys)}")
                is_batch = old == 1 and (axis == 0 or new in batches)
                may_be_baked = is_batch or was is None or not was.names.isdisjoint(limited)
                if is_batch or symbol not in self.symbols:
                    self.symbols[symbol] = Symbol(old, new, (name, axis), may_be_baked, is_batch)
                formulas[axis] = named(symbol)
            self.formulas[name] = tuple(formulas)
        self.old_values = {name: symbol.old for name, symbol in self.symbols.items()}
        self.batches = frozenset(name for name, symbol in self.symbols.items() if symbol.is_batch)

    def old(self, size: Whole | None) -> int | None:
        return size.evaluate(self.old_values) if isinstance(size, Dim) else size

    def may_be_baked(self, size: Whole | None) -> bool:
        """Whether a constant that equals this formula's old value may have stood for it."""
        if not isinstance(size, Dim) or size.rests_on_data:
            return False
        return any(self.symbols[name].may_be_baked for name in size.names & self.symbols.keys())

    def probe(self, clause: Clause) -> dict[str, int] | None:
        """Sizes that are wanted and that a clause refuses, if there are any.

        It must hold for the same reason as before. A size that is to be free must have some value
        besides its old one.
        """
        if not names_in(clause) <= self.symbols.keys():
            return None
        clause = frozenset(each for each in clause if each.holds(self.old_values))
        sizes = {n: s.new if isinstance(s.new, int) else s.old for n, s in self.symbols.items()}
        free = [name for name in names_in(clause) if isinstance(self.symbols[name].new, Dim)]
        for name in sorted(free):
            old = self.symbols[name].old
            others = [{**sizes, name: n} for n in (2 * old, old // 2) if n > 1]
            if not any(satisfied(clause, each) for each in others):
                return others[0]
        return None if free or satisfied(clause, sizes) else sizes


def _targets(network: Network, shapes: Mapping[str, ShapeLike]) -> Shapes:
    """Every input's new shape. One that is not given follows those that share its names."""
    inputs = inputs_of(network)
    if not isinstance(shapes, Mapping):
        example = f"{{{next(iter(inputs), 'x')!r}: (4, 224, 224, 3)}}"
        raise UsageError(
            f"Shapes go by input name, as in {example}, not {shorten(repr(shapes), 60)}."
        )
    given: Shapes = {}
    follows: dict[Dim, int | Dim | None] = {}
    for key, shape in shapes.items():
        if (name := input_named(network, key)) not in inputs:
            raise NotFoundError(f"The graph has no input {key!r}. {suggestion(str(key), inputs)}")
        given[name] = _checked(name, inputs[name], as_dims(shape))
        follows = {
            formula: given[name][a] for a, formula in inputs[name].formulas.items()
        } | follows

    def followed(layer: Input) -> tuple[int | Dim | None, ...]:
        sizes, formulas = layer.sizes or (), layer.formulas
        return tuple(
            follows.get(formulas[a], n) if a in formulas else n for a, n in enumerate(sizes)
        )

    return {name: given.get(name) or followed(layer) for name, layer in inputs.items()}


def _checked(name: str, layer: Input, dims: Dims) -> tuple[int | Dim | None, ...]:
    if layer.shape is None:
        raise UsageError(f"{name} has no rank to resize from. Set its shape with edit().")
    if dims is None or len(dims) != len(layer.shape):
        raise UsageError(
            f"{name} is {format_shape(layer.sizes)}, so it needs {len(layer.shape)} sizes, "
            f"not {format_shape(dims)}."
        )
    if 0 in dims and not all(n != 0 or axis in layer.formulas for axis, n in enumerate(dims)):
        raise UsageError(
            f"A model cannot be resized to nothing, but {name} is {format_shape(dims)}."
        )
    unnamed = (layer.formulas.get(a) or named(f"{name}_{a}") for a in range(len(dims)))
    return tuple(own if size is None else size for size, own in zip(dims, unnamed, strict=True))


def _limited_names(network: Network) -> set[str]:
    """The names for which the model works at only a few sizes."""
    tests = ((each.names, each.test) for each in conditions_of(network))
    return {name for names, test in tests for name in names if _is_narrow(test)}


def _is_narrow(test: Allowed | frozenset[Clause]) -> bool:
    if isinstance(test, Allowed):
        return test.high is not None and test.low > test.high // 2
    return any(map(fixes_a_product, test))


def fixes_a_product(clause: Clause) -> bool:
    """Such as `⌊H/16⌋·⌊W/16⌋ is 196`."""
    equations = (gap for gap, sign in clause if sign == "=" and constant_term(gap))
    return any(len(monomial) > 1 for gap in equations for monomial in gap.terms)


def _at_working_sizes(network: Network) -> Network:
    """With a number for every size of the inputs, at which it has no fault if there is one."""
    edits = [edit for edit in input_edits(network).get(Root.SHAPE, ()) if edit.keeps_rank]
    before = min(undone(network, edits), network.clone(), key=error_count)
    for name, layer in inputs_of(before).items():  # An edit may have set a size that never worked.
        if (layer := layer.unsized()) is not before[name].layer:
            before.update(replace(before[name], layer=layer))
    if sizes_of(before):
        set_sizes(before, _likely_sizes(before, sizes_of(network)))
    return min(_earlier_versions(before), key=error_count) if error_count(before) else before


def _likely_sizes(network: Network, given: Mapping[str, int | None]) -> dict[str, int]:
    """Where only the product of two sides is baked, they are those that are set, or a square's."""
    sample, conditions = sample_sizes(network) or {}, conditions_of(network)
    products = (each for each in conditions if len(each.names) > 1 and _is_narrow(each.test))
    batches = {str(layer.formulas.get(0)) for layer in inputs_of(network).values()}
    sides = {name for each in products for name in each.names} - batches
    as_set = {name: given.get(name) or 0 for name in sides}
    squares = (dict.fromkeys(sides, size) for size in range(2, _LONGEST_SIDE if sides else 0))
    options = (sample | each for each in chain([as_set], squares) if all(each.values()))
    return next((sizes for sizes in options if all(c.holds(sizes) for c in conditions)), sample)


def _earlier_versions(network: Network) -> Iterator[Network]:
    """The network, and what it may have been before an edit of its inputs' sizes broke it."""
    yield network
    single = network.clone()
    for name, layer in inputs_of(network).items():
        if layer.shape and len(layer.shape) > 1:
            single.update(replace(network[name], layer=layer.replace(shape=(1, *layer.shape[1:]))))
    if not single.errors():
        yield single


def error_count(network: Network) -> int:
    return len(network.errors())
