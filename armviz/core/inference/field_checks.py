"""The checks that a field's own metadata gives: its least value, its choices and its length."""

from functools import cache
from typing import Any, cast

from armviz.core.dims.dim import Dim
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.site import Site
from armviz.core.layer.base import Layer
from armviz.core.layer.fields import Field, entries, fields_of, with_entry
from armviz.core.tensors.sizes import Size
from armviz.core.text import listing


def fields_in_range(site: Site) -> bool:
    """Report each field that is out of its range. A shape rule runs only if none is."""
    reported = len(site.diagnostics)
    for field in _limited_fields(cast(type, type(site.layer))):
        value, low = getattr(site.layer, field.name), field.param.low
        is_placeholder = site.layer is site.node.layer and field.name in site.feeds
        if value is None or is_placeholder:
            continue
        if field.param.choices:
            _check_choice(site, field, value)
        elif low is not None and (field.depth or isinstance(value, Dim) or not value >= low):
            _check_low(site, field, value, low)
        if field.param.per_axis and field.name in _users_lists(cast(type, type(site.layer))):
            _check_length(site, field, value)
    return len(site.diagnostics) == reported


@cache
def _limited_fields(layer_class: type) -> list[Field]:
    fields, lists = fields_of(layer_class).values(), _users_lists(layer_class)
    return [f for f in fields if f.param.low is not None or f.param.choices or f.name in lists]


@cache
def _users_lists(layer_class: type[Layer]) -> set[str]:
    """The per-axis lists of a user's layer. Built-in rules check their own; some may be short."""
    built_in = next(c for c in layer_class.__mro__ if issubclass(c, Layer) and c.is_built_in())
    own = (field for name, field in layer_class.fields().items() if name not in built_in.fields())
    return {field.name for field in own if field.param.per_axis and field.depth}


def _check_length(site: Site, field: Field, value: Any) -> None:
    if not (site.inputs and site.inputs[0].has_rank):
        return
    usual = field.default if isinstance(field.default, tuple) else ()
    neutral = next(iter((*usual, *value)), (0, 0) if field.pairs else field.param.low or 0)
    try:
        site.one_per_axis(field.name, site.inputs[0], neutral)
    except Fault as fault:
        site.record(fault)


def _check_choice(site: Site, field: Field, value: Any) -> None:
    choices = field.param.choices
    if value not in choices:
        site.report(
            Code.FIELD_VALUE,
            f"{field.name} must be {listing(choices, 'or')}, but is {value}",
            field=field.name,
            suggest=[{field.name: choice} for choice in choices],
        )


def _is_below(entry: Any, low: float) -> bool:
    if isinstance(entry, Dim):
        return Size(entry).is_below(int(low))
    return entry is not None and not entry >= low  # NaN too


def _check_low(site: Site, field: Field, value: Any, low: float) -> None:
    bad = [(at, entry) for at, entry in entries(value) if _is_below(entry, low)]
    if not bad:
        return
    for index, _ in bad:
        value = with_entry(value, index, low)
    index, entry = bad[0]
    where = field.name + "".join(f"[{position}]" for position in index)
    text = f"{where} must be at least {low:g}, but is {entry}"
    site.report(Code.FIELD_VALUE, text, field=field.name, suggest=[{field.name: value}])
