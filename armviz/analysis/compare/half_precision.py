"""A graph as it would run in float16."""

from dataclasses import replace

from armviz.core.errors import UsageError
from armviz.core.ir.network import Network, reachable
from armviz.core.layer.dialect import ShapeInferenceMethod
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import DataType
from armviz.layers.conversion.cast import Cast


def in_float16(network: Network) -> Network:
    """Each float32 tensor, weights too, is rounded to float16 and widened again. So a layer sums
    in float32 and stores in float16, as accelerators do. Sizes and scales stay as they are."""
    sites = network.sites
    readers = [x for site in sites.values() for x in site.inputs if not x.slot.endswith("scale")]
    settings = [x.source.layer for site in sites.values() for x in site.feeds.values() if x.source]
    exact = reachable(settings, lambda name: _known_producers(network, name))
    wanted = {x.source for x in readers} | {*network.outputs.values()}
    nodes, rounded = list[Node](), dict[Handle, Handle]()
    for node in network:
        inputs = {
            slot: source and rounded.get(source, source) for slot, source in node.inputs.items()
        }
        nodes.append(replace(node, inputs=inputs))
        for index, fact in enumerate(sites[node.name].facts):
            handle = Handle(node.name, index)
            is_used = handle in wanted or not network.consumers(node.name)
            if fact.info.dtype is DataType.Float32 and is_used and node.name not in exact:
                narrow = network.fresh_name(f"{handle} narrowed")
                wide = network.fresh_name(f"{handle} widened")
                nodes.append(Node(narrow, Cast(to=DataType.Float16), {"input": handle}))
                nodes.append(Node(wide, Cast(to=DataType.Float32), {"input": Handle(narrow)}))
                rounded[handle] = Handle(wide)
    if not rounded:
        raise UsageError("The graph has no float32 tensor to try in float16.")
    inferring = ShapeInferenceMethod.InferAndValidate  # The casts declare no shapes.
    half = Network(replace(network.options, shape_inference_method=inferring))
    half.add(*nodes)
    half.outputs = {name: rounded.get(handle, handle) for name, handle in network.outputs.items()}
    return half


def _known_producers(network: Network, name: str) -> list[str]:
    """Those that work out a setting from constants and shapes, not from data."""
    operands = network.sites[name].inputs
    return [x.source.layer for x in operands if x.source and x.fact.value is not None]
