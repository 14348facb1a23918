"""Proposals that change a size where it was set: in a field, a list of sizes, or weights."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np

from armviz.analysis.causes.derivations import (
    Aspect,
    Property,
    operand_in,
    properties_of,
    site_of,
    within,
)
from armviz.analysis.causes.narration import spelled
from armviz.analysis.causes.operands import blamed_inputs, blamed_operands
from armviz.analysis.conditions.choosing import nearest_shapes
from armviz.core.execution.paths import LayerPath, network_in, site_at
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input
from armviz.core.ir.constants import holder_of
from armviz.core.ir.edits import Fix, SetData
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.fields import with_entry
from armviz.core.layer.node import Handle
from armviz.core.tensors.shapes import clashing_axes
from armviz.core.tensors.sizes import EntryTerm, FieldTerm
from armviz.core.tensors.tensor import Tensor, frozen
from armviz.core.text import listing
from armviz.rewrites.repairs.fields import set_fields
from armviz.rewrites.repairs.placing import placed
from armviz.rewrites.repairs.solving import Lever, formula_behind, levers

WantedSizes: TypeAlias = dict[int, int]
"""The sizes that some axes of one tensor should have."""
Adjustment: TypeAlias = list[Lever]
"""Changes on one layer that together meet a goal."""


def goals(site: Site, diagnostic: Diagnostic) -> Iterator[tuple[Operand, WantedSizes]]:
    """For each side of a clash, the sizes that would match the other side."""
    sides: dict[Operand, WantedSizes] = {}
    for operand, axis in blamed_inputs(site, diagnostic):
        if axis is not None and (size := operand.shape[axis]) is not None:
            sides.setdefault(operand, {})[axis] = size
    for operand, own in sides.items():
        others = [list(sizes.values()) for side, sizes in sides.items() if side is not operand]
        alike = (o for o in site.data_inputs if o.fact.info.rank == operand.rank)
        for wanted in others or ([o.shape[axis] or 0 for axis in own] for o in alike):
            sizes = [math.prod(wanted)] if len(own) == 1 else wanted
            if len(sizes) == len(own) and sizes != list(own.values()):
                yield operand, dict(zip(own, sizes, strict=True))


def restored(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Give an input the shape that its file declared, on the layer whose edit took it away."""
    prefix = diagnostic.path[:-1]
    for operand in blamed_operands(site_at(network, diagnostic.path), diagnostic.innermost):
        assert operand.source is not None
        site, shape = site_at(network, (*prefix, operand.source.layer)), operand.fact.info.shape
        declared = None if site.claim_holds else site.node.declaration(operand.source.index)
        if declared and declared.shape and shape and len(shape) == declared.rank:
            goal = {a: declared.shape[a] or 0 for a in clashing_axes(shape, declared.shape)}
            found = _adjustments(network, prefix, operand, goal)
            yield from _fixes(network, [a for a in found if _is_edited(network, a[0].prop)])


