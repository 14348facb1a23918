"""A one-operator .tflite model as plain data, which is easy to make, change and write."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tests.support.tflite_models import Model

Role = Literal["input", "constant", "variable", "output", "inner"]


@dataclass(eq=False)
class Tensor:
    """An inner tensor has values only if an operator gives them."""

    array: np.ndarray
    role: Role = "input"
    scales: list[float] = field(default_factory=list)
    zero_points: list[int] = field(default_factory=list)
    axis: int = 0
    has_shape: bool = True
    """False for an output whose shape the file leaves to the runtime."""
    fields: dict[str, Any] = field(default_factory=dict)
    """Those of the schema's table that the rest does not say, such as `sparsity`."""

    @property
    def kind(self) -> str:
        """NumPy's name for its type, with a q in front if it has a scale."""
        return "q" * bool(self.scales) + self.array.dtype.name

    def like(self, array: np.ndarray, role: Role = "input") -> "Tensor":
        """Other values, in this tensor's type and quantization."""
        array = np.asarray(array).astype(self.array.dtype)
        return Tensor(array, role, [*self.scales], [*self.zero_points], self.axis)

    def as_output(self) -> "Tensor":
        output = self.like(np.zeros(()), "output")
        output.has_shape = False
        return output

    def __str__(self) -> str:
        text = f"{self.role} {self.array.dtype}{list(self.array.shape) if self.has_shape else ''}"
        if self.scales:
            scales = ",".join(f"{scale:.4g}" for scale in self.scales)
            text += f" q({scales}; {self.zero_points}; axis {self.axis})"
        if self.role == "constant" and self.array.size <= 8:
            text += f" = {self.array.tolist()}"
        return text


@dataclass(eq=False)
class Specimen:
    """Input n is named xn, and output n is yn. One `Tensor` in two places is one tensor."""

    inputs: list[Tensor | None]
    outputs: list[Tensor]
    options: Any = None
    """Builtin options, or a dict for a custom operator."""
    operator: str = ""
    kind: str = ""
    """That of the data for which it was drawn."""
    version: int = 1
    intermediates: list[Tensor] = field(default_factory=list)
    subgraphs: list["Specimen"] = field(default_factory=list)
    before: list["Specimen"] = field(default_factory=list)
    after: list["Specimen"] = field(default_factory=list)
    """The operators around it, for one that cannot run alone."""

    def named_tensors(self) -> dict[Tensor, str]:
        names: dict[Tensor, str] = {}
        others = [t for each in (*self.before, *self.after) for t in (*each.inputs, *each.outputs)]
        groups = {"x": self.inputs, "y": self.outputs, "t": self.intermediates, "z": others}
        for letter, tensors in groups.items():
            for index, tensor in enumerate(tensors):
                if tensor is not None:
                    names.setdefault(tensor, f"{letter}{index}")
        return names

    def feeds(self) -> dict[str, np.ndarray]:
        return {name: t.array for t, name in self.named_tensors().items() if t.role == "input"}

    def to_bytes(self) -> bytes:
        model = Model()
        self._write(model)
        for subgraph in self.subgraphs:
            model.begin_subgraph()
            subgraph._write(model)
        return model.to_bytes()

    def _write(self, model: Model) -> None:
        index = {t: _add_tensor(model, t, name) for t, name in self.named_tensors().items()}
        model.graph.inputs = [n for tensor, n in index.items() if tensor.role == "input"]
        model.graph.outputs = [n for tensor, n in index.items() if tensor.role == "output"]
        for op in (*self.before, self, *self.after):
            inputs, outputs, inner = (
                [index.get(tensor, -1) for tensor in tensors]
                for tensors in (op.inputs, op.outputs, op.intermediates)
            )
            model.operator(op.operator, inputs, outputs, op.options, op.version, inner or None)

    def __str__(self) -> str:
        settings = getattr(self.options, "__dict__", self.options) or ""
        inputs, outputs = ("; ".join(map(str, each)) for each in (self.inputs, self.outputs))
        return f"{self.operator} v{self.version} ({inputs}) -> ({outputs}) {settings}"


def _add_tensor(model: Model, tensor: Tensor, name: str) -> int:
    made = schema.TensorT(
        name=name,
        shape=list(tensor.array.shape) if tensor.has_shape else [],
        type=getattr(schema.TensorType, tensor.array.dtype.name.upper()),
        isVariable=tensor.role == "variable",
        hasRank=tensor.has_shape,
    )
    vars(made).update(tensor.fields)
    if tensor.scales:
        made.quantization = schema.QuantizationParametersT(
            scale=tensor.scales, zeroPoint=tensor.zero_points, quantizedDimension=tensor.axis
        )
    if tensor.role == "constant":
        made.buffer = len(model.root.buffers)
        stored = np.frombuffer(tensor.array.tobytes(), np.uint8)
        model.root.buffers.append(schema.BufferT(data=stored))
    model.graph.tensors.append(made)
    return len(model.graph.tensors) - 1
