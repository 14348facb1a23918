"""Giving two graphs the same real input data."""

from collections.abc import Mapping
from contextlib import suppress
from typing import cast

from numpy.typing import ArrayLike

from armviz.analysis.compare.pairing import pair_inputs
from armviz.core.errors import NotFoundError, RunError, UsageError, naming
from armviz.core.execution.run import Run
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.core.samples.patterns import Sample
from armviz.core.samples.pictures import PixelRange
from armviz.core.tensors.quantization import requantize
from armviz.core.tensors.shapes import Shape, compatible, is_known, merge
from armviz.core.tensors.tensor import Tensor, TensorInfo, frozen
from armviz.core.text import suggestion

Inputs = Mapping[str, ArrayLike] | None

_TRIED_SIZES = (32, 224)
"""For the sizes that both graphs leave open, other than the batch."""


def reencoded(tensor: Tensor, info: TensorInfo) -> Tensor:
    array = frozen(requantize(tensor.array, tensor.info, info))
    return Tensor(info.with_shape(array.shape), array)


def fed(network: Network, inputs: Inputs) -> Network:
    """A network that holds the data. A quantized input also takes real values."""
    given = _checked(inputs, network)
    return _holding(network, {name: _tensor(network, name, given[name]) for name in given})


def fed_alike(a: Network, b: Network, inputs: Inputs = None) -> tuple[Network, Network]:
    """Both networks, holding the same real data. It may be named after either one's input."""
    given, pairs = _checked(inputs, a, b), _like_inputs(a, b)
    ours = {name: _tensor(a, name, given[name]) for name in inputs_of(a) if name in given}
    theirs = {n: _tensor(b, n, given[n]) for n in inputs_of(b) if n in given and n not in ours}
    shapes: dict[str, Shape] = {}  # Of the inputs that need a sample.
    for name, other in pairs.items():
        wanted = a.info(Handle(name)).shape, b.info(Handle(other)).shape
        if shared := ours.get(name) or theirs.get(other):
            ours.setdefault(name, shared)
            theirs.setdefault(other, shared)
        elif compatible(*wanted) and not (_is_same(a[name], b[other]) and is_known(wanted[0])):
            shapes[name] = merge(*wanted)

    def with_samples(open_size: int | None) -> tuple[Network, Network]:
        made = {n: _sample([a[n], b[pairs[n]]], _filled(shapes[n], open_size)) for n in shapes}
        samples = {name: tensor for name, tensor in made.items() if tensor}
        twins = {pairs[name]: tensor for name, tensor in samples.items()}
        return _holding(a, ours | samples), _holding(b, theirs | twins)

    usable = None
    for size in () if all(map(is_known, shapes.values())) else _TRIED_SIZES:
        both = with_samples(size)
        valid = [not any(found.is_error for found in each.diagnostics()) for each in both]
        if all(valid):
            return both
        usable = usable or (both if any(valid) else None)
    return usable or with_samples(None)


def fed_beside(network: Network, other: Network | None) -> Network:
    """A network with the data that it has in a comparison with `other`, if there is one."""
    return network if other is None else fed_alike(network, other)[0]


def _like_inputs(a: Network, b: Network) -> dict[str, str]:
    return {
        name: other
        for name, other in pair_inputs(a, b).items()
        if isinstance(b[other].layer, Input) and not (a.site(name).errors or b.site(other).errors)
    }


def _is_same(x: Node, y: Node) -> bool:
    return (x.name, x.layer) == (y.name, y.layer) and x.data is y.data


def _holding(network: Network, given: Mapping[str, Tensor]) -> Network:
    stored = {n: reencoded(tensor, network.info(Handle(n))).array for n, tensor in given.items()}
    return Run(network, stored).network if stored else network


def _checked(inputs: Inputs, *networks: Network) -> Mapping[str, ArrayLike]:
    if not isinstance(inputs, Mapping | None):
        raise UsageError("inputs takes data by input name, as in {'image': array}.")
    known = [name for network in networks for name in inputs_of(network)]
    for name in inputs or ():
        if name not in known:
            raise NotFoundError(f"There is no input {name!r}. {suggestion(str(name), known)}")
    return inputs or {}


def _tensor(network: Network, name: str, data: ArrayLike) -> Tensor:
    info = network.info(Handle(name))
    with naming(name):
        if info.is_quantized and (given := Tensor.of(data)).array.dtype.kind == "f":
            return given
        return Tensor.of(data, info)


def _filled(shape: Shape, open_size: int | None) -> Shape:
    if shape is None or open_size is None:
        return shape
    guesses = [1] * (len(shape) > 1) + [open_size] * len(shape)
    return merge(shape, tuple(guesses[: len(shape)]))


def _sample(pair: list[Node], shape: Shape) -> Tensor | None:
    """Data for a pair of inputs: what either one has, or else a sample.

    If one stores integers, a sample is made in its type, so that both can hold the values.
    """
    layers = {node: cast(Input, node.layer) for node in pair}
    narrowest = min(pair, key=lambda node: layers[node].dtype.numpy.kind not in "iu")
    for node in [node for node in pair if layers[node].has_data(node.data)] or [narrowest]:
        name, layer, data = node.name, layers[node], node.data
        typed = layer if _sets_values(layer, data) else layer.with_type(layers[narrowest].info)
        if not layer.has_data(data):
            typed = typed.replace(shape=shape).with_sample(name)
        elif layer.sample is not Sample.Given:
            typed = typed.replace(shape=shape)
        alone = Network()
        alone.add(Node(name, typed, data=data))
        with suppress(RunError):
            return Run(alone).tensor(name)
    return None


def _sets_values(layer: Input, data: Tensor | None) -> bool:
    """Whether an input's data has the same real values whatever the input's type."""
    if layer.sample is Sample.Given:
        return layer.has_data(data)
    return layer.sample in (Sample.Photo, Sample.Picture) and layer.pixel_range != PixelRange.Auto
