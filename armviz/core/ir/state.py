"""State: values that one call of a model leaves for the next.

A run never changes a graph. It reads each variable at a State layer, and gives the value for the
next call at a NextState layer, so a rewrite must keep both as it keeps inputs and outputs.
"""

from typing import NoReturn

from armviz.core.errors import DataError
from armviz.core.inference.diagnostics import Code, Fault
from armviz.core.inference.operand import NotKnown
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.layer.base import Example, Layer
from armviz.core.layer.fields import OnCard, param
from armviz.core.layer.node import Handle
from armviz.core.layer.traits import Family, Slot, Values
from armviz.core.registry import register
from armviz.core.tensors.dtypes import ANY, Array
from armviz.core.tensors.sizes import Sizes
from armviz.core.tensors.tensor import Tensor, TensorInfo


class _Variable(Layer):
    family = Family.Recurrent
    accepts = ANY
    values = Values.COPIED
    is_state = True
    in_armnn = False

    variable: str = param("state", "The name that its value is kept under.", card=OnCard.ALWAYS)


@register
class State(_Variable):
    """A value that lasts from one call of the model to the next, such as an LSTM's memory. The
    first call starts from its own data, or else from the slot `initial`. A later call starts from
    what the NextState of the same `variable` was given: `g.run(inputs, state=earlier.state)`."""

    slots = (Slot("initial", optional=True),)

    shared: bool = param(
        False,
        "Another signature may set it, so it needs no initial value.",
        advanced=True,
        card=OnCard.NEVER,
    )

    def output_type(self, site: Site) -> TensorInfo:
        if site.node.data is not None:
            return site.node.data.info
        if site.inputs:
            return site.input("initial").info
        if not self.shared:
            text = f"a variable must be set before it is read, but nothing sets {self.variable}"
            raise Fault(Code.UNCONNECTED, text, slot="initial")
        if (declared := site.node.declaration(0)) is None:
            raise NotKnown
        return declared

    def output_shape(self, site: Site) -> Sizes:
        if site.node.data is not None:
            return site.node.data.array.shape
        return site.input("initial").sizes if site.inputs else None

    def infer_values(self, site: Site) -> NoReturn:
        raise NotKnown  # Its first value is no constant.

    def compute(self, site: Site, initial: Array | None) -> Array:
        if site.node.data is not None:
            return site.node.data.array
        if initial is None:
            raise DataError(
                f"{self.variable} has no value yet. Run the signature that sets it, "
                "and pass that run's state to run()."
            )
        return initial

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"initial": Tensor.of([[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]])})


@register
class NextState(_Variable):
    """The value that a call leaves in a variable. `run.state` collects these, and the next call's
    State layer of the same `variable` starts from it. It passes its input on unchanged."""

    def compute(self, site: Site, x: Array) -> Array:
        return x

    @classmethod
    def example(cls) -> Example:
        return Example(cls(), {"input": TensorInfo((2, 3))})


def has_state(network: Network) -> bool:
    """Whether a call reads what an earlier one left, or leaves something for a later one."""
    return any(node.layer.is_state for node in network)


def state_layers(network: Network) -> dict[str, str]:
    """The variable that each State layer reads, by the layer's name."""
    return {node.name: node.layer.variable for node in network if isinstance(node.layer, State)}


def final_state(network: Network) -> dict[str, Handle]:
    """For each variable, the tensor that a call leaves in it."""
    kept = {variable: Handle(name) for name, variable in state_layers(network).items()}
    updates = {n.layer.variable: Handle(n.name) for n in network if isinstance(n.layer, NextState)}
    return kept | updates
