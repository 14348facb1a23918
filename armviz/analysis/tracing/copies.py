"""Where an element that a layer only moves comes from, in words."""

from armviz.analysis.tracing.coding import StoredElement
from armviz.analysis.tracing.elements import MOST_STEPS, Account, Read, TracedElement, label
from armviz.analysis.tracing.moved import Moved
from armviz.core.formulas import number
from armviz.core.layer.traits import Values
from armviz.core.reading import Formula


def account_of_copy(element: TracedElement) -> Account:
    picks, pickers = _picks(element), element.reads({})
    for slot, link in element.links.items():
        if isinstance(link, Moved) and (origin := link.origin(element.position)) is not None:
            value, steps = _value(element, element.read(slot, origin))
            text = _text(element, value, label(slot, origin))
            return Account(text, [*picks, *steps], [Read(slot, origin), *pickers])
    reason = element.arithmetic() or Formula("padding")
    return Account(f"{number(element.real)}: {reason.text}", [*picks, *element.decoding()], pickers)


def _text(element: TracedElement, value: str, source: str) -> str:
    if border := element.traced.margins():
        spans = zip(element.position, element.traced.interior(), strict=True)
        if not all(span.start <= at < span.stop for at, span in spans):
            return f"{number(element.real)}: padding, {border.verb} {source}"
    return f"{source} = {value}"


def _picks(element: TracedElement) -> list[str]:
    """The indices or conditions that chose the element."""
    return [
        f"{label(slot, at)} = {number(element.traced.stored(element.site.input(slot))[at])}"
        for slot in element.rules
        if element.count(slot) <= MOST_STEPS
        for at in element.indices(slot)
    ]


def _value(element: TracedElement, source: StoredElement) -> tuple[str, list[str]]:
    """The element that is copied and what becomes of it, with the steps."""
    if source.info.same_encoding(element.info) or not source.info.is_quantized:
        return number(element.real), element.decoding()
    real, decoding = source.real, source.decoding()
    if element.layer.values is Values.COPIED and source.value == element.value:
        change = f"whose stored {number(source.value)} now stands for {number(element.real)}"
        return f"{number(real)}, {change}", decoding + element.decoding()
    return number(real) + element.as_encoded(real), decoding + element.encoding(real)
