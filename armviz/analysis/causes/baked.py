"""The constant or field behind a layer that holds a size, where a free one was meant."""

from collections.abc import Iterator
from typing import NamedTuple

from armviz.analysis.causes.derivations import Aspect, Derivation, Property, properties_of, within
from armviz.analysis.causes.lineage import trace
from armviz.core.execution.paths import LayerPath, network_in, site_at
from armviz.core.inference.operand import Operand
from armviz.core.ir.constants import holder_of
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.layer.fields import entries
from armviz.core.tensors.dtypes import INDICES
from armviz.core.tensors.shapes import format_list, format_shape
from armviz.core.tensors.sizes import FieldTerm

_MOST_SPELLED = 8


class Baked(NamedTuple):
    path: LayerPath
    numbers: list[object]
    text: str


def baked_in(network: Network, path: LayerPath, size: int) -> Baked | None:
    """The nearest that holds the size, or failing that a multiple of it."""

    def distance(suspect: Baked) -> int:
        numbers = [number for number in suspect.numbers if isinstance(number, int) and number > 0]
        if size in numbers:
            return 0
        return 1 if size > 1 and any(number % size == 0 for number in numbers) else 2

    return min(_suspects(network, path), key=distance, default=None)


def constants_behind(network: Network, starts: list[Property]) -> Iterator[Baked]:
    """Where these sizes or values start, other than at an input. The nearest come first."""
    for step in trace(network, starts).values():
        if not step.sources and (found := _origin(network, step)):
            yield found


def _suspects(network: Network, path: LayerPath) -> Iterator[Baked]:
    site, prefix = site_at(network, path), path[:-1]
    settings = [*site.feeds.values(), *(x for x in site.inputs if _holds_sizes(x))]
    values = [prop for x in settings for prop in properties_of(x, Aspect.VALUE)]
    yield from constants_behind(network, within(prefix, values))
    for field, value in site.node.layer.settings().items():
        spec = site.layer.fields()[field]
        if field not in site.feeds and (spec.open_entries or spec.param.is_size):
            text = f"{field} is {format_list(value) if spec.depth else value}"
            yield Baked(path, [entry for _, entry in entries(value)], text)
    sizes = [prop for x in site.inputs for prop in properties_of(x, Aspect.SIZE)]
    yield from constants_behind(network, within(prefix, sizes))


def _holds_sizes(operand: Operand) -> bool:
    info, value = operand.fact.info, operand.fact.value
    return info.dtype in INDICES and not info.is_quantized and value is not None and value.ndim < 2


def _origin(network: Network, step: Derivation) -> Baked | None:
    prop, size = step.prop, step.size
    network = network_in(network, prop.prefix)
    name, numbers = short_name(network, prop.layer), [size and size.value]
    if holder := holder_of(network, prop.handle):
        array = holder.data.array
        if prop.aspect is not Aspect.VALUE or array.size > _MOST_SPELLED:
            text = f"the constant {name} is {format_shape(array.shape)}"
            return Baked(prop.path, [*numbers], text)
        held = array.ravel().tolist()
        text = f"the constant {name} holds {held[0] if len(held) == 1 else format_list(held)}"
        return Baked(prop.path, [*numbers] if size else held, text)
    if not isinstance(size, FieldTerm) or size.value is None:
        return None
    if network[prop.layer].layer.is_boundary:
        shape = format_shape(network.info(prop.handle).sizes)
        return Baked(prop.path, [*numbers], f"the input {name} is {shape}")
    position = "".join(f"[{n}]" for n in size.index)
    return Baked(prop.path, [*numbers], f"{name}.{size.field}{position} is {size}")