def matched(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """The nearest value of a field on the cause path that matches the other branch."""
    adjustments = all_adjustments(network, diagnostic)
    adjustments.sort(key=lambda adjustment: _reluctance(network, adjustment[0]))
    return _fixes(network, adjustments)


def nearest_inputs(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """The inputs' nearest shapes at which no layer fails, if only the clashing sizes change."""
    shapes = nearest_shapes(network) or {}
    blamed = {lever.prop for each in all_adjustments(network, diagnostic) for lever in each}
    for name, shape in shapes.items():
        axes = clashing_axes(network.info(Handle(name)).shape or (), shape)
        if any(Property(name, 0, Aspect.SIZE, axis) not in blamed for axis in axes):
            return
    fixes = [_set_fields(network, network.site(x), {"shape": new}) for x, new in shapes.items()]
    if fixes:
        title = listing(
            [fixes[0].title, *(f.title.removeprefix("Set ") for f in fixes[1:])], most=3
        )
        yield Fix(title, tuple(edit for fix in fixes for edit in fix.edits))


def all_adjustments(network: Network, diagnostic: Diagnostic) -> list[Adjustment]:
    site, prefix = site_at(network, diagnostic.path), diagnostic.path[:-1]
    if diagnostic.code is not Code.DECLARED_SHAPE:
        wanted = goals(site, diagnostic.innermost)
        return [each for goal in wanted for each in _adjustments(network, prefix, *goal)]
    found = [
        levers(network, Property(site.node.name, index, Aspect.SIZE, axis, prefix), size, stated)
        for index, (sizes, info) in enumerate(zip(site.sizes, site.outputs, strict=True))
        if sizes and info.shape and len(sizes) == info.rank
        for axis, (size, stated) in enumerate(zip(sizes, info.shape, strict=True))
        if stated is not None and size.differs_from(stated)
    ]
    return list(_combined(found))


def _adjustments(
    network: Network, prefix: LayerPath, operand: Operand, goal: WantedSizes
) -> Iterator[Adjustment]:
    return _combined(
        levers(network, *behind, wanted)
        for axis, wanted in goal.items()
        for prop in within(prefix, properties_of(operand, Aspect.SIZE, axis))
        if (behind := formula_behind(network, prop))
    )


def _combined(by_axis: Iterable[Iterable[Lever]]) -> Iterator[Adjustment]:
    """Adjustments to one layer that mend every axis, such as stride_y with stride_x."""
    tables: list[dict[LayerPath, list[Lever]]] = []
    for found in by_axis:
        tables.append({})
        for lever in found:
            if type(lever.term) in (FieldTerm, EntryTerm) or not lever.term.terms():
                tables[-1].setdefault(lever.prop.path, []).append(lever)
    for name in tables[0] if tables else ():
        if all(name in table for table in tables):
            options = zip(*(_options(table[name]) for table in tables), strict=False)
            yield from ([lever for part in parts for lever in part] for parts in options)


def _options(found: list[Lever]) -> list[Adjustment]:
    """Each lever by itself, and two pads that share the change equally; the least change first."""
    named = [lever for lever in found if lever.term.terms()] or found
    options = [[lever] for lever in named]
    shifts = [lever.shift for lever in named]
    for at, shift in enumerate(shifts[:-1]):
        if shift == shifts[at + 1] and shift % 2 == 0:
            halves = [
                lever._replace(value=lever.value - shift // 2) for lever in named[at : at + 2]
            ]
            options.insert(0, halves)
    return sorted(options, key=lambda adjustment: sum(abs(lever.shift) for lever in adjustment))


def _is_edited(network: Network, prop: Property) -> bool:
    """Whether this is the first layer to differ from the file."""
    network = network_in(network, prop.prefix)
    sites = network.sites
    if isinstance(network[prop.layer].layer, Input):
        return not all(sites[name].claim_holds for name in network.consumers(prop.layer))
    producers = network.producers(prop.layer)
    return not sites[prop.layer].claim_holds and all(sites[p].claim_holds for p in producers)


def _reluctance(network: Network, lever: Lever) -> tuple[bool, ...]:
    """Sorts first what the user most likely meant to change."""
    is_input = not site_of(network, lever.prop).operands
    is_entry = isinstance(lever.term, EntryTerm)
    return not _is_edited(network, lever.prop), lever.is_idle, is_input, is_entry


def _fixes(network: Network, adjustments: Iterable[Adjustment]) -> Iterator[Fix]:
    for adjustment in adjustments:
        prop = adjustment[0].prop
        inner, site = network_in(network, prop.prefix), site_of(network, prop)
        if fix := _field_fix(inner, site, adjustment) or _entry_fix(inner, site, adjustment):
            yield placed(network, prop.prefix, fix)


def _field_fix(network: Network, site: Site, adjustment: Adjustment) -> Fix | None:
    changes: dict[str, Any] = {}
    for _, term, value, _ in adjustment:
        if not isinstance(term, FieldTerm):
            return None
        low = site.layer.fields()[term.field].param.low
        if low is not None and value < low:
            return None
        old = changes.get(term.field, getattr(site.layer, term.field))
        changes[term.field] = with_entry(old, term.index, value)
    return _set_fields(network, site, changes)


def _set_fields(network: Network, site: Site, changes: dict[str, Any]) -> Fix:
    """An input whose data would no longer fit gets a sample."""
    layer, data = site.layer, site.node.data
    if isinstance(layer, Input) and layer.has_data(data):
        resized = layer.replace(**changes)
        if not resized.has_data(data):
            changes["sample"] = resized.with_sample(site.node.name).sample
    return set_fields(network, site, changes)


def _entry_fix(network: Network, site: Site, adjustment: Adjustment) -> Fix | None:
    """Change a constant that lists sizes."""
    terms = [lever.term for lever in adjustment if isinstance(lever.term, EntryTerm)]
    operand = operand_in(site, terms[0].slot) if len(terms) == len(adjustment) else None
    if operand is None or (holder := holder_of(network, operand.source)) is None:
        return None
    info, array = holder.data
    values = array.astype(object)
    for term, lever in zip(terms, adjustment, strict=True):
        values.flat[term.position] = lever.value
    if array.dtype.kind not in "iu" or np.abs(values.ravel()).max() > np.iinfo(array.dtype).max:
        return None
    edit = SetData(holder.name, Tensor(info, frozen(values.astype(array.dtype))))
    return Fix(f"Set {short_name(network, holder.name)} to {spelled(values.tolist())}", (edit,))
