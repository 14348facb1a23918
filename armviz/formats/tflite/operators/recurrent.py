"""TFLite's recurrent operators. Their states are variable tensors, which each call updates."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from armviz import layers as L
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.operand import Fact
from armviz.core.layer.base import Layer
from armviz.core.tensors.dtypes import FLOATS
from armviz.core.tensors.quantization import decode
from armviz.formats.exporter.refusals import Inexpressible
from armviz.formats.importer.entries import FileTensor, Invalid, Unsupported, Use
from armviz.formats.tflite.export import LayerWriter, export
from armviz.formats.tflite.fusion import fused, fused_option
from armviz.formats.tflite.litert import checks, file_checks
from armviz.formats.tflite.litert.kernel import kernel
from armviz.formats.tflite.operator import TfliteOperator, operator
from armviz.layers.recurrent._base import WEIGHTS

_Operands = Sequence[FileTensor | None]
_STATES = ("output_state_in", "cell_state_in")
_SLOTS = ["input", *list(WEIGHTS)[:-4], *_STATES, *list(WEIGHTS)[-4:]]
# Without an activation, TFLite's kernel multiplies by a stale buffer in place of the cell state.
_FUNCTIONS = {"RELU": 1, "RELU6": 3, "TANH": 4}

_lstm_kernel = partial(
    kernel,
    inputs="input others*:any",
    outputs="outputs*:any",
    checks=[checks.lstm_types],
    file_checks=[file_checks.lstm_form],
)
_lstm_kernel("LSTM", L.Lstm, "f32 q8 qu8")
_lstm_kernel("UNIDIRECTIONAL_SEQUENCE_LSTM", L.UnidirectionalSequenceLstm, "f32 q8 q16")
_lstm_kernel(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    None,
    "f32",
    checks=[],
    file_checks=[file_checks.input_count(48), file_checks.merged_outputs],
)

_CELL = "input_weights:f32|q8/2 state_weights:f32|q8/2 cell_bias:f32/1 state:f32/2"
_rnn_kernel = partial(kernel, file_checks=[file_checks.one_weights_type])
_rnn_kernel("RNN", L.Rnn, "f32", f"input {_CELL}")
_rnn_kernel("UNIDIRECTIONAL_SEQUENCE_RNN", L.Rnn, "f32", f"input {_CELL}")
kernel(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    L.Rnn,
    "f32",
    f"input {_CELL} {_CELL} auxiliary*:any",
    outputs="outputs*",
    file_checks=[file_checks.input_count(12), file_checks.merged_outputs],
)
kernel(
    "SVDF",
    L.Svdf,
    {
        "f32": "feature_weights:f32|q8 time_weights:f32|q8 bias:f32",
        "q8": "time_weights:q8|q16 bias:i32 state:q8|q16",
    },
    "input feature_weights time_weights bias? state",
    checks=[checks.symmetric_weights],
    file_checks=[file_checks.names_relu_for_integers],
)


@operator("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(op: TfliteOperator) -> Use:
    if op.output_count != 1:
        raise Unsupported(f"the form with {op.output_count} outputs is not implemented")
    is_step = op.type == "LSTM" and op[0].rank == 2
    time_major = not is_step and (op.type == "LSTM" or op.option("time_major"))
    return _lstm(op, op.inputs, L.Lstm if is_step else L.UnidirectionalSequenceLstm, time_major)


def _lstm(op: TfliteOperator, operands: _Operands, kind: type[Layer], time_major: bool) -> Use:
    inputs = dict.fromkeys(_SLOTS) | dict(zip(_SLOTS, operands, strict=False))
    if (function := op.option("fused_activation_function")) not in _FUNCTIONS:
        raise Unsupported(f"the activation {function} is not implemented")
    hidden, cell, weights = (inputs[slot] for slot in (*_STATES, "recurrent_to_output_weights"))
    if hidden is None or cell is None:
        raise Invalid(f"{op.type} needs both of its states, but lacks one", Code.INPUT_COUNT)
    units, width = weights.shape if weights and weights.shape and weights.rank == 2 else (0, 0)
    variables = op.builder.variables
    states = variables.state(op, hidden, width), variables.state(op, cell, units)
    use = op.layer(
        kind,
        activation_func=_FUNCTIONS[function],
        clipping_thres_cell=op.option("cell_clip"),
        clipping_thres_proj=op.option("proj_clip"),
        cifg_enabled=inputs["input_to_input_weights"] is None,
        peephole_enabled=inputs["cell_to_output_weights"] is not None,
        projection_enabled=inputs["projection_weights"] is not None,
        layer_norm_enabled=inputs["forget_layer_norm_weights"] is not None,
        time_major=time_major,
        output_only=True,
        with_states=True,
        **inputs,
    )
    return use.updating(1, *states)


@export(L.Lstm, L.UnidirectionalSequenceLstm)
def write_lstm(op: LayerWriter) -> None:
    layer, is_step = op.layer, isinstance(op.layer, L.Lstm)
    functions = {code: name for name, code in _FUNCTIONS.items()}
    if layer.activation_func not in functions:
        raise Inexpressible(f"TFLite has no LSTM with activation_func = {layer.activation_func}")
    results = dict(zip(layer.output_names(), op.outputs, strict=False))
    if "scratch" in results and op.subgraph.tensors.is_read(results["scratch"]):
        raise Inexpressible("TFLite's LSTM does not give its scratch output")
    tensors = {slot: op.inputs.get(slot) for slot in ("input", *layer.used_weights())}
    batch = op.site.input().shape[layer.time_major and not is_step]
    units, width = op.site.input("recurrent_to_cell_weights").known_shape
    for slot, name, size in zip(
        _STATES, ("output state", "cell state"), (width, units), strict=True
    ):
        zeros = op.x.info.with_shape((batch, size))
        tensors[slot] = op.subgraph.variables.in_place(op, slot, results.get(name), zeros)
    options = {
        "fused_activation_function": functions[layer.activation_func],
        "cell_clip": layer.clipping_thres_cell,
        "proj_clip": layer.clipping_thres_proj,
    }
    options |= {} if is_step else {"time_major": layer.time_major}
    name = "LSTM" if is_step else "UNIDIRECTIONAL_SEQUENCE_LSTM"
    draft = op.subgraph.emit(name, [*map(tensors.get, _SLOTS)], [results["output"]], options)
    if op.x.info.is_quantized and "intermediates" not in draft.fields:
        raise Inexpressible("an integer LSTM needs the scales inside it, which only its file has")


@operator("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(op: TfliteOperator) -> Use:
    inputs = op.inputs

    def one_way(x: FileTensor, way: int) -> Use:
        weights, states = inputs[1 + 17 * way :][:17], inputs[35 + 2 * way :][:2]
        kind = L.UnidirectionalSequenceLstm
        return _lstm(op, [x, *weights, *states], kind, op.option("time_major"))

    return _both_ways(op, one_way, auxiliary=inputs[39:])


@operator("RNN")
def rnn_step(op: TfliteOperator) -> Use:
    x = op.step("sequence", op.layer(L.ExpandDims, op[0], axes=[0]))
    return op.layer(L.Squeeze, _rnn(op, x, 0, time_major=True), axes=[0, 1])


@operator("UNIDIRECTIONAL_SEQUENCE_RNN", "BIDIRECTIONAL_SEQUENCE_RNN")
def sequence_rnn(op: TfliteOperator) -> Use:
    time_major = op.option("time_major")

    def one_way(x: FileTensor, way: int) -> Use:
        return op.layer(L.Squeeze, _rnn(op, x, way, time_major), axes=[1 if time_major else 2])

    if op.type.startswith("UNI"):
        return one_way(op[0], 0)
    return _both_ways(op, one_way, auxiliary=op.inputs[9:])


def _rnn(op: TfliteOperator, x: FileTensor, way: int, time_major: bool) -> FileTensor:
    """ONNX's Rnn, whose weights and output have an axis for the direction."""
    if (function := op.option("fused_activation_function")) not in ("TANH", "RELU"):
        raise Unsupported(f"the activation {function} is not implemented")
    held = (op[4 * way + index] for index in (1, 2, 3))
    weights, recurrent, bias = (decode(c.constant("a weight"), c.info) for c in held)
    packed = {"weights": weights, "recurrent": recurrent, "bias": np.pad(bias, (0, len(bias)))}
    constants = (op.constant(role, array[None]) for role, array in packed.items())
    fields = {"activations": [function], "batch_first": not time_major}
    state, directions = op.builder.variables.state(op, op[4 * way + 4]), [0 if time_major else 1]
    initial = op.step("initial", op.layer(L.ExpandDims, state, axes=directions))
    steps, last = op.steps("rnn", op.layer(L.Rnn, x, *constants, initial_h=initial, **fields))
    op.step("state", op.layer(L.Squeeze, last, axes=directions).updating(0, state))
    return steps


