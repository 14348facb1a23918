"""Giving two graphs the same real input data."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from armviz.analysis.compare.matching.layouts import Order, input_order, inverse, reordered
from armviz.analysis.compare.matching.pairing import pair_inputs
from armviz.analysis.compare.measuring.encodings import Grid, encoding_of
from armviz.analysis.conditions.evaluating import failing_layer
from armviz.analysis.conditions.looking import at_sample_sizes
from armviz.analysis.conditions.merging import conditions_of
from armviz.core.errors import NotFoundError, RunError, UsageError, naming
from armviz.core.execution.feeding import batched
from armviz.core.execution.run import Run
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import input_named
from armviz.core.ir.sizing import sizes_of
from armviz.core.layer.node import Handle, Node
from armviz.core.samples.patterns import Sample
from armviz.core.samples.pictures import PixelRange
from armviz.core.tensors.dtypes import REALS, Array
from armviz.core.tensors.quantization import requantize
from armviz.core.tensors.shapes import Shape, compatible, is_known, merge
from armviz.core.tensors.tensor import Tensor, TensorInfo, frozen
from armviz.core.text import suggestion

Inputs = Mapping[str, ArrayLike] | None

_TRIED_SIZES = (32, 224, 8)
"""For the sizes that both graphs leave open, other than the batch."""
_LEAST_FILLED = 16
"""A sample should span one part in so many of a quantized input's range."""
_BELL = 8
"""A beta distribution's parameters: an eighth of the range is one standard deviation."""


def fed_alike(a: Network, b: Network, inputs: Inputs = None) -> tuple[Network, Network]:
    """Both networks, holding the same real data. It may be named after either one's input."""
    given, pairs = _checked(inputs, a, b), _like_inputs(a, b)
    orders = {name: input_order(a, name, b, other) for name, other in pairs.items()}
    ours = {name: _tensor(a, name, given[name]) for name in inputs_of(a) if name in given}
    theirs = {n: _tensor(b, n, given[n]) for n in inputs_of(b) if n in given and n not in ours}
    shapes: dict[str, Shape] = {}  # Of the inputs that need a sample, in the first one's layout.
    for name, other in pairs.items():
        order = orders[name]
        wanted = a.info(Handle(name)).shape, reordered(b.info(Handle(other)).shape, inverse(order))
        if name in ours and not _fits(ours[name], a, name) and _fits(ours[name], b, other):
            theirs.setdefault(other, ours.pop(name))  # It is in the other graph's layout.
        if name in ours:
            theirs.setdefault(other, _transposed(ours[name], order))
        elif other in theirs:
            ours[name] = _transposed(theirs[other], inverse(order))
        elif compatible(*wanted) and not _samples_itself(a, name, b, other):
            shapes[name] = merge(*wanted)

    def with_samples(filled: Mapping[str, Shape]) -> tuple[Network, Network]:
        made = {
            name: _sample(a, name, b, pairs[name], orders[name], shape)
            for name, shape in filled.items()
        }
        samples = {name: tensor for name, tensor in made.items() if tensor}
        twins = {pairs[name]: _transposed(tensor, orders[name]) for name, tensor in samples.items()}
        first = _holding(a, ours | samples)
        return first, first if a is b else _holding(b, theirs | twins)

    usable = None
    guesses = _guesses(a, ours, shapes)
    if a is not b:  # The second may work at fewer sizes than the first.
        guesses = chain(guesses, _their_guess(b, theirs, shapes, pairs, orders))
    for filled in guesses:
        both = with_samples(filled)
        valid = [not each.errors() for each in both]
        if all(valid):
            return both
        usable = usable or (both if any(valid) else None)
    if usable is None:
        _check_conditions(_holding(a, ours))
    return usable or with_samples(shapes)


def _guesses(
    network: Network, held: Mapping[str, Tensor], shapes: Mapping[str, Shape]
) -> Iterator[dict[str, Shape]]:
    """Ways to fill in the open sizes: first by the conditions on their names."""
    if all(map(is_known, shapes.values())):
        return
    sized = at_sample_sizes(_holding(network, held))
    filled = {name: merge(shape, sized.info(Handle(name)).shape) for name, shape in shapes.items()}
    if all(map(is_known, filled.values())):
        yield filled
    for size in _TRIED_SIZES:
        yield {name: _filled(shape, size) for name, shape in shapes.items()}


