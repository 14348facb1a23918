"""Which fixes make a trained layer another one, whose weights no longer mean what they did."""

from armviz.core.execution.paths import network_in
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.ir.constants import holder_of
from armviz.core.ir.edits import Edit, Fix, SetData, SetFields
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.rewrites.repairs.placing import edits_by_place

_WINDOW = ("stride", "pad", "dilation", "window", "padding", "output_shape_rounding", "groups")
_SIZES_CLASH = {
    Code.SHAPE_MISMATCH,
    Code.BROADCAST,
    Code.CHANNELS,
    Code.WINDOW,
    Code.DIVISIBLE,
    Code.ELEMENT_COUNT,
    Code.OUT_OF_BOUNDS,
}


def needs_retraining(network: Network, diagnostic: Diagnostic, fix: Fix) -> bool:
    """Only a file's layers count as trained. A setting that is invalid in itself was never used."""
    edits = edits_by_place(fix) if diagnostic.code in _SIZES_CLASH else ()
    return any(_retrains(network_in(network, prefix), edit) for prefix, edit in edits)


def _retrains(network: Network, edit: Edit) -> bool:
    if isinstance(edit, SetData) and edit.layer in network:
        holder, readers = holder_of(network, Handle(edit.layer)), network.consumers(edit.layer)
        reshapes = holder is not None and holder.data.array.shape != edit.data.array.shape
        return reshapes and any(network[name].origin for name in readers)
    if not isinstance(edit, SetFields) or edit.layer not in network:
        return False
    node = network[edit.layer]
    as_read = node.record.layer if node.record else node.claim and node.claim.descriptor
    if node.origin is None or as_read is None or type(as_read) is not type(node.layer):
        return False
    fields, changed = node.layer.fields(), node.layer.replace(**edit.fields)
    return any(
        (fields[name].param.group or name) in _WINDOW
        and getattr(changed, name) not in (getattr(as_read, name), getattr(node.layer, name))
        for name in edit.fields
    )
