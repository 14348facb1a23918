"""Sizes that are baked into a branch, a loop's body, or a loop's number of rounds."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

from armviz import layers as L
from armviz.core.dims.dim import Dim, named
from armviz.core.dims.relations import names_in
from armviz.core.execution.subgraph import Subgraph, subgraphs_of
from armviz.core.inference.counts import is_open
from armviz.core.inference.operand import Operand
from armviz.core.inference.rules import infer
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.names import short_name
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import INDICES
from armviz.core.tensors.shapes import Dims, is_known
from armviz.rewrites.resizing.followers.place import Option, Place, UnclearError
from armviz.rewrites.resizing.obstacles import fixed_inputs


def holder(place: Place) -> Iterator[Option]:
    """Each subgraph is resized as a model of its own, to take any size on the changing axes."""
    if not (sizes := _baked_sizes(place, place.site.inputs)):
        return
    for size in sizes:
        if not size.atom and not size.names.isdisjoint(place.change.batches):
            raise UnclearError("cannot be checked on a batch that shares an axis", size)
    if isinstance(place.layer, L.Loop | L.While):
        _check_rounds(place)
    freed = {field: _freed(place, field) for field in place.before.subgraphs}
    option = place.with_fields(**freed)
    is_branch = isinstance(place.layer, L.If)
    if is_branch and place.site.input().partial_value is not None:
        yield option  # Sizes decide which branch runs, and the two may well differ.
        return
    stuck = _stuck_branches(place, freed, option) if is_branch else ()
    yield next(chain(stuck, _parted_results(place, option)), option)


def _baked_sizes(place: Place, operands: Iterable[Operand]) -> list[Dim]:
    sizes = (size for x in operands for size in x.fact.info.sizes or ())
    return [size for size in sizes if isinstance(size, Dim) and place.change.may_be_baked(size)]


def _check_rounds(place: Place) -> None:
    """A loop that was made to go along an axis would still stop at the old end."""
    inner = [site for network in place.site.subgraphs.values() for site in network.sites.values()]
    for site in [place.site, *(each for each in inner if isinstance(each.layer, L.Comparison))]:
        for limit in (x for x in _scalars_among(site.inputs) if isinstance(x, int) and x > 1):
            for size in place.seen.get(limit, ()):
                raise UnclearError(f"its limit of {limit} may have come from that size", size)
    told = (x for x in _scalars_among(place.site.inputs) if isinstance(x, Dim))
    followed = place.change.batches.union(*(size.names for size in told))
    for site in filter(_picks_at_run_time, inner):
        for size in _baked_sizes(place, site.data_inputs[:1]):
            if size not in (site.output.sizes or ()) and size.names - followed:
                raise UnclearError("its number of rounds may have come from that size", size)


def _scalars_among(operands: Iterable[Operand]) -> list[object]:
    """The whole numbers and formulas that are known."""
    held = (x.partial_value for x in operands if x.fact.info.dtype in INDICES)
    return [x.item() for x in held if x is not None and x.size == 1]


def _picks_at_run_time(site: Site) -> bool:
    pickers = (*(x for x in site.inputs if not x.is_data), *site.feeds.values())
    is_picking = isinstance(site.layer, L.Gather | L.GatherNd | L.Slice | L.StridedSlice)
    return is_picking and any(x.fact.array is None for x in pickers)


def _freed(place: Place, field: str) -> Subgraph:
    called, old = place.before.subgraphs[field], subgraphs_of(place.layer)[field]
    model, shapes = called.clone(), dict[str, Dims]()
    names = {
        named(symbol): named(f"batch{n}") for n, symbol in enumerate(sorted(place.change.batches))
    }
    batches = {*names.values()}
    for name in inputs_of(called):
        info, passed = called.info(Handle(name)), _passed(place, field, name)
        before, after = [*(info.sizes or ())], [*(info.sizes or ())]
        for axis, size in enumerate(passed if len(passed) == len(before) else ()):
            if isinstance(size, Dim) and before[axis] is not None:
                after[axis] = names.setdefault(size, named(f"size{len(names)}"))
                if not place.change.may_be_baked(size):
                    before[axis] = after[axis]
        if info.sizes is not None:
            info, shapes[name] = info.with_shape(tuple(before)), tuple(after)
        model.update(replace(called[name], layer=Input.of(info)))
    result = place.resize(model, shapes, batches)
    for node in map(called.__getitem__, old.inputs):  # An unread constant may have been removed.
        (result.update if node.name in result else result.add)(node)
    return old.edited(called, result, old.inputs)


def _passed(place: Place, field: str, argument: str) -> tuple[int | Dim | None, ...]:
    """The sizes of what an argument starts as. Empty if they are not known."""
    if (operand := place.layer.passed(place.site, field, argument)) is None:
        return ()
    sliced = place.layer.sliced_axis(place.site, operand)
    return tuple(size for axis, size in enumerate(operand.fact.info.sizes or ()) if axis != sliced)


def _stuck_branches(place: Place, freed: dict[str, Subgraph], option: Option) -> Iterator[Option]:
    """An If is valid while one branch is, so a branch that cannot follow must stop it outside."""
    for field, branch in freed.items():
        network = branch.bound([x.fact for x in place.site.data_inputs])
        for site in map(network.site, network.in_order(network.sites)):
            refused = [*filter(place.change.probe, site.conditions)]
            if refused or (site.errors and not place.before.subgraphs[field].errors()):
                reason = f"{short_name(network, site.node.name, 40)} {fixed_inputs(site)}"
                if isinstance(site.layer, L.EnsureShape) and site.layer.reason:
                    reason = site.layer.reason
                held = frozenset[str]().union(*map(names_in, refused)) or None
                yield option._replace(obstacle=f"in its {field}, {reason}", held=held)


def _parted_results(place: Place, option: Option) -> Iterator[Option]:
    """Branches or rounds may give different sizes, so no fault shows one that has stayed behind."""
    site = infer(option.node, {x.slot: x.fact for x in place.site.inputs}, place.site.options)
    if site.errors or any(map(place.change.probe, site.conditions)):
        return  # A layer inside names the obstacle.
    for old, new in zip(place.before.outputs, site.outputs, strict=True):
        if is_known(old.shape) and (new.sizes is None or any(map(is_open, new.sizes))):
            yield option._replace(obstacle="its branches or rounds would give different sizes")
