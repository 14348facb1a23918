"""TFLite's recurrent operators. Their states are variable tensors, which a run takes at zero."""

from armviz import layers as L
from armviz.core.dtypes import FLOATS
from armviz.formats.importing import Unsupported, Use
from armviz.formats.tflite.fusion import fused
from armviz.formats.tflite.operator import TfliteOperator, operator
from armviz.layers.lstm_gates import WEIGHTS

_SLOTS = ["input", *list(WEIGHTS)[:-4], "output_state_in", "cell_state_in", *list(WEIGHTS)[-4:]]
# Without an activation, TFLite's kernel multiplies by a stale buffer in place of the cell state.
_FUNCTIONS = {"RELU": 1, "RELU6": 3, "TANH": 4}


@operator("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(op: TfliteOperator) -> Use:
    inputs = {slot: op.optional(index) for index, slot in enumerate(_SLOTS)}
    if op.output_count != 1:
        raise Unsupported(f"the form with {op.output_count} outputs is not implemented")
    if (function := op.option("fused_activation_function")) not in _FUNCTIONS:
        raise Unsupported(f"the activation {function} is not implemented")
    is_step = op.type == "LSTM" and op[0].rank == 2
    return op.layer(
        L.Lstm if is_step else L.UnidirectionalSequenceLstm,
        activation_func=_FUNCTIONS[function],
        clipping_thres_cell=op.option("cell_clip"),
        clipping_thres_proj=op.option("proj_clip"),
        cifg_enabled=inputs["input_to_input_weights"] is None,
        peephole_enabled=inputs["cell_to_output_weights"] is not None,
        projection_enabled=inputs["projection_weights"] is not None,
        layer_norm_enabled=inputs["forget_layer_norm_weights"] is not None,
        time_major=not is_step and (op.type == "LSTM" or op.option("time_major")),
        output_only=True,
        **inputs,
    )


@operator("SVDF")
def svdf(op: TfliteOperator) -> Use:
    activation = fused(op)
    if op[0].dtype not in FLOATS:
        activation = None  # The integer kernel only clamps to the output's range.
    return op.layer(L.Svdf, *op.inputs, rank=op.option("rank"), fused_activation=activation)
