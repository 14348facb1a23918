"""Small tensors that constants and shapes decide are worked out during inference."""

from itertools import repeat
from typing import Any

import numpy as np

from armviz.core.budget import room_for
from armviz.core.dims.dim import Dim
from armviz.core.dims.inquiry import Inquiry
from armviz.core.dims.quotient import Quotient
from armviz.core.dims.relations import Truth
from armviz.core.errors import RunError
from armviz.core.immutable import replaced
from armviz.core.inference.corners import corner_shape, corners_of
from armviz.core.inference.operand import Fact, NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.inference.workload import results_of, run_workload
from armviz.core.tensors.deferred import Deferred, Held
from armviz.core.tensors.dtypes import INDICES, INTEGERS, Array, DataType
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import frozen

SMALL = 256
"""The most elements that inference computes for one tensor."""


def with_known_values(site: Site) -> tuple[Fact, ...]:
    """The site's facts, each with its value, or else its corners, if that can be known now."""
    try:
        if not any(site.operands.values()):
            held = site.layer.infer_values(site)
            if isinstance(held, (np.ndarray, Deferred)):
                return (_with_value(site.facts[0], held, site),)
        if not may_have_values(site):
            return site.facts
        if site.domain is None:
            return _with_known_values(site)
        with Inquiry(site.domain):
            return _with_known_values(site)
    except (RunError, NotKnown, OverflowError):  # The run reports it, if anyone asks for this.
        return site.facts


def may_have_values(site: Site) -> bool:
    """Whatever the values of its inputs."""
    return _has_small_outputs(site) or _gives_indices(site)


def _with_known_values(site: Site) -> tuple[Fact, ...]:
    facts, values = site.facts, _known_values(site)
    if values is not None:
        facts = tuple(map(_with_value, facts, values, repeat(site)))
        if not any(map(_has_gaps, values)):
            return facts
    corners = _corners(site)
    return facts if corners is None else (replaced(facts[0], corners=corners, domain=site.domain),)


def is_formula(entry: object) -> bool:
    return isinstance(entry, (Dim, Quotient, Truth))


def known_entries(operand: Operand) -> Any:
    """An operand's values as a number or nested lists, with None for each that is unknown."""
    value = _partial_value(operand.fact)
    return None if value is None else value.tolist()


def _with_value(fact: Fact, value: Held, site: Site) -> Fact:
    return Fact(
        fact.info, fact.typed, value, fact.certain, site.domain if value.dtype == object else None
    )


def _known_values(site: Site) -> list[Array] | tuple[Array, ...] | None:
    if not _has_small_outputs(site):
        return None
    if (inferred := site.layer.infer_values(site)) is not None:
        return [_narrowed(inferred, site.facts[0])]
    operands = site.inputs
    held = [x.fact.value for x in operands if x.fact.value is not None]
    if not held:
        return None
    if len(held) == len(operands) and all(x.dtype != object and x.size <= SMALL**2 for x in held):
        return run_workload(site, {operand.slot: operand.value for operand in operands})
    if site.layer.moves_data():
        return _moved_entries(site)
    return _pointwise_entries(site) if site.layer.is_pointwise or site.layer.maps_values else None


def _moved_entries(site: Site) -> list[Array] | None:
    """Move partly known sizes along: Gather can pick the known 3 out of `[?, 3, ?, ?]`."""
    holds_sizes = site.output.dtype in INTEGERS or any(map(_is_partial, site.inputs))
    if not holds_sizes or site.output.is_quantized:
        return None
    inputs: list[Array | None] = []
    for operand in site.operands.values():
        if operand is None:
            inputs.append(None)
            continue
        value = _partial_value(operand.fact) if operand.is_data else operand.value
        if value is None:
            return None
        inputs.append(value.astype(object) if operand.is_data else value)
    results = results_of(site, inputs)
    return [_narrowed(result, fact) for result, fact in zip(results, site.facts, strict=True)]


