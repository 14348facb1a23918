"""ONNX's import and export entries. Every module here is found and imported on first use.

An entry turns one node into one layer. Outside the default domain it is "com.microsoft.Gelu".

    @operator("Unsqueeze")
    def unsqueeze(op: OnnxOperator) -> Use:
        return op.layer(ExpandDims, op[0], axes=op.input_or_attribute(1, "axes"))

- Inputs, `op.layer(...)`, `op.constant(...)`, `op.step(...)` and `Unsupported` are as for TFLite.
- `op.opset` is the version that the model imports. `op.attribute(name, default)` gives a number,
  text, list or array; with no default, that of ONNX's schema, or None. `op.type_attribute("to")`
  gives a `DataType`.
- An input that the entry never fetched, or an attribute that it never read and that is not at its
  default, makes a StandIn. `op.ignore("seed", 1)` names those that cannot matter.
- Most outputs have no declared type. Where the layer takes its type from the declaration, add
  `.declaring(dtype)`. Add `.giving(3, 1, 2)` if the node's outputs are not the layer's 0, 1, 2.
  An output that the layer lacks makes a StandIn only if something reads it: `op.uses_output(i)`.
- `op.subgraphs("then_branch", "else_branch")` gives networks and the operands that they capture.
- An entry runs once for like nodes (`repeats.py`), so it goes only by what `op` tells it. One that
  must tell them apart reads `op.place`.
- A sequence is never a value: see `formats/onnx/sequences.py`.
- A standard operator with no entry, or one that its entry refuses, is expanded into the nodes of
  its definition if ONNX gives one. Integer tensors are plain: Unsigned8, not QAsymmU8.

An export entry turns one layer into nodes, and returns the tensors that stand for its outputs.

    @export(ExpandDims)
    def write_unsqueeze(w: LayerWriter) -> Results:
        return w.op("Unsqueeze", w.x, axes=w.field("axes"))

- The opset's schema decides whether `axes` is an attribute or an input, and each constant's type.
- `w.field(name)` is the tensor that feeds a field, if one does. `w.layer` has the known values.
- A fused activation, and a Cast to the layer's output type, are added afterwards.
- `both_ways` makes both entries for an operator that is its layer under other names.
"""

from armviz.core.layer.base import Layer
from armviz.formats.importer.entries import FileTensor, Invalid, Unsupported, Use
from armviz.formats.onnx.layer_writer import LayerWriter, Results, export
from armviz.formats.onnx.operator import OnnxOperator, operator

__all__ = ["FileTensor", "Invalid", "OnnxOperator", "Unsupported", "Use", "both_ways", "operator"]


def both_ways(name: str, kind: type[Layer], *attributes: str) -> None:
    """For an operator whose inputs are the layer's slots, and whose attributes are its fields."""

    @operator(name)
    def read(op: OnnxOperator) -> Use:
        inputs = [op[index] for index in range(len(kind.slots))]
        return op.layer(kind, *inputs, **{each: op.attribute(each) for each in attributes})

    @export(kind)
    def write(w: LayerWriter) -> Results:
        return w.ops(name, kind().output_count(), *w.inputs, **w.fields(*attributes))
