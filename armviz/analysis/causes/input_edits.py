"""How a graph's inputs differ from those that it was made for, and which faults come of that."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import Enum, auto
from typing import Any, NamedTuple

from armviz.analysis.causes.derivations import Aspect, Property
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network, cached_on_network

ENCODING_FIELDS = ("dtype", "scale", "offset", "quantization_dim")


class Root(Enum):
    """What was edited. All the inputs' edits of one kind count as one cause."""

    ENCODING = auto()
    SHAPE = auto()
    NAMED_SIZES = auto()


class InputEdit(NamedTuple):
    name: str
    root: Root
    before: Input
    """The input without this edit, but with any others."""
    after: Input

    @property
    def undoing(self) -> dict[str, Any]:
        """The fields that it changed, with their old values."""
        return {f: old for f, old in vars(self.before).items() if old != getattr(self.after, f)}

    def as_it_was(self, network: Network) -> Input:
        """`before`, but with names for the sizes that have been set since, to tell the user."""
        made_for = network[self.name].made_for
        is_set = isinstance(made_for, Input) and made_for.shape != self.before.shape
        return self.before.unsized() if is_set else self.before

    @property
    def keeps_rank(self) -> bool:
        old, new = self.before.shape, self.after.shape
        return old is not None and new is not None and len(old) == len(new)

    @property
    def properties(self) -> list[Property]:
        if self.root is Root.ENCODING:
            return [Property(self.name, 0, aspect) for aspect in (Aspect.TYPE, Aspect.SCALE)]
        old, new = self.before.shape or (), self.after.shape or ()
        axes = [a for a in range(len(new)) if not self.keeps_rank or old[a] != new[a]]
        sizes = [Property(self.name, 0, Aspect.SIZE, axis) for axis in axes]
        return sizes if self.keeps_rank else [Property(self.name, 0, Aspect.RANK), *sizes]


@cached_on_network
def input_edits(network: Network) -> dict[Root, list[InputEdit]]:
    """A graph that was built by hand remembers no earlier input, so it has only sizes set."""
    edits: dict[Root, list[InputEdit]] = {root: [] for root in Root}
    inputs = inputs_of(network)
    users = Counter(size for layer in inputs.values() for size in _names_in(layer))
    shared = {size for size, count in users.items() if count > 1}
    for name, layer in inputs.items():
        for root, before in _without_each_edit(layer, network[name].made_for, shared):
            if before != layer:
                edits[root].append(InputEdit(name, root, before, layer))
    return {root: own for root, own in edits.items() if own}


def _names_in(layer: Input) -> set[str]:
    return {name for formula in layer.formulas.values() for name in formula.names}


def _without_each_edit(
    layer: Input, made_for: object, shared: set[str]
) -> Iterator[tuple[Root, Input]]:
    """`shared` are the names of the sizes that several inputs have."""
    if not isinstance(made_for, Input):
        yield Root.NAMED_SIZES, layer.unsized()
        return
    encoding = {field: getattr(made_for, field) for field in ENCODING_FIELDS}
    yield Root.ENCODING, layer.replace(**encoding)
    old, new = made_for.shape, layer.shape
    if old is not None and new is not None and len(old) == len(new):
        if any(old[axis] != new[axis] for axis in layer.formulas):
            yield Root.NAMED_SIZES, layer.unsized()
        fixed = made_for.unsized().shape or ()
        old = tuple(size if own is None else own for own, size in zip(fixed, new, strict=True))
        if old != new and shared.isdisjoint(_names_in(made_for)):
            # A named size that the file sets, as TFLite does a batch, changed with the others.
            stored = made_for.shape or ()
            old = tuple(n if own is None else own for own, n in zip(stored, old, strict=True))
    if old is not None and old != new:
        yield Root.SHAPE, layer.replace(shape=old, size_names=made_for.size_names)


def undone(network: Network, edits: Iterable[InputEdit]) -> Network:
    twin = network.clone()
    for edit in edits:
        twin.update(replace(network[edit.name], layer=edit.before))
    return twin


def root_of(network: Network, diagnostic: Diagnostic) -> Root | None:
    """The kind of edit without which an error would not be there."""
    fault = diagnostic.identity
    roots = input_edits(network) if diagnostic.is_error else ()
    return next((root for root in roots if fault in errors_due_to(network, root)), None)


def errors_due_to(network: Network, root: Root) -> Counter[object]:
    """By their identity. One inference tells for all of them."""
    known: dict[Root, Counter[object]] = network.memo.setdefault(errors_due_to, {})
    if root not in known:
        is_named = root is Root.NAMED_SIZES
        before = network.unsized() if is_named else undone(network, input_edits(network)[root])
        known[root] = errors_in(network) - errors_in(before)
    return known[root]


def errors_in(network: Network) -> Counter[object]:
    return Counter(found.identity for found in network.errors())
