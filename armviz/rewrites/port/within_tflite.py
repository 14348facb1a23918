"""The same rules for one layer of a TFLite model, into operators that Arm NN's parser reads."""

from typing import Any

from armviz import layers as L
from armviz.analysis.armnn import first_parser_limit
from armviz.core.errors import TooLargeError
from armviz.core.ir.boundary import output_layers
from armviz.core.ir.network import Network
from armviz.core.layer.base import Layer
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import is_known
from armviz.core.tensors.tensor import Tensor
from armviz.core.text import listing
from armviz.formats.armnn.lowering.builder import Builder, Outputs, Rule as Admission, Step
from armviz.formats.armnn.lowering.extras import unfused
from armviz.formats.exporter.formulas import ARMNN_ACTIVATIONS
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.tflite.rules import kernel_of
from armviz.rewrites.port.admission import of_constants, sized
from armviz.rewrites.port.expressing import expressed, known_results
from armviz.rewrites.port.original import Original, Tensors
from armviz.rewrites.port.types import inner_type
from armviz.rewrites.port.values import MAX_RANK, Value
from armviz.rewrites.rules import Exactness, Match, rule

_BUILT_IN = {"BoundedReLu": [6, 0], "Linear": None, "Square": None, "TanH": [1, 1]}
"""The arguments with which the parser has these activations, if it has them at all."""


def _unfused(step: Step, layer: Any) -> Outputs:
    if getattr(layer, "fused_activation", None) and first_parser_limit(
        step.builder.network, step.site
    ):
        return unfused(step, layer)
    return None


def _spelled_out(step: Step, layer: L.Activation) -> Outputs:
    x, arguments = Value.at(step.builder, step.x), layer.arguments
    is_clamp = layer.function == "BoundedReLu" and x.type.same_encoding(step.site.output)
    if x.type.is_quantized and not is_clamp:
        return None  # The steps between would be rounded.
    if _BUILT_IN.get(layer.function, arguments) == arguments:
        return None
    return [ARMNN_ACTIVATIONS[layer.function](x, *arguments).source]


def _floor(step: Step, layer: L.Floor) -> Outputs:
    return [Value.at(step.builder, step.x).binary("FloorDiv", 1).source]


def _mean(step: Step, layer: L.Reduce) -> Outputs:
    if layer.reduce_operation != "Mean":
        return None
    return step.instead(L.Mean(axis=layer.v_axis, keep_dims=layer.keep_dims), step.x)


def _parsed(step: Step, layer: Layer) -> Outputs:
    if not (layer.is_boundary or kernel_of(layer)):
        raise Inexpressible(f"TFLite has no {layer.title}")
    if reason := first_parser_limit(step.builder.network, step.site):
        raise Inexpressible(reason)
    return None


_ADMISSION: list[Admission] = [
    (Layer, sized),
    (Layer, of_constants),
    (Layer, _unfused),
    (L.Activation, _spelled_out),
    (L.Floor, _floor),
    (L.Reduce, _mean),
    (Layer, _parsed),
]


@rule(Layer, exactness=Exactness.Exact)
def hold_result(at: Match) -> str | None:
    """Whatever its size, and also where it rests on the sizes that the inputs have now."""
    held = {x.source: x.value for x in at.site.inputs if x.source and x.value is not None}
    if not at.site.inputs or len(values := known_results(at.site, held)) != 1:
        return None
    if at.site.output.dtype is DataType.Signed64 and at.node.name in output_layers(at.network):
        return None  # Only the parser can read such a Constant, as a field.
    at.update(Node(at.node.name, L.Constant(), data=Tensor(at.site.output, values[0])))
    return f"Replace this {at.layer.title} by its value"


@rule(Layer, exactness=Exactness.Rounding)
def express_for_parser(at: Match) -> str | None:
    if not _has_plain_ends(at):
        return None
    builder = Builder(Network(), _ADMISSION, at.network.options)  # `at` names the new layers.
    builder.begin(at.node, range(len(at.site.facts)))
    tensors, now = _inputs(at, builder)
    try:
        _, values = expressed(Original(at.site, tensors, is_output_only=True))
        results = [*map(_in_own_shape, values)]
    except (Inexpressible, TooLargeError):
        return None
    built = builder.network
    needed = built.ancestors(*(result.layer for result in results))
    nodes = [node for node in built if node.name in needed and Handle(node.name) not in now]
    keeps_name = len(results) == 1 and nodes and results[0] == Handle(nodes[-1].name)
    for node in nodes:
        inputs = {slot: now[source] for slot, source in node.inputs.items() if source}
        if node.data:
            new = at.constant(node.data)
        elif keeps_name and node is nodes[-1]:
            at.become(node.layer, **inputs)
            return _title(at, nodes)
        else:
            new = at.add(node.layer, like=built.info(Handle(node.name)), **inputs)
        now |= {
            Handle(node.name, n): Handle(new.layer, n) for n in range(node.layer.output_count())
        }
    at.replace_with(*(now[result] for result in results))
    return _title(at, nodes)


def _has_plain_ends(at: Match) -> bool:
    """Whether the layer's neighbours can stay as they are, with no type standing in for theirs."""
    computed = [x.info for x in at.site.inputs if x.value is None]
    if not (isinstance(at.layer, L.Comparison) and at.site.input().info.is_quantized):
        computed += at.site.outputs
    try:
        are_plain = all(is_known(x.shape) and inner_type(x).same_encoding(x) for x in computed)
    except Inexpressible:
        return False
    return are_plain and bool(at.site.inputs)


def _inputs(at: Match, builder: Builder) -> tuple[Tensors, dict[Handle, Handle]]:
    """The layer's inputs, and for each Input that stands for one, the tensor in the graph."""
    tensors, originals = Tensors(builder), {}
    for x in at.site.inputs:
        assert x.source
        if x.value is not None:
            tensors.constants[x.source] = x.value
        else:
            (place,) = builder.append(Node(f"{at.node.name}_{x.slot}", L.Input.of(x.info)))
            tensors.computed[x.source], originals[place] = Value.at(builder, place), x.source
    return tensors, originals


def _in_own_shape(x: Value) -> Handle:
    """The parser makes no scalar with a Reshape, but does with a slice."""
    if x.rank > MAX_RANK:
        raise Inexpressible(f"Arm NN's tensors have at most {MAX_RANK} axes")
    if x.rank:
        return x.source
    return x.through(L.StridedSlice(begin=[0], end=[1], stride=[1], shrink_axis_mask=1)).source


def _title(at: Match, nodes: list[Node]) -> str:
    kinds = dict.fromkeys(node.layer.title for node in nodes if not node.data)
    if [*kinds] == [at.layer.title]:
        return f"Write this {at.layer.title} in a form that Arm NN's parser reads"
    return f"Compute this {at.layer.title} with {listing(kinds) or 'no layer'}"
