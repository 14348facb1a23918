"""Proposals for inputs whose sizes do not work: have the model follow, or take sizes that do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from armviz.analysis.causes.input_edits import InputEdit
from armviz.analysis.causes.named_sizes import breaches, pinned_sizes
from armviz.analysis.conditions.choosing import nearest_sizes, sample_sizes
from armviz.core.dims.dim import named
from armviz.core.errors import ArmvizError
from armviz.core.execution.run import Progress
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.edits import Edit, Fix, SetFields
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import set_sizes, sizes_of
from armviz.core.tensors.shapes import Dims, format_shape
from armviz.core.text import listing
from armviz.rewrites.resizing.resize import ResizeInputs, resized

Shapes: TypeAlias = dict[str, Dims]


@dataclass(frozen=True)
class SetSizes:
    sizes: Mapping[str, int | None]

    def apply(self, network: Network) -> None:
        set_sizes(network, self.sizes)


def followed(network: Network, edits: list[InputEdit]) -> Iterator[Fix]:
    """A new batch for one input may be meant for all that have a batch of 1."""
    if not all(edit.keeps_rank for edit in edits):
        return
    shapes: Shapes = {edit.name: edit.after.sizes for edit in edits}
    batches = (
        e.after.shape[0] for e in edits if e.after.shape and _has_batch_of_one(e.before.shape)
    )
    if (batch := next(batches, 1)) != 1:
        others: Shapes = {
            name: (batch, *layer.sizes[1:])
            for name, layer in inputs_of(network).items()
            if name not in shapes and layer.sizes and _has_batch_of_one(layer.shape)
        }
        if others:
            yield from _resizings(network, shapes | others)
    yield from _resizings(network, shapes)


def followed_batch(network: Network) -> Iterator[Fix]:
    """For a file whose inputs were given a larger batch, while its layers kept a batch of 1."""
    inputs = inputs_of(network)
    if shapes := {n: x.sizes for n, x in inputs.items() if x.shape and (x.shape[0] or 0) > 1}:
        single = network.clone()
        for name, sizes in shapes.items():
            SetFields(name, {"shape": (1, *(sizes or ())[1:])}).apply(single)
        if not single.errors():
            yield _resizing(network, shapes)


def followed_nearby(
    network: Network, edits: list[InputEdit], progress: Progress | None
) -> Iterator[Fix]:
    """Free the edited sizes, and take the nearest that the freed model's conditions allow."""
    free: Shapes = {}
    wanted: dict[str, int] = {}
    for edit in edits:
        old, new = edit.before.sizes or (), list(edit.after.sizes or ())
        if not edit.keeps_rank:
            return
        for axis, size in enumerate(new):
            if isinstance(size, int) and size != old[axis] and (axis or old[axis] != 1):
                new[axis] = named(label := f"{old[axis]} to {size}")
                wanted[label] = size
        free[edit.name] = tuple(new)
    try:
        sizes = wanted and nearest_sizes(resized(network, free, progress=progress), wanted)
    except ArmvizError:
        return
    if sizes and sizes != wanted:
        numbers: dict[object, int] = {named(label): size for label, size in sizes.items()}
        shapes: Shapes = {
            n: tuple(numbers.get(d, d) for d in dims or ()) for n, dims in free.items()
        }
        if any(shapes[edit.name] != edit.before.sizes for edit in edits):
            for fix in _resizings(network, shapes):
                yield Fix(f"{fix.title}, the nearest that works", fix.edits)


def freed(network: Network, names: list[str]) -> Iterator[Fix]:
    """Have what is baked into the model follow these names. Sizes that are set stay so."""
    shapes = {name: x.unsized().sizes for name, x in inputs_of(network).items() if x.formulas}
    given = _sizes_set(network)
    edits: tuple[Edit, ...] = (ResizeInputs(shapes), SetSizes(given))
    title = f"Free {listing(map(named, names))}: make the sizes baked into the model follow"
    yield Fix(title, edits, changes_results=False)


