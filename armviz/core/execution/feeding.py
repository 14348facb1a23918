"""Putting data in a network's inputs. Runs on data of the same shapes share their inference."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple, TypeAlias, cast

from numpy.typing import ArrayLike

from armviz.core.cache import CacheEntry, cached_on_site
from armviz.core.errors import DataError, NotFoundError, naming
from armviz.core.execution.plan import Plan, entry_of
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import compatible
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import suggestion

Plans: TypeAlias = dict[tuple[str, ...], Plan]


class _Prepared(NamedTuple):
    """A network inferred for inputs of certain shapes, and the plans of its runs so far."""

    key: Hashable
    network: Network
    plans: Plans


def feed(network: Network, inputs: Mapping[str, ArrayLike]) -> tuple[Network, Plans]:
    """A clone that holds the data, and the plans that all clones with such data share."""
    tensors = {name: _as_tensor(network, name, data) for name, data in inputs.items()}
    shapes = {name: tensor.array.shape for name, tensor in tensors.items()}
    key, prepared = (network.wiring, *shapes.items()), network.derived
    if not isinstance(prepared, _Prepared) or prepared.key != key:
        network.derived = prepared = _Prepared(key, _resized(network, shapes), {})
    fed = prepared.network.with_data(tensors)
    for name, tensor in tensors.items():
        if not fed.sites[name].errors:
            fed.cached[name] = CacheEntry(is_constant=False, values=(tensor.array,))
    return fed, prepared.plans


def batched(tensor: Tensor, layer: Input) -> Tensor:
    """The tensor as a batch of one, if that axis is all that it lacks to fit the input."""
    shape = (1, *tensor.array.shape)
    if layer.shape is None or len(layer.shape) != len(shape):
        return tensor
    if not compatible(shape, layer.fixed_shape):
        return tensor
    return Tensor(tensor.info.with_shape(shape), tensor.array.reshape(shape))


def _as_tensor(network: Network, name: str, data: ArrayLike) -> Tensor:
    site = network.sites.get(name)
    if site is None or not isinstance(site.node.layer, Input):
        hint = suggestion(str(name), inputs_of(network))
        raise NotFoundError(f"The graph has no input {name!r}. {hint}")
    try:  # Faster than `naming`, and every run comes this way.
        return batched(Tensor.of(data, _type_of(site)), site.node.layer)
    except DataError as error:
        raise DataError(f"{name}: {error}") from None


@cached_on_site
def _type_of(site: Site) -> TensorInfo:
    layer = cast(Input, site.node.layer)
    return layer.info.with_shape(layer.shape)


def _resized(network: Network, shapes: Mapping[str, tuple[int, ...]]) -> Network:
    for node in network:  # With their cache entries made, runs share all that no input reaches.
        entry_of(network, node.name)
    resized = network.clone()
    for name, shape in shapes.items():
        node = network[name]
        with naming(name):
            resized.update(replace(node, layer=cast(Input, node.layer).fed_with(shape), data=None))
    return resized.clone()
