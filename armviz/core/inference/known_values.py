"""Small tensors that constants and shapes decide are worked out during inference."""

from typing import Any

import numpy as np

from armviz.core.cache import room_for
from armviz.core.errors import RunError
from armviz.core.inference.operand import Fact, NotKnown, Operand
from armviz.core.inference.site import Site
from armviz.core.inference.workload import results_of, run_workload
from armviz.core.tensors.dtypes import INTEGERS, Array, DataType
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import frozen

SMALL = 256
"""The most elements that inference computes for one tensor."""


def with_known_values(site: Site) -> tuple[Fact, ...]:
    """The site's facts, each with its value if that can be known now."""
    try:
        values = _known_values(site)
    except (RunError, NotKnown, OverflowError):  # The run reports it, if anyone asks for this.
        return site.facts
    if values is None:
        return site.facts
    return tuple(map(Fact.with_value, site.facts, values))


def known_entries(operand: Operand) -> Any:
    """An operand's values as a number or nested lists, with None for each that is unknown."""
    value = _partial_value(operand.fact)
    return None if value is None else value.tolist()


def _known_values(site: Site) -> list[Array] | tuple[Array, ...] | None:
    if not any(site.operands.values()):
        held = site.layer.infer_values(site)
        if isinstance(held, np.ndarray):
            return [held]
    if site.provisional or not all(map(_is_small, site.facts)):
        return None
    if (inferred := site.layer.infer_values(site)) is not None:
        return [_narrowed(inferred, site.facts[0])]
    operands = site.inputs
    if not any(operand.fact.value is not None for operand in operands):
        return None
    if all(operand.value is not None and operand.value.size <= SMALL**2 for operand in operands):
        return run_workload(site, {operand.slot: operand.value for operand in operands})
    if site.layer.moves_data():
        return _moved_entries(site)
    return _pointwise_entries(site) if site.layer.is_pointwise else None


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
    """Compute with partly known sizes: twice `[?, 3]` is `[?, 6]`."""
    if len(site.facts) != 1 or not any(map(_is_partial, site.inputs)):
        return None
    stand_ins, unknown = {}, np.False_
    for operand in site.inputs:
        value = _partial_value(operand.fact)
        if value is None or not (operand.is_data or operand.rank == 0 or _is_mask(operand)):
            return None
        gaps = np.equal(value, np.array(None))
        stand_ins[operand.slot] = np.where(gaps, 1, value).astype(operand.dtype.numpy)
        unknown = unknown | gaps
    (result,) = run_workload(site, stand_ins)
    if np.shape(unknown) != result.shape:
        return None
    return [_narrowed(np.where(unknown, np.array(None), result), site.facts[0])]


def _is_partial(operand: Operand) -> bool:
    return operand.fact.value is not None and operand.value is None


def _is_mask(operand: Operand) -> bool:
    return operand.dtype is DataType.Boolean


def _is_small(fact: Fact) -> bool:
    return is_known(fact.info.shape) and room_for(fact.info.shape, 1) <= SMALL


def _partial_value(fact: Fact) -> Array | None:
    if fact.value is not None:
        return fact.value if room_for(fact.value.shape, 1) <= SMALL**2 else None
    shape = fact.info.shape
    return np.full(shape, None) if is_known(shape) and _is_small(fact) else None


def _narrowed(values: Any, fact: Fact) -> Array:
    """An object array in the tensor's own type, once none of its entries is unknown."""
    assert is_known(fact.info.shape)
    entries = np.asarray(values, object).reshape(fact.info.shape)
    if None in entries.ravel().tolist():
        return frozen(entries)
    return frozen(entries.astype(fact.info.dtype.numpy))
