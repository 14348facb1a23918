"""TFLite's import entries. Every module in this package is found and imported on first use.

An entry turns one operator into one layer. A custom operator goes by its custom code.

    @operator("MIRROR_PAD")
    def mirror_pad(op: TfliteOperator) -> Use:
        return op.layer(Pad, op[0], pad_list=op[1], padding_mode=op.option("mode"))

- `op[i]` is an input, `op.optional(i)` one that may be absent, and `op.inputs` all of them.
  A `FileTensor` has `value` (if constant), `constant(what)`, `info`, `dtype`, `shape` and `rank`.
- `op.layer(Class, *inputs, **slots_and_fields)`. An operand given for a field becomes its value if
  it is a constant, and otherwise feeds it. None leaves a slot free or a field at its default.
  Add `.giving(2)` if the operator's output is not the layer's output 0.
- `op.option(name)` reads an option as `options.py` names it; an enum is its name, such as "SAME".
  An option that is set and never read makes a StandIn. See also `op.custom_options()`,
  `op.intermediates()` and `op.subgraph("then_subgraph_index")`.
- Outputs are declared from the file; `op.declared(i)` and `op.output_count` tell of them.
- Add `.updating(1, state)` if the layer's output 1 is the new value of that variable tensor.
- `op.constant(role, array)` makes a constant, and `op.step(role, op.layer(...))` an extra layer.
- `raise Unsupported("the option x = 3 is not implemented")` makes a StandIn with that warning.
- A row of `litert/kernel.py`'s table, beside the entry, says what LiteRT requires of the operator.
  `op.refuse(...)` and `op.warn(...)` state a fault in the file that the layer would not show.

An export entry stands beside it, and writes a layer that is new or has been edited.

    @export(Pad, padding_mode={"Reflect", "Symmetric"})
    def write_mirror_pad(op: LayerWriter) -> None:
        op.plain(mode=op.layer.padding_mode.upper())

- `op.plain(**options)` writes the operator with the inputs that its row lists, and
  `op.emit(name, inputs, **options)` any other. `op.x` and `op[slot]` are the layer's inputs.
- Where TFLite lacks a setting, `op.again(field=...)` writes the layer with other fields or inputs,
  `op.add(layer, ...)` a step before it, and `op.become(layer, ...)` another in its place.
- `op.lacks("field")` or `raise Inexpressible("TFLite has no ...")` refuses the layer.
- `both_ways("GATHER", axis="axis")` makes both entries from the row alone.
"""

from armviz.formats.importer.entries import FileTensor, Unsupported, Use
from armviz.formats.tflite.litert.kernel import kernel
from armviz.formats.tflite.operator import TfliteOperator, operator

__all__ = ["FileTensor", "TfliteOperator", "Unsupported", "Use", "kernel", "operator"]
