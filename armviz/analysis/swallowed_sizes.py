"""A Reshape's -1 may turn an edited input's extra elements into a batch, and so raise no error."""

from collections.abc import Iterator

from armviz.analysis.causes.input_edits import Root, input_edits, undone
from armviz.core.inference.diagnostics import Code, Diagnostic, Severity
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import Input, inputs_of
from armviz.core.ir.network import Network
from armviz.core.tensors.shapes import Shape, format_shape
from armviz.core.text import printable
from armviz.layers.shape.reshape import Reshape


def swallowed_sizes(network: Network) -> Iterator[Diagnostic]:
    """The network as it was is inferred only once an output's batch has parted from the input's."""
    if not (edits := _has_resized_input(network) and input_edits(network).get(Root.SHAPE)):
        return
    batches = {_batch(edit.after.shape) for edit in edits}
    if {_batch(network.info(output).shape) for output in network.outputs.values()} <= batches:
        return
    sites = [network.site(name) for name in network.descendants(*(edit.name for edit in edits))]
    if any(site.errors for site in sites):
        return
    suspects = [site.node.name for site in sites if _changes_batch(site)]
    before = undone(network, edits) if suspects else network
    for name in network.in_order(suspects):
        if not (before.site(name).errors or _changes_batch(before.site(name))):
            given, result = map(format_shape, _shapes(network.site(name)))
            message = (
                f"{name}: since the input was edited, the -1 in its target shape changes the "
                f"batch: it turns {given} into {result}."
            )
            yield Diagnostic(Code.CHANGED_BATCH, Severity.Warning, name, printable(message))


def _has_resized_input(network: Network) -> bool:
    made_for = ((layer, network[name].made_for) for name, layer in inputs_of(network).items())
    return any(isinstance(old, Input) and old.shape != layer.shape for layer, old in made_for)


def _changes_batch(site: Site) -> bool:
    if not (isinstance(site.layer, Reshape) and site.layer.target_shape[:1] == (-1,)):
        return False
    given, result = map(_batch, _shapes(site))
    return len(site.layer.target_shape) > 1 and None not in (given, result) and given != result


def _shapes(site: Site) -> tuple[Shape, Shape]:
    return site.inputs[0].fact.info.shape, site.output.shape


def _batch(shape: Shape) -> int | None:
    return shape[0] if shape else None
