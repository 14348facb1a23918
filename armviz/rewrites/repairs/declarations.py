"""Proposals that bring declared shapes into line with inference."""

import heapq
from collections.abc import Iterator

from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.ir.edits import Declare, Fix, Redeclare
from armviz.core.ir.names import short_name
from armviz.core.ir.network import Network
from armviz.core.ir.trial import Trial
from armviz.core.layer.dialect import ShapeInferenceMethod
from armviz.core.layer.node import Node
from armviz.core.tensors.shapes import compatible, format_shape, is_known
from armviz.core.text import counted, listing

_CODES = (Code.DECLARED_SHAPE, Code.UNDECLARED_SHAPE)


def needs_shapes(network: Network) -> bool:
    return network.options.shape_inference_method is ShapeInferenceMethod.ValidateOnly


def adopted(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    if diagnostic.code not in _CODES:
        return
    name = diagnostic.layer
    if not (own := list(_adoptions(network, network.site(name), network.site(name)))):
        return
    shapes = listing(format_shape(edit.info.shape) for edit in own if edit.info)
    title = f"Adopt the inferred shape {shapes} for {short_name(network, name)}"
    yield Fix(title, tuple(own), changes_results=False)

    if rest := [*_later_adoptions(network, name, own)]:
        layers = counted(len({edit.layer for edit in rest}), "later layer")
        title = f"Adopt the inferred shapes for {short_name(network, name)} and {layers}"
        yield Fix(title, (*own, *rest), changes_results=False)


def _later_adoptions(network: Network, first: str, edits: list[Redeclare]) -> Iterator[Redeclare]:
    """What the layers after these edits then need, short of any whose shape was wrong before."""
    trial = Trial(network)
    waiting, seen = [(trial.position(first), first)], {first}
    while waiting:
        _, name = heapq.heappop(waiting)
        site = network.site(name)
        if name != first:
            if any(found.code is Code.DECLARED_SHAPE for found in site.errors):
                continue
            yield from (edits := [*_adoptions(network, site, trial.site(name))])
        trial.change(*(edit.apply for edit in edits))
        if edits or not all(map(Fact.same_as, site.facts, trial.site(name).facts)):
            for later in set(network.consumers(name)) - seen:
                seen.add(later)
                heapq.heappush(waiting, (trial.position(later), later))


def released(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    if diagnostic.code is Code.DECLARED_SHAPE:
        title = f"Release the shape of {short_name(network, diagnostic.layer)}"
        yield Fix(title, tuple(_releases(network[diagnostic.layer])), changes_results=False)


def _adoptions(network: Network, site: Site, inferred: Site) -> Iterator[Redeclare]:
    """Edits that give a layer's outputs the shapes that `inferred` has, where they need them."""
    for index, fact in enumerate(inferred.facts):
        declared, shape = site.node.declaration(index), inferred.inferred_shape(index)
        binding = declared.shape if declared and inferred.claim_holds else None
        if not compatible(binding, shape):
            assert declared is not None
            yield Redeclare(site.node.name, declared.with_shape(shape), index)
        elif needs_shapes(network) and not is_known(binding) and fact.typed:
            yield Declare(site.node.name, fact.info, index)


def _releases(node: Node) -> Iterator[Redeclare]:
    for index, info in enumerate(node.declared):
        if info is not None and info.shape is not None:
            yield Redeclare(node.name, info.with_shape(None), index)
