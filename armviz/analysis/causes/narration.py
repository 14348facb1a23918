"""A lineage in words: "W of up is 6 because pool rounds 7/2 down, and up doubles it"."""

from collections.abc import Container, Mapping

from armviz.analysis.causes.lineage import Aspect, Derivation, Property, operand_in, parts_of
from armviz.core.inference.site import Site
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.sizes import AxisTerm, EntryTerm, FieldTerm, Size
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import counted, listing, shorten

_MOST_CLAUSES = 3


def spelled(value: object) -> str:
    """A field's value as one would type it."""
    if isinstance(value, tuple | list):
        value = [tuple(row) if isinstance(row, list) else row for row in value]
    return shorten(str(value), 80)


def encoding(info: TensorInfo) -> str:
    return f"{info.dtype} {info.formula}".strip()


def chain(steps: Mapping[Property, Derivation], first: Derivation) -> list[Derivation]:
    """The steps that carry one property along, from the last back to where it starts."""
    found = {first.prop: first}
    step = first
    while step.carried and step.carried in steps and step.carried not in found:
        step = steps[step.carried]
        found[step.prop] = step
    return list(found.values())


def sentence(
    network: Network, subject: str, steps: list[Derivation], forks: Container[Property]
) -> str:
    """The steps as one sentence. It stops at a fork, from where another chain is the same."""
    sites = network.sites
    clauses: list[str] = []
    for step in steps:
        site = sites[step.prop.layer]
        if step.prop in forks and step.carried and clauses:
            clauses.append(f"{short_name(network, step.prop.handle)} gives {_state(site, step)}")
            break
        if not step.passes_on:
            clauses.append(_clause(network, site, step))
        if len(clauses) == _MOST_CLAUSES:
            break
    opening = _opening(sites[steps[0].prop.layer], subject, steps[0])
    if len(steps) == 1 and (site := sites[steps[0].prop.layer]).layer.is_boundary:
        return f"{opening}: the {site.layer.kind.lower()} comes that way."
    if not clauses:
        return f"{opening}."
    *earlier, last = reversed(clauses)
    return f"{opening} because {', '.join([*earlier, f'and {last}']) if earlier else last}."


def _state(site: Site, step: Derivation) -> str:
    info = site.facts[step.prop.output].info
    match step.prop.aspect:
        case Aspect.SIZE if step.size is not None:
            return str(step.size)
        case Aspect.SIZE if info.shape is not None and step.prop.axis is not None:
            return format_shape(info.shape[step.prop.axis :][:1])
        case Aspect.RANK if info.rank is not None:
            return counted(info.rank, "axis", "axes")
        case Aspect.TYPE:
            return info.dtype
        case Aspect.SCALE:
            return info.formula or "no scale"
    return "?"


def _opening(site: Site, subject: str, step: Derivation) -> str:
    verb = {Aspect.RANK: "has", Aspect.SCALE: "is stored as"}.get(step.prop.aspect, "is")
    return f"{subject} {verb} {_state(site, step)}"


def _clause(network: Network, site: Site, step: Derivation) -> str:
    name, state = short_name(network, step.prop.layer), _state(site, step)
    if step.is_declared:
        return f"the output of {name} is declared so"
    if site.layer.is_boundary:
        role = site.layer.kind.lower()
        return f"the {role} {name} {'is' if step.prop.aspect is Aspect.TYPE else 'has'} {state}"
    if step.size is not None:
        return _size_clause(network, site, step, step.size)
    if step.fields:
        return listing(setting(network, site, field) for field in step.fields)
    if step.prop.aspect is Aspect.RANK and site.data_inputs:
        shapes = site.data_inputs[0].fact.info.shape, site.facts[step.prop.output].info.shape
        return f"{name} turns {format_shape(shapes[0])} into {format_shape(shapes[1])}"
    return f"{name} is a {site.layer.title}, which gives {state}"


def setting(network: Network, site: Site, field: str) -> str:
    return f"{short_name(network, site.node.name)}.{field} is {spelled(getattr(site.layer, field))}"


def _size_clause(network: Network, site: Site, step: Derivation, size: Size) -> str:
    name = short_name(network, site.node.name)
    if isinstance(size, FieldTerm) and not step.sources:
        return f"{name}.{size.field}{''.join(f'[{n}]' for n in size.index)} is {size}"
    if isinstance(size, AxisTerm | EntryTerm) and (operand := operand_in(site, size.slot)):
        producer = short_name(network, operand.source or operand.slot)
        return f"{name} takes {size} from its {size.slot}, {producer}"
    if not size.operands:
        feeds = listing(short_name(network, source.handle) for source in step.sources)
        return f"{name} reads {size} from {feeds}" if step.sources else f"{name} makes it {size}"
    if step.carried and size.value is not None:
        given = next(t.value for t in size.terms() if _is_data(site, t))
        if given and (change := _change(size, given, size.value)):
            return f"{name} {change}"
    return f"{name} works out {shorten(size.working, 60)}"


def _is_data(site: Site, term: Size) -> bool:
    operand = operand_in(site, term.slot) if isinstance(term, AxisTerm) else None
    return operand is not None and operand.is_data


def _change(size: Size, given: int, result: int) -> str | None:
    """A formula's net effect on the size that it starts from, where that is simple to say."""
    parts = parts_of(size)
    divisors = [p.operands[1].value for p in parts if p.operation in ("floor", "ceil")]
    if divisor := next((each for each in divisors if each and each > 1), None):
        if result * divisor == given:
            return "halves it" if divisor == 2 else f"divides it by {divisor}"
        if abs(result * divisor - given) < divisor:
            return f"rounds {given}/{divisor} {'down' if result * divisor < given else 'up'}"
        return None
    factors = {o.value for part in parts if part.operation == "×" for o in part.operands}
    if result % given == 0 and result // given in factors:
        return "doubles it" if result == 2 * given else f"multiplies it by {result // given}"
    if result > given:
        return f"adds {result - given} to {given}"
    return f"takes {given - result} off {given}"
