"""Proposals for what Arm NN refuses or miscomputes.

The model is right as it is, so each must keep its results. One that matched Arm NN's wrong answer
would only hide the finding.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from armviz import layers as L
from armviz.analysis.armnn import Rule
from armviz.core.inference.diagnostics import Diagnostic
from armviz.core.ir.edits import Fix
from armviz.core.ir.network import Network, cached_on_network
from armviz.core.ir.state import has_state
from armviz.formats.armnn.descriptors import views_of
from armviz.rewrites.port.within_tflite import express_for_parser, hold_result
from armviz.rewrites.repairs.fields import set_fields
from armviz.rewrites.repairs.insertions import rearranged
from armviz.rewrites.rules import Exactness, Match, Rule as Rewriting, rule


@rule(L.Pad, exactness=Exactness.Exact)
def keep_pad_apart(at: Match) -> str | None:
    """The greater of a value and itself is that value, in any type and at any size."""
    padded = at.add(at.layer, at.x, like=at.site.output)
    at.become(L.ElementwiseBinary(operation="Maximum"), padded, padded)
    return "Pass the padded tensor through a Maximum with itself, which Arm NN does not fold"


@rule(L.Splitter, exactness=Exactness.Exact)
def slice_each_view(at: Match) -> str | None:
    """Then the views that nothing reads are gone."""
    x, parts = at.site.input(), []
    if not all(x.info.same_encoding(info) for info in at.site.outputs):
        return None
    for origin, size, info in zip(*views_of(at.site, at.layer), at.site.outputs, strict=True):
        part = at.add(L.Slice(begin=origin, size=size), at.x, like=info)
        is_whole = at.info(part).shape == info.shape
        parts.append(
            part if is_whole else at.add(L.Reshape(target_shape=info.shape), part, like=info)
        )
    at.replace_with(*parts)
    return "Take each view with a Slice of its own"


_REWRITES: dict[str | None, tuple[Rewriting, ...]] = {
    Rule.CONSTANT_DEQUANTIZE: (hold_result,),
    Rule.MIRROR_PAD: (keep_pad_apart,),
    Rule.OVERLAPPING_VIEWS: (slice_each_view,),
    Rule.SUBGRAPHS: (),  # It is the file's fault, and only shown on a layer.
    Rule.UNREAD_OUTPUT: (slice_each_view,),
}
"""In a TFLite model, any other layer gets the rules of `port`."""

_has_state = cached_on_network(has_state)


def restated(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Fields that say the same in a way that Arm NN reads."""
    for changes in diagnostic.suggest:
        fix = set_fields(network, network.site(diagnostic.layer), changes)
        yield replace(fix, changes_results=False)


def rewritten(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    """Other layers with the same results."""
    if diagnostic.rule in (Rule.EQUAL_RANKS, Rule.RANK):
        yield from rearranged(network, diagnostic)
    # The parser reads no variables, so nothing would bring a model with state through it.
    is_tflite = network.options.dialect.name == "TFLite" and not _has_state(network)
    usual = (hold_result, express_for_parser) if is_tflite else ()
    rules = _REWRITES.get(diagnostic.rule, usual)
    yield from islice(filter(None, (each.fix(network, diagnostic.layer) for each in rules)), 1)
