"""Names for the free sizes that a file leaves unnamed."""

from collections.abc import Container, Sequence
from itertools import count

from armviz.core.tensors.shapes import Shape

_NO_NAMES = frozenset({"", "?", "*", "-1", "None", "none"})
"""What converters write where they mean no name. Two such sizes need not be equal."""


def size_names(
    shape: Shape,
    free: Container[int],
    taken: set[str],
    given: Sequence[str] = (),
    *,
    channels_last: bool = False,
) -> tuple[str, ...]:
    """A name for each free axis, which is added to `taken`. Inputs share only their batch."""
    names = []
    for axis in range(len(shape or ())):
        name = given[axis] if axis < len(given) and axis in free else ""
        if axis in free and name in _NO_NAMES:
            name = _usual_name(shape or (), axis, channels_last)
            numbered = (f"{name}_{n}" if n > 1 else name for n in count(1))
            name = next(each for each in numbered if each == "batch" or each not in taken)
        taken.add(name)
        names.append(name)
    return tuple(names) if any(names) else ()


def _usual_name(shape: tuple[int | None, ...], axis: int, channels_last: bool) -> str:
    if len(shape) == 4:
        is_last = channels_last or (shape[1] is None and shape[3] is not None)
        return (
            "batch height width channels" if is_last else "batch channels height width"
        ).split()[axis]
    if axis == 0 and len(shape) > 1:
        return "batch"
    return "length" if axis <= 1 else "size"