def _pointwise_entries(site: Site) -> list[Array] | None:
    """Compute with partly known sizes: twice `[?, 3, seq]` is `[?, 6, 2·seq]`."""
    if len(site.facts) != 1 or not any(map(_is_partial, site.inputs)):
        return None
    values = [_partial_value(operand.fact) for operand in site.inputs]
    result = _entrywise(site, values)
    if result is None or result.shape != site.output.shape:
        return None
    return [_narrowed(result, site.facts[0])]


def _entrywise(site: Site, values: list[Array | None]) -> Array | None:
    """A pointwise layer on arrays that may hold formulas and None."""
    arrays = [value.astype(object) for value in values if value is not None]
    aligned = all(x.is_data or x.rank == 0 or _is_mask(x) for x in site.inputs)
    if len(arrays) < len(values) or not aligned:
        return None
    stand_ins, is_open = {}, np.False_
    for operand, array in zip(site.inputs, arrays, strict=True):
        gaps = np.asarray(_is_open(array), bool)
        stand_ins[operand.slot] = np.where(gaps, 1, array).astype(operand.dtype.numpy)
        is_open = is_open | gaps
    (numbers,) = run_workload(site, stand_ins)
    if np.shape(is_open) != numbers.shape:
        return None
    result, arrays = numbers.astype(object), [*np.broadcast_arrays(*arrays)]
    is_plain = not any(info.is_quantized for info in (site.output, *(x.info for x in site.inputs)))
    for at in map(tuple, np.argwhere(is_open)):
        result[at] = site.layer.infer_entry(site, *(x[at] for x in arrays)) if is_plain else None
    return result


def _corners(site: Site) -> Array | None:
    """The corners of indices that come from a range, so that a Gather can check them."""
    if not _gives_indices(site):
        return None
    shape, given = corner_shape(site.output.sizes), [corners_of(x.fact) for x in site.data_inputs]
    if shape is None or not given or any(each is None for each in given):
        return None
    if not site.layer.is_pointwise:
        corners = site.layer.infer_corners(site, *given)
    elif len(given) == len(site.inputs) and _has_corners(site) and _line_up(given, shape):
        corners = _entrywise(site, given)
    else:
        return None
    if corners is None or corners.shape != shape or _has_gaps(corners):
        return None
    return frozen(corners)


def _has_small_outputs(site: Site) -> bool:
    return not site.provisional and all(map(_is_small, site.facts))


def _gives_indices(site: Site) -> bool:
    return len(site.facts) == 1 and site.output.dtype in INDICES and not site.output.is_quantized


def _has_corners(site: Site) -> bool:
    return any(x.fact.corners is not None for x in site.inputs)


def _line_up(corners: list[Any], shape: tuple[int, ...]) -> bool:
    """A short axis and a long one may have one size, and yet not the same corners."""
    return all(
        n in (1, m) for x in corners for n, m in zip(x.shape[::-1], shape[::-1], strict=False)
    )


_is_open = np.frompyfunc(lambda entry: entry is None or is_formula(entry), 1, 1)


def _has_gaps(value: Array) -> bool:
    return value.dtype == object and None in value.ravel().tolist()


def _is_partial(operand: Operand) -> bool:
    return operand.fact.value is not None and operand.fact.value.dtype == object


def _is_mask(operand: Operand) -> bool:
    return operand.dtype is DataType.Boolean


def _is_small(fact: Fact) -> bool:
    return is_known(fact.info.shape) and room_for(fact.info.shape, 1) <= SMALL


def _partial_value(fact: Fact) -> Array | None:
    if fact.value is not None:
        return fact.array if room_for(fact.value.shape, 1) <= SMALL**2 else None
    shape = fact.info.shape
    return np.full(shape, None) if is_known(shape) and _is_small(fact) else None


def _narrowed(values: Any, fact: Fact) -> Array:
    """An object array in the tensor's own type, once each of its entries is a number."""
    assert is_known(fact.info.shape)
    entries = np.asarray(values, object).reshape(fact.info.shape)
    if any(entry is None or is_formula(entry) for entry in entries.flat):
        return frozen(entries)
    return frozen(entries.astype(fact.info.dtype.numpy))
