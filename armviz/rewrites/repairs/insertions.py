"""Proposals that insert a layer on an edge."""

import math
from collections.abc import Iterator
from itertools import dropwhile, permutations

from armviz.analysis.causes.narration import spelled
from armviz.analysis.causes.operands import blamed_operands
from armviz.analysis.explain.axes import channel_moves
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.ir.edits import Fix, Insert
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.tensors.shapes import format_shape, is_known, without_ones
from armviz.core.tensors.tensor import TensorInfo
from armviz.layers.movement.pad import Pad
from armviz.layers.movement.slice import Slice
from armviz.layers.movement.transpose import Transpose
from armviz.layers.shape.reshape import Reshape
from armviz.rewrites.repairs.declarations import needs_shapes
from armviz.rewrites.repairs.sizes import goals

_SIZE_CLASHES = (Code.SHAPE_MISMATCH, Code.BROADCAST)
_MOST_AXES = 5
_RANKS = range(1, _MOST_AXES + 1)


def insertion(
    network: Network,
    name: str,
    operand: Operand,
    layer: Layer,
    result: TensorInfo,
    purpose: str,
    changes_results: bool = True,
) -> Fix:
    """Put `layer`, which gives `result`, before an input of the layer `name`."""
    declared: TensorInfo | None = result
    if not needs_shapes(network):
        declared = None if result.same_encoding(operand.fact.info) else result.with_shape(None)
    edit = Insert(name, operand.slot, layer, layer.kind.lower(), declared)
    title = f"Insert a {layer.kind} {purpose} before {short_name(network, name)}.{operand.slot}"
    return Fix(title, (edit,), changes_results)


def rearranged(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """The missing Transpose or Reshape."""
    site, name = network.site(diagnostic.layer), diagnostic.layer
    for operand, order in _orders(site, diagnostic):
        result = operand.fact.info.with_shape(tuple(operand.shape[axis] for axis in order))
        layer, purpose = Transpose(dim_mappings=order), spelled(order)
        yield insertion(network, name, operand, layer, result, purpose)
    for operand, shape in _shapes(site, diagnostic):
        result, purpose = operand.fact.info.with_shape(shape), f"to {format_shape(shape)}"
        regroups = _without_leading_ones(shape) != _without_leading_ones(operand.known_shape)
        reshape = Reshape(target_shape=shape)
        yield insertion(network, name, operand, reshape, result, purpose, regroups)


def _orders(site: Site, diagnostic: Diagnostic) -> Iterator[tuple[Operand, tuple[int, ...]]]:
    """Axis orders that bring the wanted sizes to the clashing axes, the usual one first."""
    for operand, goal in reversed(list(goals(site, diagnostic))):
        rank, shape = operand.rank, operand.shape
        if not 2 <= rank <= _MOST_AXES:
            continue
        usual = channel_moves(rank)
        orders = sorted(
            (o for o in permutations(range(rank)) if all(shape[o[a]] == goal[a] for a in goal)),
            key=lambda o: (o not in usual, sum(source != axis for axis, source in enumerate(o))),
        )
        if diagnostic.code in _SIZE_CLASHES:  # The sizes that agree must stay where they are.
            kept = [axis for axis in range(rank) if axis not in goal]
            orders.sort(key=lambda o: any(shape[o[axis]] != shape[axis] for axis in kept))
        if orders:
            yield operand, orders[0]


def _shapes(site: Site, diagnostic: Diagnostic) -> Iterator[tuple[Operand, tuple[int, ...]]]:
    """Shapes with as many elements: another input's, or an input's own at another rank."""
    is_rank = diagnostic.code in (Code.RANK, Code.ARMNN_REFUSES)
    if not (is_rank or diagnostic.code in (*_SIZE_CLASHES, Code.CHANNELS)):
        return
    blamed = blamed_operands(site, diagnostic)
    shapes = {o: shape for o in blamed if is_known(shape := o.fact.info.shape)}
    known = {o: shape for o, shape in shapes.items() if math.prod(filter(None, shape)) < 2**63}
    for operand, shape in sorted(known.items(), key=lambda item: len(item[1])):
        count, cores = math.prod(shape), (_without_leading_ones(shape), without_ones(shape))
        options = [other for other in known.values() if math.prod(other) == count]
        if is_rank:
            options += [(1,) * (rank - len(core)) + core for core in cores for rank in _RANKS]
            options += [(*shape, 1), (*shape[:1], math.prod(shape[1:]))]
            options += [(math.prod(shape[:n]), *shape[n:]) for n in range(2, len(shape) + 1)]
        elif diagnostic.code is Code.BROADCAST and len(shape) == 1:  # one value a channel
            options += [(*shape, *[1] * ones) for ones in range(1, _MOST_AXES - len(shape))]
        elif not operand.is_data:
            options += [(count,)]
        yield from ((operand, option) for option in dict.fromkeys(options) if option != shape)


def _without_leading_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(dropwhile(lambda size: size == 1, shape))


def padded_or_cropped(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Where two branches differ by a border, as after pooling an odd size, add or remove it."""
    if diagnostic.code not in _SIZE_CLASHES:
        return
    for operand, goal in goals(network.site(diagnostic.layer), diagnostic):
        shape = operand.fact.info.shape
        if not is_known(shape) or any(2 * abs(goal[a] - shape[a]) > shape[a] for a in goal):
            continue
        wanted = tuple(goal.get(axis, size) for axis, size in enumerate(shape))
        gaps = [new - old for new, old in zip(wanted, shape, strict=True)]
        layer: Layer = Slice(begin=[-gap // 2 for gap in gaps], size=wanted)
        if max(gaps) > 0:
            layer = Pad(pad_list=[(gap // 2, gap - gap // 2) for gap in gaps])
        result, purpose = operand.fact.info.with_shape(wanted), f"to {format_shape(wanted)}"
        yield insertion(network, diagnostic.layer, operand, layer, result, purpose)
