"""A lineage in words: "W of up is 6 because pool rounds 7/2 down, and up doubles it"."""

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import groupby

from armviz.analysis.causes.derivations import (
    Aspect,
    Derivation,
    Property,
    edited_fields,
    operand_in,
    parts_of,
    site_of,
)
from armviz.core.dims.dim import Dim
from armviz.core.execution.paths import LayerPath, network_in, place_name
from armviz.core.inference.site import Site
from armviz.core.ir.constants import holder_of
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import sizes_of
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.sizes import AxisTerm, EntryTerm, FieldTerm, Size
from armviz.core.tensors.tensor import TensorInfo
from armviz.core.text import counted, listing, shorten

_MOST_CLAUSES = 3
"""After the root's."""


def spelled(value: object) -> str:
    """A field's value as one would type it."""
    if isinstance(value, tuple | list):
        value = [tuple(row) if isinstance(row, list) else row for row in value]
    return shorten(str(value), 80)


def encoding(info: TensorInfo) -> str:
    return f"{info.dtype} {info.formula}".strip()


def chain(
    steps: Mapping[Property, Derivation], first: Derivation, leads: Sequence[Container[Property]]
) -> list[Derivation]:
    """The steps that carry one property along, from the last back to where it starts.

    Where a step rests on several, it takes one in the first of `leads` that has any.
    """
    found: dict[Property, Derivation] = {}
    step: Derivation | None = first
    while step and step.prop not in found:
        sources = [p for p in (step.carried, *step.sources) if p is not None and p in steps]
        if step.prop.aspect is Aspect.RANK:  # The layer that changed it is a root itself.
            sources = [prop for prop in sources if prop in leads[0]]
        preferred = (prop for lead in leads for prop in sources if prop in lead)
        source = step.carried if step.passes_on else next(preferred, next(iter(sources), None))
        found[step.prop] = step if source == step.carried else step._replace(carried=None)
        step = steps.get(source) if source else None
    return list(found.values())


def sentence(
    network: Network, subject: str, steps: list[Derivation], told: Container[Property]
) -> str:
    """The steps as one sentence, from the root or from a step that another sentence has `told`."""
    first, home = steps[0], steps[0].prop.prefix
    opening = _opening(network, subject, first)
    is_one_tensor = all(step.prop.layer == first.prop.layer for step in steps)
    if is_one_tensor and (site := site_of(network, steps[-1].prop)).layer.is_boundary:
        return f"{opening}: the {site.layer.kind.lower()} comes that way."
    end = next((n for n, step in enumerate(steps[1:-1], 1) if step.prop in told), len(steps))
    changes = [step for step in reversed(steps[:end]) if not step.passes_on]
    if changes and end < len(steps):
        fork = steps[end]
        root = f"{name_of(network, fork.prop)} gives {_state(network, fork)}"
    elif changes := [step for step in reversed(steps) if not step.passes_on]:
        if len(changes) > 1 and _names_its_constant(network, changes[1]):
            del changes[0]
        root = _placed_clause(network, changes.pop(0), home)
    else:
        return f"{opening}."
    *earlier, last = root, *_shortened(network, changes, home)
    return f"{opening} because {', '.join([*earlier, f'and {last}']) if earlier else last}."


def name_of(network: Network, prop: Property) -> str:
    return short_name(network_in(network, prop.prefix), prop.handle)


def _shortened(network: Network, changes: list[Derivation], home: LayerPath) -> Iterator[str]:
    """Of a long run, the last step and those that stand out most. The others are only counted."""
    kept = set(range(len(changes)))
    if len(changes) > _MOST_CLAUSES:
        order = sorted(range(len(changes) - 1), key=lambda n: _plainness(network, changes[n]))
        kept = {*order[: _MOST_CLAUSES - 2], len(changes) - 1}
    for is_kept, positions in groupby(range(len(changes)), kept.__contains__):
        run = [changes[position] for position in positions]
        if is_kept or len(run) == 1:
            yield from (_placed_clause(network, step, home) for step in run)
        else:
            yield f"{len(run):,} layers make it {_state(network, run[-1])}"


