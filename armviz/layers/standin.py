"""StandIn: the place of an operator that armviz cannot compute."""

from collections.abc import Sequence
from typing import Any

from armviz.core.errors import NoWorkloadError
from armviz.core.inference.diagnostics import Code, Severity
from armviz.core.inference.site import Site
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.node import MAX_SLOTS
from armviz.core.layer.traits import Family, Slot, Values
from armviz.core.registry import register
from armviz.core.tensors.dtypes import ANY, Array
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import TensorInfo

__all__ = ["StandIn"]


@register
class StandIn(Layer):
    """Holds the place of an operator that armviz cannot compute. Its outputs have the shapes and
    types that are declared for them, so the layers after it are still checked. It has no values,
    but all that does not depend on it still runs."""

    family = Family.Control
    slots = (Slot("input", optional=True, many=True),)
    accepts = ANY
    values = Values.STORED
    keeps_axes = False

    num_inputs: int | None = param(
        None, "Checked against the connected inputs, if given.", low=0, card=OnCard.NEVER
    )
    num_outputs: int = param(1, "How many outputs it has.", low=0, span=(0, 8), card=OnCard.NEVER)
    operator: str = param("", "The name of the operator.", extra=True, card=OnCard.NEVER)
    reason: str = param("", "Why it cannot be computed.", extra=True, card=OnCard.NEVER)

    @property
    def title(self) -> str:
        return self.operator or self.kind

    @property
    def _warning(self) -> str:
        reason = f": {self.reason}" if self.reason else ""
        return f"armviz cannot compute {self.operator or 'a StandIn'}{reason}"

    def output_count(self) -> int:
        return min(max(self.num_outputs, 0), MAX_SLOTS)

    def output_types(self, site: Site) -> Sequence[Any]:
        flaws = site.node.record.flaws if site.node.record else ()
        if all(flaw.remedy or flaw.text != self.reason for flaw in flaws):  # Else it is invalid.
            site.report(Code.UNSUPPORTED, self._warning, severity=Severity.Warning)
        return [site.node.declaration(index) for index in range(self.output_count())]

    def output_shapes(self, site: Site) -> Sequence[Sizes]:
        site.repeats("num_inputs", len(site.inputs), "the number of connected inputs")
        if self.num_outputs > MAX_SLOTS:
            text = f"num_outputs must be at most {MAX_SLOTS:,}, but is {self.num_outputs:,}"
            site.report(Code.FIELD_VALUE, text, field="num_outputs", suggest=[{"num_outputs": 1}])
        elif not site.dialect.unknown_shapes and site.node.claim is None:
            self._check_declared(site)
        return [None] * self.output_count()

    def _check_declared(self, site: Site) -> None:
        for index in range(self.output_count()):
            declared = site.node.declaration(index)
            if declared is None or declared.shape is None:
                text = f"a StandIn's shapes must be declared, but output {index} has none"
                site.report(Code.UNDECLARED_SHAPE, text)
                return

    def compute(self, site: Site, *inputs: Array) -> Array:
        raise NoWorkloadError(f"{self._warning}.")

    @classmethod
    def example(cls) -> Example:
        layer = cls(operator="MyOperator")
        return Example(layer, {"input0": TensorInfo((3, 4))}, [TensorInfo((3, 2))])
