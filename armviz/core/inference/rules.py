"""Inference for one layer: run its rules, then settle their answer with what is declared."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import chain
from typing import Any, TypeVar, cast

from armviz.core.budget import room_for
from armviz.core.dims.dim import Dim, constant_term
from armviz.core.dims.domain import meet
from armviz.core.errors import FileChangedError, UsageError
from armviz.core.inference.cases import try_every_case
from armviz.core.inference.counts import with_counts_named
from armviz.core.inference.declarations import settle_output
from armviz.core.inference.diagnostics import Code, Diagnostic, Fault, Severity
from armviz.core.inference.field_checks import fields_in_range
from armviz.core.inference.known_values import SMALL, is_formula, known_entries, with_known_values
from armviz.core.inference.operand import NOTHING_KNOWN, Fact, NotKnown, Operand
from armviz.core.inference.plain_numbers import (
    NeedsNumbers,
    has_users_rules,
    on_formulas,
    on_unknowns,
)
from armviz.core.inference.records import missing_tensors, report_flaws
from armviz.core.inference.rule_cache import Entry, RuleCache
from armviz.core.inference.site import Site
from armviz.core.layer.dialect import Options
from armviz.core.layer.fields import Field, entries, fields_of
from armviz.core.layer.node import Handle, Node
from armviz.core.layer.record import Record
from armviz.core.layer.traits import Slot
from armviz.core.tensors.shapes import MAX_RANK, format_list
from armviz.core.tensors.sizes import Size, as_size
from armviz.core.text import listing, printable

Result = TypeVar("Result")

_LARGEST = 2**63 - 1
_DOMAIN = operator.attrgetter("domain")


def infer(
    node: Node,
    given: Mapping[str, Fact],
    options: Options,
    *,
    fold: bool = True,
    rule_cache: RuleCache | None = None,
) -> Site:
    """Infer a node's outputs from the facts in its slots. Never raises; faults are on the site."""
    for fact in given.values():
        if fact.certain:
            return _infer_in_doubt(node, given, options)
    site, entry = _infer(node, given, options, rule_cache)
    if fold and not (site.diagnostics and site.errors):
        site.facts = entry.folded(site, with_known_values) if entry else with_known_values(site)
        if site.provisional:
            site.facts = with_counts_named(site)
    return site


def report_cycle(site: Site, cycle: Sequence[str]) -> None:
    slot = next(s for s, source in site.node.inputs.items() if source and source.layer in cycle)
    members = listing(cycle if len(cycle) <= 8 else [*cycle[:7], f"{len(cycle) - 7} more"])
    text = f"a layer cannot depend on its own output, but {slot} closes a cycle of {members}"
    site.report(Code.CYCLE, text, slot=slot)


def _infer_in_doubt(node: Node, given: Mapping[str, Fact], options: Options) -> Site:
    """Infer a layer that comes after a declared shape which contradicts inference.

    It shows the declared sizes, but only those on which both agree can give it a fault.
    """
    certain = {
        slot: Fact(fact.certain, fact.typed, domain=fact.domain) if fact.certain else fact
        for slot, fact in given.items()
    }
    shown, _ = _infer(node, given, options)
    site, _ = _infer(node, certain, options)
    if not shown.errors:
        site.facts = tuple(
            sure if guess.info == sure.info else replace(guess, certain=sure.certain or sure.info)
            for guess, sure in zip(shown.facts, site.facts, strict=True)
        )
    return site


def _infer(
    node: Node, given: Mapping[str, Fact], options: Options, rule_cache: RuleCache | None = None
) -> tuple[Site, Entry | None]:
    site, entry = Site(node, options), None
    _connect(site, given)
    site.domain = meet(map(_DOMAIN, given.values()))
    fed = not site.feeds or bool(_attempt(site, _feed))
    if node.claim is not None:
        site.claim_holds = node.claim.holds(_premises(site))
    if rule_cache is None or site.diagnostics or not fed:
        _apply_rules(site, fed)
    else:
        entry = rule_cache.apply(site, _apply_rules)
    if node.record is not None:
        _check_record(site, node.record, entry)
    return site, entry


