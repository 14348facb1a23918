"""Small .tflite models, and LiteRT as their oracle.

assert_matches_litert("MIRROR_PAD", x, const(np.int32(pads)), options=options("MirrorPad", mode=1))
"""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from flatbuffers import flexbuffers

import armviz as av
from tests.support.oracles import Held, as_tensor, assert_outputs_match, const

__all__ = ["Model", "assert_matches_litert", "const", "one_operator", "options", "quantized"]

COARSE_STEPS = {
    ("LOG_SOFTMAX", "uint8"): 6,
    ("LOG_SOFTMAX", "int8"): 4,
    ("RESIZE_BILINEAR", "int8"): 3,
    ("RESIZE_BILINEAR", "int16"): 700,
    ("SOFTMAX", "int16"): 22,
    ("TANH", "int16"): 2,
    ("GELU", "int16"): 2,
    ("EXP", "int16"): 750,
    ("RSQRT", "int16"): 15_000,
}
"""The steps by which LiteRT's own approximations are off, as docs/formats.md lists them."""

_ENUMS = {
    "padding": schema.Padding,
    "fused_activation_function": schema.ActivationFunctionType,
    "mode": schema.MirrorPadMode,
    "kernel_type": schema.LSTMKernelType,
}


def quantized(array, scale, offset=0, axis=None):
    """Stored values with their scale: an input, or a constant if passed to `const`."""
    kind = {"uint8": "QAsymmU8", "int8": "QAsymmS8", "int16": "QSymmS16"}.get(array.dtype.name)
    return av.Tensor(av.TensorInfo(array.shape, kind or array.dtype, scale, offset, axis), array)


def variable(data):
    """A variable tensor with the shape and type of `data`."""
    return Held(as_tensor(data), is_variable=True)


def options(table, **fields):
    """`options("Conv2D", padding="SAME", stride_w=1)`: builtin options, with enums by name."""
    made = getattr(schema, f"{table}OptionsT")()
    for name, value in fields.items():
        first, *others = name.split("_")
        attribute = first + "".join(map(str.capitalize, others))
        assert hasattr(made, attribute), f"{table}Options has no {name}"
        enum = _ENUMS.get(name, schema.TensorType if name.endswith("_type") else None)
        setattr(made, attribute, getattr(enum, value) if enum and isinstance(value, str) else value)
    return made