def _their_guess(
    network: Network,
    held: Mapping[str, Tensor],
    shapes: Mapping[str, Shape],
    pairs: Mapping[str, str],
    orders: Mapping[str, Order],
) -> Iterator[dict[str, Shape]]:
    """The open sizes by the conditions of the second graph, in the first one's names and layout."""
    turned = {pairs[name]: reordered(shape, orders[name]) for name, shape in shapes.items()}
    for guess in islice(_guesses(network, held, turned), 1):
        yield {name: reordered(guess[pairs[name]], inverse(orders[name])) for name in shapes}


def _check_conditions(network: Network) -> None:
    """Raise if no sample can be made for the free sizes, as those that are set do not work."""
    sizes = sizes_of(network)
    for condition in conditions_of(network) if None in sizes.values() else ():
        if condition.holds(sizes) is False:
            given = condition.given(sizes)
            layer = failing_layer(network, condition, sizes)
            raise RunError(f"Nothing can be compared: {layer} needs that {condition}, but {given}.")


def fed_beside(network: Network, other: Network | None) -> Network:
    """A network with the data that it has in a comparison with `other`, if there is one."""
    return network if other is None else fed_alike(network, other)[0]


def scope_of(a: Network, b: Network, fed: Network, inputs: Inputs) -> dict[str, Any]:
    """The fields of a `Comparison` that say what it covers, given `a` with its data."""
    pairs, given = pair_inputs(a, b), _checked(inputs, a, b)
    shapes = {
        n: fed.info(Handle(n)).shape for n in inputs_of(a) if not is_known(a.info(Handle(n)).shape)
    }

    def has_data(network: Network, name: str) -> bool:
        node = network[name]
        return name in given or cast(Input, node.layer).has_data(node.data)

    return {
        "sizes": {name: shape for name, shape in shapes.items() if is_known(shape)},
        "made_up": [n for n in pairs if not (has_data(a, n) or has_data(b, pairs[n]))],
        "other_signatures": [*{**a.other_signatures, **b.other_signatures}],
    }


def _like_inputs(a: Network, b: Network) -> dict[str, str]:
    return {
        name: other
        for name, other in pair_inputs(a, b).items()
        if isinstance(b[other].layer, Input) and not (a.site(name).errors or b.site(other).errors)
    }


def _samples_itself(a: Network, name: str, b: Network, other: str) -> bool:
    """Whether a run of either graph finds the same data for an input, and data that suits it."""
    x, y = a[name], b[other]
    is_same = (x.name, x.layer) == (y.name, y.layer) and x.data is y.data
    is_quantized = _quantized_as(a, name) or _quantized_as(b, other)
    return is_same and is_known(a.info(Handle(name)).shape) and not is_quantized


def _holding(network: Network, given: Mapping[str, Tensor]) -> Network:
    stored = {n: _reencoded(tensor, network.info(Handle(n))).array for n, tensor in given.items()}
    return Run(network, stored).network if stored else network


def _reencoded(tensor: Tensor, info: TensorInfo) -> Tensor:
    array = frozen(requantize(tensor.array, tensor.info, info))
    return Tensor(info.with_shape(array.shape), array)


def _checked(inputs: Inputs, *networks: Network) -> Mapping[str, ArrayLike]:
    if not isinstance(inputs, Mapping | None):
        raise UsageError("inputs takes data by input name, as in {'image': array}.")
    known = [name for network in networks for name in inputs_of(network)]
    given = {}
    for key, data in (inputs or {}).items():
        names = (input_named(network, key) for network in networks)
        if (name := next((each for each in names if each in known), None)) is None:
            raise NotFoundError(f"There is no input {key!r}. {suggestion(str(key), known)}")
        given[name] = data
    return given


def _tensor(network: Network, name: str, data: ArrayLike) -> Tensor:
    info = network.info(Handle(name))
    with naming(name):
        if info.is_quantized and (given := Tensor.of(data)).array.dtype.kind == "f":
            return given
        return Tensor.of(data, info)


