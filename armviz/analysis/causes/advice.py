"""The last sentences of a cause: the faulty layer's own part in it."""

from armviz.analysis.causes.baked import constants_behind
from armviz.analysis.causes.derivations import (
    Aspect,
    Property,
    properties_of,
    within,
)
from armviz.analysis.causes.lineage import inputs_among, leading_to, trace
from armviz.analysis.causes.narration import encoding, setting
from armviz.analysis.causes.operands import blamed_operands
from armviz.core.execution.paths import LayerPath, network_in
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.operand import Operand
from armviz.core.inference.site import Site
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import format_shape
from armviz.core.text import listing

_MOST_CONSTANTS = 4


def advice(outer: Network, prefix: LayerPath, site: Site, diagnostic: Diagnostic) -> list[str]:
    network = network_in(outer, prefix)
    name, field = short_name(network, site.node.name), diagnostic.field_name
    if field in site.feeds and (feed := site.feeds[field].source):
        reading = f"{name} reads {field} from {short_name(network, feed)}"
        behind = constants_behind(outer, _fixed_entries(outer, prefix, site.feeds[field]))
        texts = {each.text: None for each in behind if each.path != (*prefix, feed.layer)}
        return [
            f"{reading}, where {listing(texts, most=_MOST_CONSTANTS)}." if texts else f"{reading}."
        ]
    if field in site.layer.fields():
        return [f"{setting(network, site, field)}."]
    author = "The file" if site.node.claim else "The graph"
    match diagnostic.code:
        case Code.DECLARED_SHAPE:
            return [
                f"{author} declares {format_shape(info.shape)} for {name}, but its inputs and "
                f"fields give {format_shape(site.inferred_shape(index))}."
                for index, info in enumerate(site.outputs)
                if info.shape != site.inferred_shape(index)
            ]
        case Code.OUTPUT_TYPE | Code.QUANTIZATION if declared := site.node.declaration(0):
            if all(operand.is_data for operand in blamed_operands(site, diagnostic)):
                return [f"{author} declares {name} as {encoding(declared)}."]
        case Code.UNCONNECTED if lost := site.node.inputs.get(diagnostic.slot or ""):
            producer = short_name(network, lost.layer)
            return [f"{producer} has too few outputs: give it more, or connect another."]
        case Code.UNCONNECTED:
            return [f"Nothing feeds {name}.{diagnostic.slot}: connect a layer to it."]
        case Code.CYCLE:
            return [f"{name}.{diagnostic.slot} waits for {name} itself: connect an earlier layer."]
    return []


def _fixed_entries(network: Network, prefix: LayerPath, feed: Operand) -> list[Property]:
    """The entries of a computed list of sizes that follow no input."""
    own = within(prefix, properties_of(feed, Aspect.VALUE))
    steps = trace(network, own)
    following = leading_to(steps, inputs_among(network, steps))
    return [prop for prop in own if prop not in following]
