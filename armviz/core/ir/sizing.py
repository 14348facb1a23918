"""Setting and releasing named sizes. They are kept in the shapes of the Inputs that have them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from armviz.core.dims.dim import Dim
from armviz.core.errors import NotFoundError, UsageError
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.text import suggestion

_MOST_TRIED = 2**16


def sizes_of(network: Network) -> dict[str, int | None]:
    """Each name, in the inputs' order, with its size. Where inputs disagree, the first counts."""
    axes = [
        (formula, (layer.shape or ())[axis])
        for layer in inputs_of(network).values()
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
    fitting = np.flatnonzero(formula.evaluate({**others, name: np.arange(_MOST_TRIED)}) == size)
    return int(fitting[0]) if fitting.size else None
