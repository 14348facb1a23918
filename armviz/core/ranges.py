"""The checks that a field's own metadata gives: its least value and its choices."""

from functools import cache
from typing import Any, cast

from armviz.core.diagnostics import Code
from armviz.core.fields import Field, entries, fields_of, with_entry
from armviz.core.site import Site
from armviz.core.text import listing


def fields_in_range(site: Site) -> bool:
    """Report each field that is out of its range. A shape rule runs only if none is."""
    reported = len(site.diagnostics)
    for field in _limited_fields(cast(type, type(site.layer))):
        value, low = getattr(site.layer, field.name), field.param.low
        is_placeholder = site.layer is site.node.layer and field.name in site.feeds
        if value is None or is_placeholder:
            continue
        if low is None:
            _check_choice(site, field, value)
        elif field.depth or not value >= low:
            _check_low(site, field, value, low)
    return len(site.diagnostics) == reported


@cache
def _limited_fields(layer_class: type) -> list[Field]:
    fields = fields_of(layer_class).values()
    return [field for field in fields if field.param.low is not None or field.param.choices]


def _check_choice(site: Site, field: Field, value: Any) -> None:
    choices = field.param.choices
    if value not in choices:
        site.report(
            Code.FIELD_VALUE,
            f"{field.name} must be {listing(choices, 'or')}, but is {value}",
            field=field.name,
            suggest=[{field.name: choice} for choice in choices],
        )


def _check_low(site: Site, field: Field, value: Any, low: float) -> None:
    bad = [(at, entry) for at, entry in entries(value) if entry is not None and not entry >= low]
    if not bad:
        return
    for index, _ in bad:
        value = with_entry(value, index, low)
    index, entry = bad[0]
    where = field.name + "".join(f"[{position}]" for position in index)
    text = f"{where} must be at least {low:g}, but is {entry}"
    site.report(Code.FIELD_VALUE, text, field=field.name, suggest=[{field.name: value}])