def _check_record(site: Site, record: Record, entry: Entry | None) -> None:
    if record.flaws:
        report_flaws(site, record)
    dialect = site.options.dialect
    key = dialect.record_key(site.node) if entry and dialect.record_key else None
    if entry and key in entry.sound_records:
        return
    if dialect.check_record and record.describes(site.node.layer):
        _attempt(site, dialect.check_record, record)
        if entry and key and not site.diagnostics:
            entry.sound_records.add(key)


def _apply_rules(site: Site, fed: bool = True) -> None:
    if site.domain is None:
        earlier = len(site.diagnostics)
        _run_rules(site, fed)
        if not (site.provisional and any(map(_DOMAIN, site.facts))):
            return
        del site.diagnostics[earlier:]  # Formulas start here, and may have conditions too.
    if not has_users_rules(site.layer):
        try_every_case(site, partial(_run_rules, fed=fed))
    else:
        try:
            try_every_case(site, partial(_run_rules, fed=fed, call=on_formulas))
        except NeedsNumbers:
            try_every_case(site, partial(_run_rules, fed=fed, call=on_unknowns))


def _run_rules(site: Site, fed: bool, call: Callable[..., Any] = operator.call) -> None:
    """`call` applies one of the layer's rules to the site."""
    types = _attempt(site, partial(call, site.layer.output_types))
    in_range = fields_in_range(site) and _without_gaps(site)
    rule = site.layer.output_shapes if fed and in_range else site.layer.open_shapes
    count = site.layer.output_count()
    sizes = _attempt(site, lambda site: _as_sizes(call(rule, site), count))
    site.sizes = sizes or [None] * count
    site.facts = tuple([settle_output(site, n, types[n] if types else None) for n in range(count)])
    site.provisional |= not fed or not all(map(_are_numbers, site.sizes))
    if (check := site.options.dialect.check) is not None and not site.errors:
        _attempt(site, check)


def _are_numbers(sizes: list[Size] | None) -> bool:
    return sizes is not None and all(isinstance(size.dim, int) for size in sizes)


def _attempt(site: Site, rule: Callable[..., Result], *others: object) -> Result | None:
    try:
        return rule(site, *others)
    except NotKnown:
        pass
    except Fault as fault:
        site.record(fault)
    except FileChangedError:  # A run reports it.
        site.provisional = site.skips_checks = True
    except Exception as error:  # A half-written layer in a notebook must not take the graph down.
        site.report(Code.LAYER_BUG, f"the rule of {site.layer.kind} raised {error!r}")
    return None


def _connect(site: Site, given: Mapping[str, Fact]) -> None:
    inputs, operands = site.node.inputs, site.operands
    record = site.node.record
    # Even an optional slot then holds something unknown, and the record reports it.
    lost = missing_tensors(site.node) if record and record.flaws else ()
    if lost:
        given = {**given, **dict.fromkeys(lost, NOTHING_KNOWN)}
    for slot in site.node.slots():
        name = slot.name
        if (fact := given.get(name)) or not slot.optional or inputs.get(name):
            operands[name] = Operand(slot, inputs.get(name), fact or _missing(site, name))
        else:
            operands[name] = None
    if inputs.keys() <= operands.keys():
        return
    for name, source in inputs.items():
        if name not in operands and (source is not None or name in lost):
            fact = given.get(name) or _missing(site, name)
            site.feeds[name] = Operand(Slot(name, data=False), source, fact)


def _missing(site: Site, slot: str) -> Fact:
    state = "is not connected"
    if (source := site.node.inputs.get(slot)) is not None:
        state = f"reads output {source.index} of {source.layer}, which has no such output"
    site.report(Code.UNCONNECTED, f"the slot {slot} {state}", slot=slot)
    return NOTHING_KNOWN


def lost_outputs(outputs: Mapping[str, Handle], sites: Mapping[str, Site]) -> list[Diagnostic]:
    """An error for each output of the graph that its layer no longer gives."""
    found = []
    for name, source in outputs.items():
        layer, index = source.layer, source.index
        if index >= len(sites[layer].facts) and not sites[layer].errors:
            text = f"{layer}: the graph's output {name} is its output {index}, which it lacks."
            found.append(Diagnostic(Code.OUTPUT_COUNT, Severity.Error, layer, printable(text)))
    return found


