"""Putting data in a network's inputs. Runs on data of the same shapes share their inference."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple, cast

from numpy.typing import ArrayLike

from armviz.core.cache import CacheEntry, cached_on_site
from armviz.core.collector import collector_paused
from armviz.core.errors import DataError, NotFoundError, UsageError, naming
from armviz.core.execution.plan import Planner
from armviz.core.execution.step import entry_of
from armviz.core.inference.declarations import declared_shape
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import input_named, signature_networks
from armviz.core.ir.state import State, final_state, state_layers
from armviz.core.tensors.shapes import compatible, format_shape
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import suggestion


class _Prepared(NamedTuple):
    """A network inferred for inputs of certain shapes, and the plans of its runs so far."""

    key: Hashable
    network: Network
    planner: Planner


def feed(
    network: Network, inputs: Mapping[str, ArrayLike], state: Mapping[str, ArrayLike]
) -> tuple[Network, Planner]:
    """A clone that holds the data, and the plans that all clones with such data share."""
    tensors = _state_tensors(network, state) if state else {}
    for given, data in inputs.items():
        if (name := input_named(network, given)) in tensors:
            raise UsageError(f"The input {name} is given twice, once as {given}.")
        tensors[name] = _as_tensor(network, name, data)
    shapes = {name: tensor.array.shape for name, tensor in tensors.items()}
    key, prepared = (network.wiring, *shapes.items()), network.derived
    if not isinstance(prepared, _Prepared) or prepared.key != key:
        with collector_paused():
            resized = _resized(network, tensors)
        network.derived = prepared = _Prepared(key, resized, Planner(resized))
    fed = prepared.network.with_data(tensors)
    for name, tensor in tensors.items():
        if not fed.sites[name].errors:
            fed.cached[name] = CacheEntry(is_constant=False, values=(tensor.array,))
    return fed, prepared.planner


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


def _state_tensors(network: Network, state: Mapping[str, ArrayLike]) -> dict[str, Tensor]:
    """By the State layers that read them. A state may also hold other signatures' variables."""
    layers = state_layers(network)
    if unread := state.keys() - layers.values():
        networks = signature_networks(network).values() or [network]
        known = [variable for each in networks for variable in final_state(each)]
        for name in unread.difference(known):
            hint = suggestion(str(name), known)
            raise NotFoundError(f"The graph has no variable {name!r}. {hint}")
    given = {name: variable for name, variable in layers.items() if variable in state}
    return {name: _state_tensor(network.sites[name], state[given[name]]) for name in given}


def _state_tensor(site: Site, data: ArrayLike) -> Tensor:
    """A variable keeps its shape, but for the sizes that its file leaves open."""
    wanted = declared_shape(site) if site.node.claim else site.output.shape
    with naming(cast(State, site.layer).variable):
        tensor = Tensor.of(data, site.output.with_shape(None))
        if not compatible(tensor.array.shape, wanted):
            given = format_shape(tensor.array.shape)
            raise DataError(f"The state is {given}, but {format_shape(wanted)} is needed.")
    return tensor


@cached_on_site
def _type_of(site: Site) -> TensorInfo:
    layer = cast(Input, site.node.layer)
    return layer.info.with_shape(layer.shape)


def _resized(network: Network, tensors: Mapping[str, Tensor]) -> Network:
    for node in network:  # With their cache entries made, runs share all that no input reaches.
        entry_of(network, node.name)
    resized = network.clone()
    for name, tensor in tensors.items():
        node = network[name]
        if isinstance(node.layer, Input):
            with naming(name):
                node = replace(node, layer=node.layer.fed_with(tensor.array.shape), data=None)
        else:
            node = node.holding(tensor)
        resized.update(node)
    return resized.clone()
