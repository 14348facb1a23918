"""What a graph of another dialect needs before TFLite's rules accept it."""

from dataclasses import replace

import numpy as np

from armviz import layers as L
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.formats.tflite.rules import TFLITE, kernel_of

_HALVES = (DataType.Float16, DataType.BFloat16)


def prepared(source: Network) -> Network:
    source = _without_guessed_shapes(source)
    if source.options.dialect is TFLITE:
        return source
    network = source.clone()
    for node in source:  # Its operator's rules would forbid what follows, and so hide real faults.
        if node.record:
            network.update(replace(node, record=None))
    for site in source.sites.values():
        if not site.errors:
            _count_from_start(network, site)
            _narrow_sizes(network, site)
            if _lacks_half_precision(site):
                _widen(network, site)
    return network


def _without_guessed_shapes(source: Network) -> Network:
    """Where an input leaves a size unknown, a shape that is declared later holds for only one
    number, and that need not be the placeholder which the file stores."""
    if not any(None in (layer.sizes or ()) for layer in inputs_of(source).values()):
        return source
    network = source.clone()
    for node in source:
        site = network.site(node.name)
        is_open = not all(is_known(x.fact.info.shape) for x in site.inputs)
        if is_open and site.facts and not site.errors and site.inferred_shape(0) is not None:
            declared = tuple(info and info.with_shape(None) for info in node.declared)
            network.update(replace(node, declared=declared))
    return network


def _count_from_start(network: Network, site: Site) -> None:
    """TFLite's gather takes no negative index."""
    if isinstance(site.layer, L.Gather):
        params, indices = site.inputs
        size = params.has_rank and params.shape[site.layer.axis]
        if size and (given := indices.value) is not None and (given < 0).any():
            name = network.fresh_name(f"{site.node.name}_indices")
            data = Tensor(indices.info, np.asarray(given % size))
            network.add(Node(name, L.Constant(), data=data))
            network.connect(Handle(name), site.node.name, "indices")


def _narrow_sizes(network: Network, site: Site) -> None:
    """TFLite takes most sizes and axes only in 32 bits. A bound beyond that means the largest."""
    for slot, x in site.feeds.items():
        field = site.layer.fields().get(slot)
        if field and field.base is int and x.source and x.fact.info.dtype is DataType.Signed64:
            if x.value is None or np.array_equal(x.value, x.value.astype(np.int32)):
                network.connect(_cast(network, x.source, DataType.Signed32), site.node.name, slot)
            else:
                _set_field(network, site, slot)


def _set_field(network: Network, site: Site, name: str) -> None:
    node = network[site.node.name]
    layer = node.layer.replace(**{name: getattr(site.layer, name)})
    network.update(replace(node, layer=layer, inputs={**node.inputs, name: None}))


def _lacks_half_precision(site: Site) -> bool:
    layer, kernel = site.layer, kernel_of(site.layer)
    halves = {x.fact.info.dtype for x in site.inputs}.intersection(_HALVES)
    if layer.is_boundary or layer.is_state or layer.converts_type or layer.runs_subgraphs:
        return False
    if kernel is None or not layer.moves_data():
        return bool(halves) and not isinstance(layer, L.StandIn | L.BitCast)
    return not halves <= kernel.types.keys()


def _widen(network: Network, site: Site) -> None:
    """Work in Float32 and round the results, as a run does."""
    node = network[site.node.name]
    halves = [x.slot for x in site.inputs if x.fact.info.dtype in _HALVES]
    wired = ((slot, node.inputs[slot]) for slot in halves)
    wide = {slot: _cast(network, source, DataType.Float32) for slot, source in wired if source}
    types = (TensorInfo(y.shape) if y.dtype in _HALVES else y for y in site.outputs)
    network.update(replace(node, inputs={**node.inputs, **wide}, declared=(*types,)))
    for index, info in enumerate(site.outputs):
        if info.dtype in _HALVES:
            network.replace_uses(
                result := Handle(node.name, index), _cast(network, result, info.dtype)
            )


def _cast(network: Network, source: Handle, dtype: DataType) -> Handle:
    name = network.fresh_name(f"{source}_{dtype.lower()}")
    network.add(Node(name, L.Cast(), {"input": source}, (TensorInfo(None, dtype),)))
    return Handle(name)
