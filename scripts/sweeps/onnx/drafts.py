"""A model in the making, whose inputs and constants are arrays that a change may replace."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from onnx import ModelProto, NodeProto, helper, numpy_helper

from tests.support.onnx_models import value


@dataclass
class Draft:
    model: ModelProto
    """Its graph has no inputs or initializers."""
    arrays: dict[str, np.ndarray]
    fed: set[str] = field(default_factory=set)
    """The arrays that are inputs. The others are constants."""
    position: int = 0
    """Of the node to change."""
    has_free_sizes: bool = False
    expected: Sequence[np.ndarray] = ()
    """The outputs before any change, if they are known."""

    @classmethod
    def of(cls, model: ModelProto, feeds: dict[str, np.ndarray]) -> "Draft":
        """With nothing declared, so that no fault is found only by a stale declaration."""
        held = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
        draft = cls(model, held | feeds, set(feeds)).copy()
        draft.model.ir_version = max(model.ir_version, 4)  # Before, an initializer is an input too.
        graph = draft.model.graph
        del graph.input[:], graph.initializer[:], graph.value_info[:]
        for output in graph.output:
            output.ClearField("type")
        return draft

    def copy(self) -> "Draft":
        model = ModelProto()
        model.CopyFrom(self.model)
        return replace(self, model=model, arrays=dict(self.arrays), fed=set(self.fed))

    @property
    def node(self) -> NodeProto:
        return self.model.graph.node[self.position]

    @property
    def operands(self) -> list[str]:
        """The node's inputs that are arrays."""
        return [name for name in self.node.input if name in self.arrays]

    @property
    def opset(self) -> int:
        return next((each.version for each in self.model.opset_import if not each.domain), 21)

    @opset.setter
    def opset(self, version: int) -> None:
        for each in self.model.opset_import:
            if not each.domain:
                each.version = version

    @property
    def feeds(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in self.arrays.items() if name in self.fed}

    def serialized(self) -> bytes:
        model = self.copy().model
        for name, array in self.arrays.items():
            if name in self.fed:
                free = [f"{name}_{axis}" for axis in range(array.ndim)]
                shape = free if self.has_free_sizes else array.shape
                model.graph.input.append(value(name, array.dtype, shape))
            else:
                model.graph.initializer.append(numpy_helper.from_array(array, name))
        return model.SerializeToString()

    def move_into_function(self) -> None:
        graph, imports = self.model.graph, self.model.opset_import
        inputs, outputs = list(self.arrays), [each.name for each in graph.output]
        body = helper.make_function("local", "Block", inputs, outputs, graph.node, imports)
        self.model.functions.append(body)
        imports.append(helper.make_opsetid("local", 1))
        del graph.node[:]
        graph.node.append(helper.make_node("Block", inputs, outputs, "block", domain="local"))

    def move_into_branches(self) -> None:
        graph = self.model.graph
        branch = helper.make_graph(graph.node, "branch", [], graph.output)
        outputs = [f"{each.name}_chosen" for each in graph.output]
        self.arrays["chooser"] = np.array(True)
        self.fed.add("chooser")
        branches = {"then_branch": branch, "else_branch": branch}
        del graph.node[:], graph.output[:]
        graph.node.append(helper.make_node("If", ["chooser"], outputs, "choose", **branches))
        graph.output.extend(map(value, outputs))


def operator_of(node: NodeProto) -> str:
    return f"{node.domain}.{node.op_type}".lstrip(".")
