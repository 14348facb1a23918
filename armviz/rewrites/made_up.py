"""Weights that armviz invents for a layer that is built by hand. Their sizes follow its edits."""

import math
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from armviz.core.errors import UsageError
from armviz.core.inference.diagnostics import Fault
from armviz.core.inference.operand import NotKnown
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.layer.node import Node
from armviz.core.tensors.dtypes import FLOATS, QUANTIZED, Array, DataType
from armviz.core.tensors.quantization import decode, encode
from armviz.core.tensors.shapes import format_shape
from armviz.core.tensors.tensor import Tensor, TensorInfo

_MOST_WEIGHTS = 2**25


def made_up_inputs(network: Network, name: str) -> dict[str, Node]:
    """By slot, the made-up constants that only this layer reads."""
    sources = {slot: network[x.layer] for slot, x in network[name].inputs.items() if x}
    return {
        slot: node
        for slot, node in sources.items()
        if node.made_up and not any(node.sources()) and network.consumers(node.name) == (name,)
    }


def mark_as_made_up(network: Network, name: str) -> None:
    """Mark the weights and other constants that came with a layer's example."""
    for operand in network.site(name).inputs:
        if operand.source and not operand.is_data and (node := network[operand.source.layer]).data:
            network.update(replace(node, made_up=True))


def chosen_sizes(network: Network, name: str) -> dict[str, int]:
    """The filter count, kernel size and the like of a layer whose weights are made up."""
    with suppress(NotKnown, Fault):
        if "weights" in made_up_inputs(network, name):
            return (site := network.site(name)).layer.weight_sizes(site)
    return {}


def follow_edit(before: Network, network: Network) -> None:
    """Fit the made-up weights of each layer that an edit has reached, and keep what was chosen."""
    users = {user for node in network if node.made_up for user in network.consumers(node.name)}
    for name in network.in_order(users):
        if name in before and before.site(name) is not network.site(name):
            is_resized = made_up_inputs(before, name) != made_up_inputs(network, name)
            with suppress(UsageError):  # Too many: the layer's own error then says what clashes.
                fit_weights(network, name, chosen_sizes(network if is_resized else before, name))


def fit_weights(network: Network, name: str, sizes: Mapping[str, int]) -> None:
    """Make a layer's made-up weights again, if they do not suit its input and these sizes."""
    site, constants = network.site(name), made_up_inputs(network, name)
    shapes: Mapping[str, tuple[int, ...]] = {}
    with suppress(NotKnown, Fault):
        shapes = site.layer.weight_shapes(site, sizes) if sizes else {}
    shapes = {slot: shape for slot, shape in shapes.items() if slot in constants}
    if any(_data(constants[slot]).array.shape != shape for slot, shape in shapes.items()):
        for slot, shape in shapes.items():
            info = _data(constants[slot]).info
            stored_as = TensorInfo(None) if _holds_reals(info) else info
            _hold(network, constants[slot], _invented(site, slot, shape), stored_as)
    _follow_type(network, name)
    for _ in range(0 if sizes else 2 * len(constants)):
        if not _repeat_to_fit(network, name):
            break


def _data(node: Node) -> Tensor:
    assert node.data is not None
    return node.data


def _holds_reals(info: TensorInfo) -> bool:
    return info.dtype in FLOATS or (info.is_quantized and not info.is_per_axis)


def _hold(network: Network, node: Node, real: Array, info: TensorInfo) -> None:
    network.update(node.holding(Tensor.of(encode(real, info), info.with_shape(real.shape))))


def _follow_type(network: Network, name: str) -> None:
    """Store the made-up weights in the types that go with their layer's input."""
    first = next(iter(network.site(name).data_inputs), None)
    if first is None or not first.fact.typed:
        return
    for slot, node in made_up_inputs(network, name).items():
        info, array = _data(node)
        wanted = _holds_reals(info) and _encoding_for(network.site(name), slot, first.info)
        if wanted and not info.same_encoding(wanted):
            _hold(network, node, decode(array, info), wanted)


def _encoding_for(site: Site, slot: str, x: TensorInfo) -> TensorInfo | None:
    if x.dtype in FLOATS:
        return TensorInfo(None, x.dtype)
    if x.dtype not in QUANTIZED or x.is_per_axis or not site.layer.axis_letters("weights"):
        return None
    if slot == "bias":
        return TensorInfo(None, DataType.Signed32, np.multiply(x.scale, _weight_step(site)))
    offset = 128 if x.dtype is DataType.QAsymmU8 else 0
    return TensorInfo(None, x.dtype, _weight_step(site), offset) if slot == "weights" else None


def _spread(site: Site, shape: tuple[int, ...]) -> float:
    """The deviation of random weights that keeps the output about as large as the input."""
    letters = site.layer.axis_letters("weights") or "O"
    return math.sqrt(shape[letters.index("O")] / math.prod(shape))


def _weight_step(site: Site) -> float:
    """A scale that fits four deviations into a signed byte."""
    return _spread(site, site.input("weights").known_shape) / 32


def _invented(site: Site, slot: str, shape: tuple[int, ...]) -> Array:
    """Random weights, or a bias of zeros."""
    if not 0 < math.prod(shape) <= _MOST_WEIGHTS:
        raise UsageError(
            f"armviz makes up from 1 to {_MOST_WEIGHTS:,} weights, not {format_shape(shape)}."
        )
    if slot != "weights":
        return np.zeros(shape, np.float32)
    chance = np.random.default_rng(zlib.crc32(ascii(site.node.name).encode()))
    normal = chance.standard_normal(shape, np.float32)
    return normal * (_spread(site, shape) if _holds_reals(site.input(slot).info) else 4)


def _repeat_to_fit(network: Network, name: str) -> bool:
    """Where a made-up constant clashes with another input on an axis, repeat it to that size."""
    site, constants = network.site(name), made_up_inputs(network, name)
    for error in site.errors:
        clashing = [(site.input(c.slot), c.axis) for c in error.clashes if c.slot in site.operands]
        sized = [
            (x, axis, x.shape[axis]) for x, axis in clashing if axis is not None and x.has_rank
        ]
        sized.sort(key=lambda each: [*site.operands].index(each[0].slot))
        if len(sized) < 2:
            continue
        first, (weights, axis, size) = sized[0][0], sized[-1]
        wanted = math.prod(each or 0 for x, _, each in sized if x is first)
        if (node := constants.get(weights.slot)) and size and wanted not in (0, size):
            info, array = _data(node)
            if array.size // size * wanted <= _MOST_WEIGHTS:
                repeated = array.take(np.arange(wanted) % size, axis)
                network.update(node.holding(Tensor.of(repeated, info)))
                return True
    return False