def _filled(shape: Shape, open_size: int) -> Shape:
    if shape is None:
        return shape
    guesses = [1] * (len(shape) > 1) + [open_size] * len(shape)
    return merge(shape, tuple(guesses[: len(shape)]))


def _fits(tensor: Tensor, network: Network, name: str) -> bool:
    layer = cast(Input, network[name].layer)
    return compatible(batched(tensor, layer).array.shape, layer.fixed_shape)


def _transposed(tensor: Tensor, order: Order) -> Tensor:
    if not order or tensor.array.ndim not in (len(order), len(order) - 1):
        return tensor
    array = np.array(tensor.array, ndmin=len(order)).transpose(order)
    return Tensor(tensor.info.with_shape(array.shape), frozen(np.ascontiguousarray(array)))


def _sample(
    a: Network, name: str, b: Network, other: str, order: Order, shape: Shape
) -> Tensor | None:
    """Data for a pair of inputs, in the first one's layout: what either has, or else a sample.

    If one stores integers, a sample is made in its type, so that both can hold the values.
    """
    layers = {node: cast(Input, node.layer) for node in (a[name], b[other])}
    narrowest = min(layers, key=lambda node: layers[node].dtype.numpy.kind not in "iu")
    for node in [node for node in layers if layers[node].has_data(node.data)] or [narrowest]:
        turn = () if node is a[name] else order
        layer, data = layers[node], node.data
        typed = layer if _sets_values(layer, data) else layer.with_type(layers[narrowest].info)
        with suppress(RunError):
            if not layer.has_data(data):
                encoding = _quantized_as(a, name) or _quantized_as(b, other)
                made = _made_up(node.name, typed.replace(shape=reordered(shape, turn)), encoding)
            else:
                if layer.sample is not Sample.Given:
                    typed = typed.replace(shape=reordered(shape, turn))
                made = _data_of(Node(node.name, typed, data=data))
            return _transposed(made, inverse(turn))
    return None


def _made_up(name: str, layer: Input, encoding: TensorInfo | None) -> Tensor:
    """A sample that saturates no layer, as 1, 2, 3… or noise over a whole quantized range would.
    `encoding` is that which a float input is given at once."""
    layer = layer.with_sample(name)
    if layer.sample is Sample.Ramp and layer.dtype in REALS:
        layer = layer.replace(sample=Sample.Random)
    sample = _data_of(Node(name, layer))
    encoding = layer.info if layer.info.is_quantized else encoding
    if encoding is None or (grid := Grid.of(encoding)) is None:
        return sample
    if not layer.info.is_quantized and _fills(sample.array, grid):
        return sample
    if layer.sample is not Sample.Random:
        return _reencoded(_data_of(Node(name, layer.with_type(encoding))), sample.info)
    bell = np.random.default_rng(0).beta(_BELL, _BELL, sample.array.shape)
    return _reencoded(Tensor.of(grid.low + (grid.high - grid.low) * bell), sample.info)


def _fills(values: Array, grid: Grid) -> bool:
    low, high = values.min(initial=0), values.max(initial=0)
    is_inside = grid.low - grid.step <= low and high <= grid.high + grid.step
    return bool(is_inside and high - low >= (grid.high - grid.low) / _LEAST_FILLED)


def _data_of(node: Node) -> Tensor:
    alone = Network()
    alone.add(node)
    return Run(alone).tensor(node.name)


def _quantized_as(network: Network, name: str) -> TensorInfo | None:
    """The encoding that a float input is given at once, if any."""
    readers = (each for each in network.consumers(name) if network[each].layer.converts_type)
    encodings = (encoding_of(network, Handle(reader)) for reader in readers)
    return next((each for each in encodings if Grid.of(each)), None)


def _sets_values(layer: Input, data: Tensor | None) -> bool:
    """Whether an input's data has the same real values whatever the input's type."""
    if layer.sample is Sample.Given:
        return layer.has_data(data)
    return layer.sample in (Sample.Photo, Sample.Picture) and layer.pixel_range != PixelRange.Auto
