"""An NCHW graph made NHWC under other names, in the manner of the usual converters."""

import numpy as np

import armviz as av
from armviz import layers as L

TO_LAST, TO_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def channels_last(graph):
    """Convolutions, pools and what lies between them become NHWC, and a ReLU joins the convolution
    before it. Any other layer stays NCHW, between Transposes. Returns the new names too."""
    network, converted = graph.snapshot(), av.Graph(dialect="ONNX")
    made, is_last, names = {}, {}, {}

    def source(handle, last):
        if is_last[handle] == last:
            return made[handle]
        turn = L.Transpose(dim_mappings=TO_LAST if last else TO_FIRST)
        return converted.add(turn, made[handle])

    for number, node in enumerate(network):
        layer, name, info = node.layer, f"n{number}", network.sites[node.name].output
        own, last = av.Handle(node.name), info.rank == 4
        maps = [each for each in node.sources() if is_last[each]]
        if isinstance(layer, L.Input):
            shape = tuple(info.shape[axis] for axis in TO_LAST)
            converted.input(name, av.TensorInfo(shape))
        elif isinstance(layer, L.Constant):
            converted.constant(name, node.data.array, node.data.info)
            last = False
        elif _is_fused(network, node):
            made[own], is_last[own] = made[maps[0]], True
            continue
        elif isinstance(layer, L.Convolution2d | L.Pooling2d):
            inputs = {"input": source(node.inputs["input"], True)}
            if isinstance(layer, L.Convolution2d):
                held = {
                    slot: network[x.layer].data.array
                    for slot, x in node.inputs.items()
                    if x and slot != "input"
                }
                inputs |= held | {
                    "weights": np.ascontiguousarray(held["weights"].transpose(TO_LAST))
                }
                if any(_is_fused(network, network[n]) for n in network.consumers(node.name)):
                    layer = layer.replace(fused_activation="ReLu")
            converted.add(layer.replace(data_layout="NHWC"), name=name, **inputs)
        else:
            is_concat = isinstance(layer, L.Concat) and layer.concat_axis == 1
            last = (
                last
                and len(maps) == len([*node.sources()])
                and (layer.is_pointwise or layer.maps_values or is_concat)
            )
            inputs = {slot: source(x, last) for slot, x in node.inputs.items() if x}
            layer = layer.replace(concat_axis=3) if is_concat and last else layer
            converted.add(layer, name=name, outputs=node.without_shapes().declared, **inputs)
        names[node.name] = name
        for index in range(layer.output_count()):
            handle = av.Handle(node.name, index)
            made[handle], is_last[handle] = av.Handle(name, index), last
    for number, handle in enumerate(network.outputs.values()):
        converted.output(made[handle], f"result{number}")
    return converted, names


def _is_fused(network, node):
    if node.layer.title != "ReLu":
        return False
    before = network[node.inputs["input"].layer]
    return isinstance(before.layer, L.Convolution2d) and len(network.consumers(before.name)) == 1
