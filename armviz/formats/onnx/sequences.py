"""ONNX's sequences, as the reader sees through them. armviz has no such kind of value.

An operator that gives a sequence becomes a StandIn, and the reader notes which tensors the
sequence holds. Operators that take tensors out of it then read those, and the StandIn, which
nothing reads, is dropped.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from armviz.core.inference.diagnostics import Code
from armviz.core.ir.boundary import Constant
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle
from armviz.core.tensors.dtypes import DataType
from armviz.formats.importer.entries import FileTensor, Invalid
from armviz.formats.onnx.checks.schemas import parameter_at, schema_of
from armviz.formats.onnx.operator import OnnxOperator
from armviz.layers.standin import StandIn


@dataclass(frozen=True)
class TensorSequence:
    """These tensors in order or, with an axis, the parts of the first.

    Any second tensor then holds the parts' size, or each one's size. Without it, all have size 1.
    """

    tensors: tuple[FileTensor, ...]
    axis: int | None = None
    drops_axis: bool = False
    dtype: DataType | None = None
    """Of an empty one."""


def check_takes_sequences(op: OnnxOperator) -> None:
    """Refuse a sequence in an input that the schema keeps for tensors."""
    if (schema := schema_of(op.type, op.opset)) is None:
        return
    for position, key in enumerate(op.input_keys):
        parameter = parameter_at(schema.inputs, position) if key in op.builder.sequences else None
        if parameter and not any("seq(" in kind for kind in schema.types[parameter.type]):
            name = op.builder.tensor_name(key)
            text = f"{parameter.name} must be a tensor, but {name} is a sequence"
            raise Invalid(text, Code.INPUT_TYPE)


def drop_unread(network: Network, sequences: Iterable[Handle]) -> None:
    """Remove the sequences' StandIns that are not needed, and the constants that only they read."""
    outputs = {handle.layer for handle in network.outputs.values()}
    stand_ins = dict.fromkeys(
        h.layer for h in sequences if isinstance(network[h.layer].layer, StandIn)
    )

    def is_unread(name: str) -> bool:
        # The layers made of its readers report the sizes that do not fit.
        is_faulty = any(
            found.code is not Code.SHAPE_MISMATCH for found in network.site(name).errors
        )
        return not (network.consumers(name) or name in outputs or is_faulty)

    for name in filter(is_unread, reversed(stand_ins)):
        sources = {source.layer for source in network[name].sources()}
        network.remove(name)
        held = [each for each in sources if isinstance(network[each].layer, Constant)]
        network.remove(*filter(is_unread, held))
