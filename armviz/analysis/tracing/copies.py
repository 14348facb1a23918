"""The account of an element that a layer only moves."""

from armviz.analysis.tracing.coding import decode_step, real_at
from armviz.analysis.tracing.elements import MOST_STEPS, Account, Read, TracedElement, label
from armviz.analysis.tracing.moved import Moved
from armviz.core.formulas import number
from armviz.core.layer import Values
from armviz.core.reading import Formula, Index
from armviz.core.workload import encoding_read


def account_of_copy(element: TracedElement) -> Account:
    value = number(real_at(element.stored, element.info, element.index))
    picks, pickers = _picks(element), element.reads({})
    for slot, link in element.links.items():
        if isinstance(link, Moved) and (origin := link.origin(element.position)) is not None:
            text, steps = _text(element, value, slot, origin), _coding(element, slot, origin)
            return Account(text, [*picks, *steps], [Read(slot, origin), *pickers])
    reason = element.layer.arithmetic(element.site, element.at) or Formula("padding")
    return Account(f"{value}: {reason.text}", [*picks, *element.decoding()], pickers)


def _text(element: TracedElement, value: str, slot: str, origin: Index) -> str:
    if border := element.layer.margins(element.site):
        spans = zip(element.position, element.traced.interior(), strict=True)
        if not all(span.start <= at < span.stop for at, span in spans):
            return f"{value}: padding, {border.verb} {label(slot, origin)}"
    if element.layer.slots[-1].many:
        slots = [x.slot for x in element.site.data_inputs]
        which = f"input {slots.index(slot) + 1} of {len(slots)}"
        return f"{label('input', origin)} = {value}, from {which}"
    return f"{label(slot, origin)} = {value}"


def _picks(element: TracedElement) -> list[str]:
    """The indices or conditions that chose the element."""
    return [
        f"{label(slot, at)} = {number(element.traced.stored(element.site.input(slot))[at])}"
        for slot in element.rules
        if element.count(slot) <= MOST_STEPS
        for at in element.indices(slot)
    ]


def _coding(element: TracedElement, slot: str, origin: Index) -> list[str]:
    operand = element.site.input(slot)
    info, stored = encoding_read(element.site, operand), element.traced.stored(operand)
    unchanged = stored[origin] == element.stored[element.index]
    ignores_scales = element.layer.values is Values.COPIED and unchanged
    if ignores_scales or info.same_encoding(element.info) or not info.is_quantized:
        return element.decoding()
    decoding = decode_step(label(slot, origin), stored, info, origin)
    return [decoding, *element.encoding(real_at(stored, info, origin))]
