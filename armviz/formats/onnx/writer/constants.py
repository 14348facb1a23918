"""The constants that a graph may need. Only those that something reads are written."""

from collections.abc import Container, Iterator
from copy import deepcopy
from typing import TypeAlias

from armviz.core.tensors.tensor import Tensor
from armviz.formats.onnx.protos import NodeProto, SparseTensorProto, TensorProto, helper
from armviz.formats.onnx.skeleton import Weights

Holder: TypeAlias = TensorProto | SparseTensorProto | NodeProto


class Constants:
    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._held: dict[str, tuple[Tensor | None, Holder | None]] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._held

    def add(self, name: str, tensor: Tensor | None, holder: Holder | None = None) -> None:
        """`holder` is what gave it in the source. Without a tensor, it is copied."""
        self._held[name] = tensor, holder

    def written(self, read: Container[str]) -> Iterator[Holder]:
        for name, (tensor, holder) in self._held.items():
            if name in read:
                yield _named(
                    deepcopy(holder) if tensor is None else self._new(tensor, holder), name
                )

    def _new(self, tensor: Tensor, holder: Holder | None) -> Holder:
        if not isinstance(holder, NodeProto):
            like = holder if isinstance(holder, TensorProto) else None
            return self._weights.proto_for(tensor, like)
        node = deepcopy(holder)
        like = next((each.t for each in holder.attribute if each.HasField("t")), None)
        del node.attribute[:], node.input[:]
        node.attribute.append(helper.make_attribute("value", self._weights.proto_for(tensor, like)))
        return node


def _named(holder: Holder | None, name: str) -> Holder:
    assert holder is not None
    if isinstance(holder, NodeProto):
        holder.output[:] = [name]
    else:
        (holder if isinstance(holder, TensorProto) else holder.values).name = name
    return holder
