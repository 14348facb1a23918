"""How one output element comes about: what it reads, and the arithmetic in real numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from armviz.analysis.tracing.computations import account_of_computation
from armviz.analysis.tracing.copies import account_of_copy
from armviz.analysis.tracing.elements import Read, TracedElement
from armviz.analysis.tracing.layers import TracedLayer, shape_of
from armviz.analysis.tracing.masks import checked_index
from armviz.core.execution.run import Run
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import Array


@dataclass(frozen=True, repr=False, eq=False)
class Working:
    """One output element, explained."""

    text: str
    """`out[0,3] = 0.25·3 + 0.75·7 = 6`."""
    steps: list[str]
    """Further short lines, such as the decoding and encoding of quantized values."""
    exact: bool
    """False if the masks are only a bound."""
    masks: dict[str, Array]
    """By slot, the elements that are read."""
    reads: list[Read]
    """Those elements with their weights. A long list keeps only the start of its longest axes."""
    point: tuple[float, ...] | None
    """Where on the first input the layer takes its sample, if it samples."""

    def __repr__(self) -> str:
        return "\n  ".join([self.text, *self.steps])


def working(run: Run, handle: str | Handle, index: Any) -> Working:
    """Explain one element of a layer's output."""
    handle = run.handle(handle)
    traced = TracedLayer(run, handle.layer)
    element = TracedElement(traced, handle, checked_index(index, shape_of(run, handle), handle))
    account = account_of_copy if traced.layer.moves_data() else account_of_computation
    text, steps, reads = account(element)
    if not element.exact:
        steps.append(f"{traced.layer.kind} has no exact rule: the elements shown are a bound.")
    masks = {slot: np.zeros(x.known_shape, bool) for slot, x in traced.operands.items()}
    masks |= {slot: link.read_by(element.position) for slot, link in element.links.items()}
    point = next((rule.point(element.position) for rule in element.rules.values()), None)
    return Working(f"{element.name} = {text}", steps, element.exact, masks, reads, point)