class Model:
    """A model under construction. Tensors and operators go into the subgraph begun last."""

    def __init__(self):
        self.root = schema.ModelT(version=3, operatorCodes=[], subgraphs=[])
        self.root.buffers = [schema.BufferT()]
        self.begin_subgraph()

    def begin_subgraph(self):
        self.graph = schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[])
        self.root.subgraphs.append(self.graph)

    def tensor(self, name, info, data=None, **fields):
        kind = getattr(schema.TensorType, info.dtype.numpy.name.upper())
        fields = {"type": kind, "hasRank": info.shape is not None, **fields}
        tensor = schema.TensorT(name=name, shape=list(info.shape or ()), **fields)
        if info.is_quantized:
            scales = np.atleast_1d(info.scale)
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales.tolist(),
                zeroPoint=np.broadcast_to(info.offset, scales.shape).tolist(),
                quantizedDimension=info.quantization_dim or 0,
            )
        if data is not None:
            tensor.buffer = len(self.root.buffers)
            self.root.buffers.append(schema.BufferT(data=np.frombuffer(data.tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def input(self, name, info, **fields):
        self.graph.inputs.append(self.tensor(name, info, **fields))
        return self.graph.inputs[-1]

    def constant(self, name, data):
        return self.tensor(name, *as_tensor(data))

    def output(self, name, info, **fields):
        self.graph.outputs.append(self.tensor(name, info, **fields))
        return self.graph.outputs[-1]

    def operator(self, name, inputs, outputs, options=None, version=1, intermediates=None):
        """`options` come from `options(...)`, or are a dict or bytes for a custom operator."""
        number = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        custom = None if hasattr(schema.BuiltinOperator, name) else name
        code = schema.OperatorCodeT(min(number, 127), custom, version, number)
        made = schema.OperatorT(len(self.root.operatorCodes), list(inputs), list(outputs))
        made.intermediates = intermediates
        if isinstance(options, dict | bytes):
            made.customOptions = list(
                options if isinstance(options, bytes) else flexbuffers.Dumps(options)
            )
        elif options is not None:
            made.builtinOptions = options
            made.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        self.root.operatorCodes.append(code)
        self.graph.operators.append(made)
        return made

    def signature(self, key, inputs, outputs):
        """Make the current subgraph a signature. `inputs` and `outputs` give tensors by name."""
        maps = ([schema.TensorMapT(*item) for item in each.items()] for each in (inputs, outputs))
        made = schema.SignatureDefT(*maps, key, len(self.root.subgraphs) - 1)
        self.root.signatureDefs = [*(self.root.signatureDefs or ()), made]

    def to_bytes(self):
        builder = flatbuffers.Builder()
        builder.Finish(self.root.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def one_operator(name, *operands, outputs=1, options=None, version=1, intermediates=()):
    """A model's bytes, and the data for its inputs x0, x1... Its outputs are y0, y1...

    `outputs` is a count of outputs with the first operand's type and scale, or one type or
    TensorInfo, or a list of them. None as an operand leaves an optional input out.
    """
    model, feeds, inputs = Model(), {}, []
    for index, operand in enumerate(operands):
        if operand is None:
            inputs.append(-1)
        elif isinstance(operand, Held) and operand.is_variable:
            inputs.append(model.tensor(f"v{index}", operand.tensor.info, isVariable=True))
        elif isinstance(operand, Held):
            inputs.append(model.constant(f"c{index}", operand.tensor))
        else:
            info, feeds[f"x{index}"] = as_tensor(operand)
            inputs.append(model.input(f"x{index}", info))
    if isinstance(outputs, int):
        first = operands[0].tensor if isinstance(operands[0], Held) else as_tensor(operands[0])
        outputs = [first.info.with_shape(None)] * outputs
    results = [
        model.output(f"y{n}", o if isinstance(o, av.TensorInfo) else av.TensorInfo(None, o))
        for n, o in enumerate(outputs if isinstance(outputs, list) else [outputs])
    ]
    inner = [model.tensor(f"t{n}", info) for n, info in enumerate(intermediates)]
    model.operator(name, inputs, results, options, version, inner or None)
    return model.to_bytes(), feeds


def every_field(value):
    """Of an unpacked model or one of its tables, as plain data."""
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, list):
        return [*map(every_field, value)]
    if hasattr(value, "__dict__"):
        return {name: every_field(each) for name, each in vars(value).items()}
    return value


def litert(data, feeds, *, keep_all=False, reference=True):
    """An interpreter that has run the model with its reference kernels, or its default ones."""
    kernels = "BUILTIN_REF" if reference else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    interpreter = Interpreter(
        model_content=data,
        experimental_op_resolver_type=getattr(OpResolverType, kernels),
        experimental_preserve_all_tensors=keep_all,
    )
    inputs = {each["name"]: each for each in interpreter.get_input_details()}
    for name, array in feeds.items():
        if array.shape != tuple(inputs[name]["shape"]):
            interpreter.resize_tensor_input(inputs[name]["index"], array.shape)
    interpreter.allocate_tensors()
    for name, array in feeds.items():
        interpreter.set_tensor(inputs[name]["index"], array)
    interpreter.invoke()
    return interpreter


def fetched(interpreter, details):
    if 0 in details["shape"]:  # LiteRT's Python API cannot fetch an empty tensor.
        return np.zeros(details["shape"], details["dtype"])
    return interpreter.get_tensor(details["index"])


def litert_outputs(data, feeds):
    interpreter = litert(data, feeds)
    return {o["name"]: fetched(interpreter, o) for o in interpreter.get_output_details()}


def assert_matches_litert(name, *operands, steps=1, tolerance=1e-5, **described):
    """Compare one operator with LiteRT; the arguments are `one_operator`'s. Returns the graph."""
    data, feeds = one_operator(name, *operands, **described)
    graph = av.load(data)
    if any(isinstance(operand, Held) and operand.is_variable for operand in operands):
        assert_calls_match_litert(graph, data, feeds, steps=steps, tolerance=tolerance)
    else:
        expected = litert_outputs(data, feeds)
        assert_outputs_match(graph, feeds, expected, steps=steps, tolerance=tolerance)
    return graph


def assert_calls_match_litert(graph, data, feeds, *, steps=1, tolerance=1e-5):
    """Three calls on the same data, each from the state that the one before left."""
    interpreter, state, calls = litert(data, feeds), None, []
    for _ in range(3):
        outputs = interpreter.get_output_details()
        calls.append({each["name"]: interpreter.get_tensor(each["index"]) for each in outputs})
        assert_outputs_match(graph, feeds, calls[-1], state=state, steps=steps, tolerance=tolerance)
        state = graph.run(feeds, state=state).state
        for each in interpreter.get_input_details():
            interpreter.set_tensor(each["index"], feeds[each["name"]])
        interpreter.invoke()
    assert any((calls[0][name] != calls[1][name]).any() for name in calls[0]), "no state shows"


def resize_chain(count):
    """A chain of Resizes whose half-pixel centres Arm NN's parser drops."""
    model, info = Model(), av.TensorInfo((1, 4, 4, 2))
    centres = options("ResizeBilinear", half_pixel_centers=True)
    x = model.input("x", info)
    for number in range(count):
        side = 4 if number % 2 else 8
        size = model.constant(f"size{number}", np.int32([side, side]))
        y = model.tensor(f"y{number}", info.with_shape((1, side, side, 2)))
        model.operator("RESIZE_BILINEAR", [x, size], [x := y], centres)
    model.graph.outputs.append(x)
    return model.to_bytes()
