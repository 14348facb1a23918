"""What each new layer meets: the writer's own rules, and then the check against Arm NN."""

from armviz.analysis.armnn import first_limit
from armviz.core.ir.constants import holder_of
from armviz.core.layer.base import Layer
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import is_known
from armviz.formats.armnn.descriptors import descriptor_of, held_slots, serialized_kind
from armviz.formats.armnn.lowering import extras, workarounds
from armviz.formats.armnn.lowering.builder import Outputs, Rule, Step
from armviz.formats.exporter.refusals import Inexpressible


def sized(step: Step, layer: Layer) -> Outputs:
    if not all(is_known(info.shape) for info in step.site.outputs):
        raise Inexpressible("Arm NN needs every size")
    return None


def of_constants(step: Step, layer: Layer) -> Outputs:
    """Such as weights that a rule has rearranged."""
    return None if step.site.output.dtype is DataType.Boolean else extras.folded(step, layer)


def _within_limits(step: Step, layer: Layer) -> Outputs:
    if reason := first_limit(step.site):
        raise Inexpressible(reason)
    for slot in held_slots(layer):
        if slot in step.inputs and not holder_of(step.builder.network, step.inputs[slot]):
            raise Inexpressible(f"Arm NN's {layer.kind} needs its {slot} to be constant")
    descriptor_of(step.site, serialized_kind(step.site.node))  # It refuses a field with no place.
    return None


ADMISSION: list[Rule] = [
    (Layer, sized),
    (Layer, of_constants),
    *extras.RULES,
    # The writer splits large integers on saving, and would split the halves again.
    *(rule for rule in workarounds.RULES if rule[1] is not workarounds.large_integers),
    (Layer, _within_limits),
]
