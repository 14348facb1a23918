"""Setting and releasing named sizes. They are kept in the shapes of the Inputs that have them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from armviz.core.dims.dim import Dim
from armviz.core.errors import NotFoundError, UsageError
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.edits import SetFields
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import ShapeLike, as_dims
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import suggestion

_MOST_TRIED = 2**16


def sizes_of(network: Network) -> dict[str, int | None]:
    """Each name, in the inputs' order, with its size. Where inputs disagree, the first counts."""
    return sizes_in(inputs_of(network).values())


def sizes_in(inputs: Iterable[Input]) -> dict[str, int | None]:
    axes = [
        (formula, (layer.shape or ())[axis])
        for layer in inputs
        for axis, formula in layer.formulas.items()
    ]
    sizes: dict[str, int | None] = {
        str(name): None for formula, _ in axes for name in sorted(formula.names)
    }
    for formula, size in sorted(axes, key=lambda each: (len(each[0].names), not each[0].atom)):
        missing = [str(name) for name in formula.names if sizes[name] is None]
        if size is not None and len(missing) == 1:
            sizes[missing[0]] = _solved(formula, size, missing[0], sizes)
    return sizes


def set_sizes(network: Network, changes: Mapping[str, int | None]) -> None:
    """None releases a name. All the inputs change in one step."""
    sizes = sizes_of(network)
    for name, size in changes.items():
        if name not in sizes:
            raise NotFoundError(
                f"The graph has no size named {name!r}. {suggestion(str(name), sizes)}"
            )
        sizes[name] = _checked(name, size)

    def edit(draft: Network) -> None:
        for name, layer in inputs_of(network).items():
            if (sized := _with_sizes(layer, sizes, changes)) != layer:
                draft.update(replace(draft[name], layer=sized))

    network.change(edit)
    network.unsized()  # While the last inference may still be that of the free sizes.


def reshape_input(network: Network, name: str, shape: ShapeLike) -> None:
    """Edit an input's shape, and keep it in step with the inputs that share its names.

    A name in the shape takes the size that it has. A number in place of a name sets that name.
    """
    old, sizes = inputs_of(network)[name], sizes_of(network)
    if (new := old.replace(shape=shape)) != old:
        SetFields(name, {"shape": shape}).apply(network)
    given = as_dims(shape) or ()
    changes = {str(n): sizes.get(n) for size in given if isinstance(size, Dim) for n in size.names}
    for axis, formula in new.formulas.items():
        if formula.atom in formula.names and not isinstance(size := given[axis], Dim):
            changes[str(formula.atom)] = size
    set_sizes(network, changes)


def outputs_of(network: Network, name: str) -> list[TensorInfo]:
    """A layer's outputs, with their formulas in `dims` even where the named sizes are set."""
    infos = network.site(name).outputs
    if (unsized := network.unsized()) is network:
        return infos
    return [*map(_with_formulas, infos, unsized.site(name).outputs)]


def with_sizes_free(network: Network) -> Network:
    """A twin with no size set that has a name, or that data may change. To ask about only."""
    return network.twin("free sizes", _freed_inputs)


def _freed_inputs(network: Network) -> dict[str, Input]:
    inputs = inputs_of(network).items()
    freed = {name: layer.replace(shape=layer.fixed_shape).unsized() for name, layer in inputs}
    return {name: layer for name, layer in freed.items() if layer != network[name].layer}


def _with_formulas(info: TensorInfo, free: TensorInfo) -> TensorInfo:
    if info.sizes is None or free.sizes is None or info.rank != free.rank:
        return info
    pairs = zip(info.sizes, free.sizes, strict=True)
    dims = tuple(f if isinstance(f, Dim) and not f.rests_on_data else size for size, f in pairs)
    return info.with_shape(info.sizes, dims)


def _with_sizes(
    layer: Input, sizes: Mapping[str, int | None], changed: Mapping[str, object]
) -> Input:
    """Data of another size may still be fed: a named size stays resizable."""
    touched = {a: f for a, f in layer.formulas.items() if not f.names.isdisjoint(changed)}
    if not touched:
        return layer
    shape = [
        touched[a].evaluate(sizes) if a in touched else n for a, n in enumerate(layer.shape or ())
    ]
    return layer.replace(shape=shape, resizable=sorted({*layer.resizable, *touched}))


def _checked(name: str, size: object) -> int | None:
    if size is None:
        return None
    if isinstance(size, int | np.integer) and not isinstance(size, bool) and 0 <= size < 2**63:
        return int(size)
    raise UsageError(f"{name} takes a whole number that is not negative, or None, not {size!r}.")


def _solved(formula: Dim, size: int, name: str, others: Mapping[str, int | None]) -> int | None:
    """The value of a name, from that of an axis such as `8·h`."""
    if formula.atom == name:
        return size
    with np.errstate(all="ignore"):  # The name may stand in a divisor, and 0 is tried.
        fitting = np.flatnonzero(formula.evaluate({**others, name: np.arange(_MOST_TRIED)}) == size)
    return int(fitting[0]) if fitting.size else None