@export(L.Rnn, direction="Forward")
def write_rnn(op: LayerWriter) -> None:
    layer = op.layer
    op.lacks("clip")
    function = (layer.activations or ("Tanh",))[0].upper()
    if function not in ("TANH", "RELU") or "sequence_lens" in op.inputs:
        raise Inexpressible("TFLite's RNN has only Tanh and Relu, and no sequence_lens")
    first = L.Squeeze(axes=[0])
    weights, recurrent = (op.add(first, op[slot]) for slot in ("weights", "recurrent_weights"))
    units, directions = op.site.input("recurrent_weights").known_shape[-1], int(layer.batch_first)
    halves = op.inputs.get("bias") or op.filled(np.zeros(2 * units), op.x.info)
    bias = op.add(L.Reduce(v_axis=[0]), op.reshaped(halves, (2, units)))
    if "initial_h" in op.inputs:
        op.inputs["initial_h"] = op.add(L.Squeeze(axes=[directions]), op["initial_h"])
    shape = op.site.input().shape
    zeros = op.x.info.with_shape((shape[1 - directions], units))
    state = op.subgraph.variables.in_place(op, "initial_h", None, zeros)
    steps = op.subgraph.tensors.new(f"{op.name}_steps", Fact(zeros.with_shape((*shape[:2], units))))
    options = {"time_major": not layer.batch_first, "fused_activation_function": function}
    inputs = [op.x, weights, recurrent, bias, state]
    op.subgraph.emit("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, [steps], options)
    op.become(L.ExpandDims(axes=[1 + directions]), steps, results=op.outputs[:1])
    op.become(L.ExpandDims(axes=[directions]), state, results=op.outputs[1:])


def _both_ways(
    op: TfliteOperator, one_way: Callable[[FileTensor, int], Use], auxiliary: _Operands
) -> Use:
    """The second cell reads the sequence reversed, and its results are reversed again."""
    if any(operand is not None and operand.shape != (0,) for operand in auxiliary):
        raise Unsupported("an auxiliary input is not implemented")
    time = op.constant("time_axis", np.array([not op.option("time_major")], np.int32))
    x = op.step("reversed", op.layer(L.ReverseV2, op[0], time))
    results = op.layer(L.ReverseV2, op.step("cell", one_way(x, 1)), time)
    backward, forward = op.step("backward", results, gives=1), one_way(op[0], 0)
    if op.option("merge_outputs"):
        return op.layer(L.Concat, op.step("forward", forward), backward, concat_axis=-1)
    return forward


@operator("SVDF")
def svdf(op: TfliteOperator) -> Use:
    activation = fused(op)
    if op[0].dtype not in FLOATS:
        activation = None  # The integer kernel only clamps to the output's range.
    fields = {"rank": op.option("rank"), "fused_activation": activation, "with_state": True}
    return op.layer(L.Svdf, *op.inputs, **fields).updating(1, op.builder.variables.state(op, op[4]))


@export(L.Svdf)
def write_svdf(op: LayerWriter) -> None:
    layer, (output, *updated) = op.layer, op.outputs
    filters, memory = op.site.input("time_weights").known_shape
    zeros = op.x.info.with_shape((op.site.input().shape[0], filters * memory))
    state = op.subgraph.variables.in_place(op, "state", next(iter(updated), None), zeros)
    weights = (op.inputs.get(slot) for slot in ("feature_weights", "time_weights", "bias"))
    options = {"rank": layer.rank, **fused_option(layer.fused_activation)}
    if op.x.info.is_quantized:
        op.lacks("fused_activation")
        options["fused_activation_function"] = "RELU"  # See `names_relu_for_integers`.
    op.subgraph.emit("SVDF", [op.x, *weights, state], [output], options)
