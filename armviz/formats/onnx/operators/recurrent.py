"""LSTM, GRU and RNN."""

from armviz import layers as L
from armviz.formats.importer.entries import FileTensor, Invalid, Use
from armviz.formats.onnx.choices import choice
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
    choice(op, "direction", ("forward", "reverse", "bidirectional"), "forward")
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