def _plainness(network: Network, step: Derivation) -> tuple[bool, bool]:
    """An edited field stands out most, and then a division that leaves a remainder."""
    site = site_of(network, step.prop)
    rounds = (_change(site, step) or "").startswith("rounds")
    return not edited_fields(network, step), not rounds


def _names_its_constant(network: Network, step: Derivation) -> bool:
    """As in "conv takes 8 from its weights, w", after which the constant needs no clause."""
    is_copy = isinstance(step.size, AxisTerm | EntryTerm) and len(step.sources) == 1
    network = network_in(network, step.prop.prefix)
    return is_copy and holder_of(network, step.sources[0].handle) is not None


def _state(network: Network, step: Derivation) -> str:
    fact = site_of(network, step.prop).facts[step.prop.output]
    info = fact.info
    match step.prop.aspect:
        case Aspect.SIZE | Aspect.VALUE if step.size is not None:
            return str(step.size.dim if step.size.dim is not None else step.size)
        case Aspect.SIZE if info.shape is not None and step.prop.axis is not None:
            return format_shape(info.shape[step.prop.axis :][:1])
        case Aspect.RANK if info.rank is not None:
            return counted(info.rank, "axis", "axes")
        case Aspect.TYPE:
            return info.dtype
        case Aspect.SCALE:
            return info.formula or "no scale"
        case Aspect.VALUE if (value := fact.array) is not None:
            return shorten(
                str(value.tolist() if step.prop.axis is None else value.flat[step.prop.axis]), 40
            )
    return "?"


def _with_formula(network: Network, step: Derivation) -> str:
    """`⌊height/2⌋ = 9`, for a size that rests on named sizes which are set."""
    state, axis = _state(network, step), step.prop.axis
    sizes = network_in(network.unsized(), step.prop.prefix).info(step.prop.handle).sizes or ()
    if step.prop.aspect is not Aspect.SIZE or axis is None or axis >= len(sizes):
        return state
    formula = sizes[axis]  # An earlier layer's condition may have simplified it, and be broken.
    holds = isinstance(formula, Dim) and str(formula.evaluate(sizes_of(network))) == state
    return f"{shorten(str(formula), 60)} = {state}" if holds else state


def _opening(network: Network, subject: str, step: Derivation) -> str:
    verb = {Aspect.RANK: "has", Aspect.SCALE: "is stored as"}.get(step.prop.aspect, "is")
    return f"{subject} {verb} {_with_formula(network, step)}"


def _placed_clause(network: Network, step: Derivation, home: LayerPath) -> str:
    """It names the subgraph of a layer that cannot be seen from `home`."""
    clause, prefix = _clause(network, step), step.prop.prefix
    return clause if prefix == home[: len(prefix)] else f"{clause} in {place_name(network, prefix)}"


def _clause(outer: Network, step: Derivation) -> str:
    network, site = network_in(outer, step.prop.prefix), site_of(outer, step.prop)
    name, state = short_name(network, step.prop.layer), _state(outer, step)
    if step.is_declared:
        return f"the output of {name} is declared so"
    if site.layer.is_boundary:
        verb = {Aspect.TYPE: "is", Aspect.VALUE: "holds"}.get(step.prop.aspect, "has")
        return f"the {site.layer.kind.lower()} {name} {verb} {_with_formula(outer, step)}"
    if step.prop.aspect is Aspect.VALUE:
        return f"{name} makes it {state}"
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
        feeds = listing({short_name(network, source.handle): None for source in step.sources})
        return f"{name} reads {size} from {feeds}" if step.sources else f"{name} makes it {size}"
    return f"{name} {_change(site, step) or f'works out {shorten(size.working, 60)}'}"


def _is_data(site: Site, term: Size) -> bool:
    operand = operand_in(site, term.slot) if isinstance(term, AxisTerm) else None
    return operand is not None and operand.is_data


def _change(site: Site, step: Derivation) -> str | None:
    """A formula's net effect on the size that it starts from, where that is simple to say."""
    if not step.carried or (size := step.size) is None or (result := size.value) is None:
        return None
    if not (given := next((t.value for t in size.terms() if _is_data(site, t)), None)):
        return None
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
