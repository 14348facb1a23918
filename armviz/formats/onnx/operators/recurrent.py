"""LSTM, GRU and RNN."""

from armviz import layers as L
from armviz.formats.importer.entries import FileTensor, Invalid, Use
from armviz.formats.onnx.layer_writer import LayerWriter, Results, export
from armviz.formats.onnx.operator import OnnxOperator, operator

_LAYERS = {
    "LSTM": (L.PackedLstm, ["input_forget"]),
    "GRU": (L.Gru, ["linear_before_reset"]),
    "RNN": (L.Rnn, []),
}
_SHARED = ["hidden_size", "direction", "clip", "activation_alpha", "activation_beta"]


@operator(*_LAYERS)
def standard(op: OnnxOperator) -> Use:
    return recurrent(op, op.type, op.inputs)


def recurrent(op: OnnxOperator, cell: str, inputs: list[FileTensor | None], **fields: bool) -> Use:
    layer, flags = _LAYERS[cell]
    if not any(op.output_keys):
        raise Invalid("ONNX Runtime needs at least one of its outputs to be named")
    op.ignore("output_sequence")  # Before opset 7, it says whether the first output is there.
    op.choice("direction", ("forward", "reverse", "bidirectional"), "forward")
    activations = op.attribute("activations", None)
    if activations and op.type == "RNN" and op.attribute("direction") != "bidirectional":
        activations = activations[:1]  # Its default names two, and exporters repeat that.
    return op.layer(
        layer,
        *inputs,
        batch_first=op.attribute("layout"),
        activations=activations,
        **{name: op.attribute(name) for name in _SHARED},
        **{name: bool(op.attribute(name)) for name in flags},
        **fields,
    )


# Writing


@export(L.Gru, L.Rnn)
@export(L.PackedLstm, quantizes_inputs=False)
def write_recurrent(w: LayerWriter) -> Results:
    """ONNX Runtime takes sequences only with time first."""
    layer, inputs = w.layer, dict(zip(w.site.operands, w.inputs, strict=True))
    name, flags = next((name, x[1]) for name, x in _LAYERS.items() if x[0] is type(layer))
    settings = {
        field: value or None for field, value in w.fields(*_SHARED, *flags, "activations").items()
    }
    settings["direction"] = layer.direction.lower()
    settings["hidden_size"] = layer.hidden_size or w.size(-1, "recurrent_weights")
    if not layer.batch_first:
        return w.ops(name, w.wanted, *inputs.values(), **settings)
    for slot in ("input", "initial_h", "initial_c"):
        if given := inputs.get(slot):
            inputs[slot] = w.transpose(given, [1, 0, 2])
    sequence, *states = w.ops(name, w.wanted, *inputs.values(), **settings)
    return [w.transpose(sequence, [2, 0, 1, 3]), *(w.transpose(x, [1, 0, 2]) for x in states)]