def followed_names(network: Network) -> Iterator[Fix]:
    """Free the names that are set to another size than the baked one; or else bake that size."""
    sizes = sizes_of(network)
    pins = pinned_sizes(network).items()
    if names := [name for name, pin in pins if sizes.get(name) not in (None, pin.value)]:
        yield from freed(network, names)
        yield _resizing(network, {n: x.sizes for n, x in inputs_of(network).items() if x.formulas})


def nearest_named(network: Network) -> Iterator[Fix]:
    """It also brings into line the inputs that disagree about a name."""
    given = _sizes_set(network)
    for sizes in filter(None, _working_sizes(network, given)):
        changes = {name: sizes[name] for name, size in given.items() if size != sizes[name]}
        values = (f"{named(name)} to {size}" for name, size in (changes or given).items())
        remark = ", the nearest that works" if changes else " in every input"
        yield Fix(f"Set {listing(values, most=4)}{remark}", (SetSizes(given | changes),))


def _working_sizes(network: Network, given: dict[str, int]) -> Iterator[dict[str, int] | None]:
    """With one name changed, the least change first; then with any; then from small ones."""
    singles = (nearest_sizes(network, given, fixed=given.keys() - {name}) for name in given)
    yield from sorted(filter(None, singles), key=lambda s: sum(abs(s[n] - given[n]) for n in s))
    yield nearest_sizes(network, given)
    small = sample_sizes(network.unsized()) or {}
    broken = {name for breach in breaches(network) for name in breach.names} & small.keys()
    yield nearest_sizes(network, given | {name: small[name] for name in broken})


def fixed(network: Network, names: list[str]) -> Iterator[Fix]:
    """Say in the inputs that these sizes are not free after all."""
    pins = {name: pinned_sizes(network)[name].value for name in names}
    edits = []
    for name, layer in inputs_of(network).items():
        numbers = {a: n for a, f in layer.formulas.items() if (n := f.evaluate(pins)) is not None}
        if numbers:
            fields = {
                "shape": [numbers.get(a, size) for a, size in enumerate(layer.shape or ())],
                "size_names": ["" if a in numbers else n for a, n in enumerate(layer.size_names)],
                "resizable": [axis for axis in layer.resizable if axis not in numbers],
            }
            edits.append(SetFields(name, fields))
    values = listing(f"{value} for {named(name)}" for name, value in pins.items())
    yield Fix(f"Take only {values}", tuple(edits), changes_results=False)


def _resizings(network: Network, shapes: Shapes) -> Iterator[Fix]:
    """First so that the named sizes stay free, and are only set to these numbers."""
    plain, inputs = _resizing(network, shapes), inputs_of(network)
    free: Shapes = {}
    sizes = _sizes_set(network)
    for name, dims in shapes.items():
        names = {axis: own for axis, own in inputs[name].formulas.items() if own.atom}
        free[name] = tuple(names.get(axis, size) for axis, size in enumerate(dims or ()))
        given = ((names[axis], size) for axis, size in enumerate(dims or ()) if axis in names)
        sizes |= {str(own.atom): size for own, size in given if isinstance(size, int)}
    if free != shapes:
        yield replace(plain, edits=(ResizeInputs(free), SetSizes(sizes)))
    yield plain


def _resizing(network: Network, shapes: Shapes) -> Fix:
    each = (f"{short_name(network, name)} of {format_shape(dims)}" for name, dims in shapes.items())
    title = f"Resize the model for {listing(each, most=2)}"
    return Fix(title, (ResizeInputs(shapes),), changes_results=False)


def _has_batch_of_one(shape: tuple[int | None, ...] | None) -> bool:
    return shape is not None and len(shape) > 1 and shape[0] == 1


def _sizes_set(network: Network) -> dict[str, int]:
    return {name: size for name, size in sizes_of(network).items() if size is not None}