def _feed(site: Site) -> bool:
    """Fill in the fields that tensors feed. False if some must wait for the run."""
    fields = site.layer.fields()
    fed = {slot: _fed_value(operand, fields.get(slot)) for slot, operand in site.feeds.items()}
    partly_known = {
        slot: [entry for _, entry in entries(fed[slot])]
        for slot, operand in site.feeds.items()
        if operand.fact.value is None or operand.fact.value.dtype == object
    }
    has_formulas = site.domain is not None and any(map(is_formula, chain(*partly_known.values())))
    site.provisional |= has_formulas
    for slot, flat in partly_known.items():
        if None in flat:
            if not (slot in fields and fields[slot].open_entries and isinstance(fed[slot], list)):
                return False
            site.provisional = True
    try:
        layer = site.layer.feed(fed, site)
    except UsageError as error:
        if has_formulas:  # Only sizes take them.
            return False
        raise Fault(Code.FIELD_VALUE, str(error).rstrip("."), slot=next(iter(fed))) from None
    if (count := layer.output_count()) != site.layer.output_count():
        text = (
            f"a tensor cannot change the number of outputs, {site.layer.output_count()}, "
            f"but {listing(fed)} would make it {count}"
        )
        raise Fault(Code.FIELD_VALUE, text, slot=next(iter(fed)))
    site.layer = layer
    return True


def _fed_value(operand: Operand, field: Field | None) -> Any:
    """A feeding tensor's values, as near as they come to the form that its field takes."""
    value = known_entries(operand)
    if value is None and operand.value is not None:
        text = f"{operand.slot} takes a few numbers, but {operand}"
        raise Fault(Code.FIELD_LENGTH, text, clashes=[operand.at()])
    if field is None or value is None or field.depth == operand.rank == 1:
        return value
    # Arm NN has no scalars, and files too hold single numbers in tensors of shape 1.
    flat = [entry for _, entry in entries(value)]
    if field.depth == 0 and len(flat) == 1:
        return int(flat[0]) if field.base is float and isinstance(flat[0], bool) else flat[0]
    return flat if field.depth == 1 and operand.shape == (len(flat), 1) else value


def _without_gaps(site: Site) -> bool:
    """Report unknown entries in a field that no tensor feeds: no run would ever fill them."""
    layer = site.node.layer
    for name in _open_fields(cast(type, type(layer))) if site.operands else ():
        given = getattr(layer, name) or ()
        if None in given and name not in site.feeds:
            repairs = [[n if each is None else each for each in given] for n in (-1, 1)]
            site.report(
                Code.FIELD_VALUE,
                f"{name} needs a number for every entry, but is {format_list(given)}",
                field=name,
                suggest=[{name: repair} for repair in repairs],
            )
            return False
    return True


@cache
def _open_fields(layer_class: type) -> list[str]:
    return [name for name, field in fields_of(layer_class).items() if field.open_entries]


def _as_sizes(shapes: Sequence[Any], count: int) -> list[list[Size] | None]:
    if len(shapes) != count:
        raise ValueError(f"{len(shapes)} shapes for {count} outputs")
    outputs = [None if sizes is None else [*map(as_size, sizes)] for sizes in shapes]
    for sizes in filter(None, outputs):
        if len(sizes) > MAX_RANK:
            text = f"a tensor has at most {MAX_RANK} axes, but the output would have {len(sizes)}"
            raise Fault(Code.RANK, text)
        for axis, size in enumerate(sizes):
            if isinstance(size.dim, int) and 0 <= size.dim <= _LARGEST:
                continue
            if size.is_below(0) or _is_too_large(size):
                limit = "must fit in 63 bits" if _is_too_large(size) else "cannot be negative"
                text = f"a size {limit}, but axis {axis} of the output would be {size.working}"
                raise Fault(Code.FIELD_VALUE, text)
    return outputs


def _is_too_large(size: Size) -> bool:
    """Names are taken to be modest, so only a huge constant puts a formula in doubt."""
    if isinstance(size.dim, Dim):
        return constant_term(size.dim) > _LARGEST // 4 and Size(_LARGEST).is_below(size)
    return (size.dim or 0) > _LARGEST


def _premises(site: Site) -> object:
    """All that a declared shape rests on: the descriptor, input shapes, and sizes given as data."""
    premises: list[object] = [site.layer]
    for operand in site.operands.values():
        if operand is None:
            continue
        value = operand.fact.value
        premises.append(operand.fact.info.sizes)
        if value is not None and value.dtype.kind in "iO" and room_for(value.shape, 1) <= SMALL:
            premises.append(value.tolist())
    return premises
