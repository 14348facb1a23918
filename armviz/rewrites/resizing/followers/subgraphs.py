"""Sizes that are baked into a branch or a loop's body."""

from collections.abc import Iterator
from dataclasses import replace

from armviz.core.dims.dim import Dim, named
from armviz.core.execution.subgraph import Subgraph, subgraphs_of
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.layer.node import Handle
from armviz.core.tensors.shapes import Dims
from armviz.layers.control._base import conditions_in
from armviz.rewrites.resizing.followers.place import Option, Place


def holder(place: Place) -> Iterator[Option]:
    """A subgraph that refuses the new sizes is resized as a model of its own, to take any."""
    called, refused = place.site.subgraphs, any(map(place.change.probe, place.site.conditions))
    stuck = (
        field
        for field, inner in called.items()
        if refused or inner.errors() or any(map(place.change.probe, conditions_in(inner)))
    )
    if freed := {x: _freed(place, x) for x in stuck if x in place.before.subgraphs}:
        yield place.with_fields(**freed)


def _freed(place: Place, field: str) -> Subgraph:
    called, old = place.before.subgraphs[field], subgraphs_of(place.layer)[field]
    model, names = called.clone(), dict[Dim, Dim]()
    for name in inputs_of(called):
        model.update(replace(called[name], layer=Input.of(called.info(Handle(name)))))
    shapes = {
        name: tuple(
            names.setdefault(new, named(f"size{len(names)}")) if isinstance(new, Dim) else own
            for own, new in zip(layer.sizes, passed, strict=True)
        )
        for name, layer in inputs_of(model).items()
        if layer.sizes and len(passed := _passed(place, field, name) or ()) == len(layer.sizes)
    }
    result = place.resize(model, shapes)
    for node in map(called.__getitem__, old.inputs):  # An unread constant may have been removed.
        (result.update if node.name in result else result.add)(node)
    return old.edited(called, result, old.inputs)


def _passed(place: Place, field: str, argument: str) -> Dims:
    operand = place.layer.passed(place.site, field, argument)
    if operand is None or (sizes := operand.fact.info.sizes) is None:
        return None
    sliced = place.layer.sliced_axis(place.site, operand)
    return tuple(size for axis, size in enumerate(sizes) if axis != sliced)
