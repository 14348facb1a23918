"""`av.simplify`."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from armviz.core.collector import collector_paused
from armviz.core.execution.subgraph import Subgraph, subgraphs_of
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input, inputs_of, is_port, outputs_or_ends
from armviz.core.ir.edits import SetFields
from armviz.core.ir.network import Network
from armviz.core.ir.sizing import with_sizes_free
from armviz.core.layer.node import Handle, Node
from armviz.layers.standin import StandIn
from armviz.rewrites.rules import Exactness, Rewrite, apply_rules
from armviz.rewrites.simplifying import branches, constants, idle, pads, scaling

RULES = (
    idle.remove_idle,
    constants.fold_shape,
    constants.fold_constant,
    idle.remove_neutral,
    constants.settle_fields,
    constants.settle_reshape,
    idle.merge_transposes,
    idle.merge_reshapes,
    pads.fold_pad,
    scaling.fold_batch_norm,
    scaling.fold_scale_or_shift,
    branches.inline_branch,
)


def simplified(network: Network) -> tuple[Network, list[Rewrite]]:
    """A copy with the same results at every size that it takes, and what was done."""
    with collector_paused():
        result, done = _simplified(network, inputs_of(with_sizes_free(network)))
        others = {}
        for name, other in network.other_signatures.items():
            others[name], inner = simplified(other)
            done += [replace(each, path=(name, *each.path)) for each in inner]
    result.other_signatures = others
    return (result if done else network).clone(), done


def _simplified(network: Network, inputs: Mapping[str, Input]) -> tuple[Network, list[Rewrite]]:
    """Rules see these `inputs` in place of the network's own, which say less or more than holds."""
    work = network.clone()
    work.set_outputs(outputs_or_ends(network))
    done = _remove_unused(work)
    faulty = work.faulty_layers()
    for name, layer in inputs.items():
        if layer != work[name].layer:
            work.update(replace(work[name], layer=layer))
    hinted = _drop_hints(work)
    spared = work.descendants(*faulty, *work.faulty_layers())

    work, rewrites = apply_rules(work, RULES, spared)
    done += rewrites + _simplify_subgraphs(work, spared)

    for name in inputs:
        if work[name] is not network[name]:
            work.update(network[name])
    for old in hinted:
        if old.name in work and work[old.name].layer is old.layer:
            work.update(replace(work[old.name], declared=old.declared, claim=old.claim))
    if not network.outputs and all(name == str(end) for name, end in work.outputs.items()):
        work.set_outputs({})
    return work, done


def _remove_unused(network: Network) -> list[Rewrite]:
    if not network.outputs:
        return []
    kept = [node.name for node in network if _has_effect(node)]
    used = network.ancestors(*kept, *(handle.layer for handle in network.outputs.values()))
    unused = [node for node in network if node.name not in used]
    if unused:
        network.remove(*(node.name for node in reversed(unused)))
    text = "Remove this {}, which no output needs".format
    return [
        Rewrite("remove-unused", Exactness.Exact, (x.name,), text(x.layer.title), (x.name,))
        for x in unused
    ]


def _has_effect(node: Node) -> bool:
    """A layer with no output is there for what it does, and a StandIn may stand for an input."""
    if is_port(node) or not node.layer.output_count():
        return True
    if isinstance(node.layer, StandIn):
        return node.layer.operator == "Input"
    inner = (each for held in subgraphs_of(node.layer).values() for each in held.network)
    return any(_has_effect(each) for each in inner if not isinstance(each.layer, Input))


def _drop_hints(network: Network) -> list[Node]:
    """A size that only the file states may be that of one run. Returns the nodes as they were."""
    guessed = [name for name, site in network.sites.items() if _rests_on_claim(site)]
    hinted = [network[name] for name in network.descendants(*guessed) if network[name].claim]
    for node in hinted:
        network.update(node.without_shapes())
    return hinted


def _rests_on_claim(site: Site) -> bool:
    if not (site.provisional and site.node.claim):
        return False
    return any(site.inferred_shape(n) != info.shape for n, info in enumerate(site.outputs))


def _simplify_subgraphs(network: Network, spared: Collection[str]) -> list[Rewrite]:
    """Each for the types and sizes that it is called with."""
    done = []
    for node in [node for node in network if node.layer.runs_subgraphs and node.name not in spared]:
        for field, bound in network.site(node.name).subgraphs.items():
            old = subgraphs_of(node.layer)[field]
            if not all(bound.site(name).facts[0].typed for name in old.inputs):
                continue
            inputs = {name: Input.of(bound.info(Handle(name))) for name in old.inputs}
            inner, rewrites = _simplified(old.network, inputs)
            if rewrites:
                new = Subgraph(inner, old.inputs, tuple(inner.outputs.values()))
                SetFields(node.name, {field: new}).apply(network)
                done += [replace(each, path=(node.name, field, *each.path)) for each in rewrites]
    return done
