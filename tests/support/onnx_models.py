"""Small ONNX models, and ONNX Runtime as their oracle.

assert_matches_onnxruntime("Pad", x, const(np.int64(pads)), mode="reflect", opset=13)
"""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

import armviz as av
from tests.support.oracles import Held, as_tensor, assert_outputs_match, const

__all__ = ["assert_matches_onnxruntime", "const", "model_of", "one_node", "onnxruntime_outputs"]


def value(name, dtype=None, shape=None):
    """A graph's input or output. Without a type, the file says nothing of it."""
    if dtype is None:
        return ValueInfoProto(name=name)
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


def graph_of(nodes, inputs, outputs, constants=None, **fields):
    """`inputs` are arrays by name, or `value`s; `outputs` are names or `value`s."""
    if isinstance(inputs, dict):
        inputs = [value(name, array.dtype, array.shape) for name, array in inputs.items()]
    outputs = [value(each) if isinstance(each, str) else each for each in outputs]
    held = [numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items()]
    return helper.make_graph(nodes, "graph", inputs, outputs, held, **fields)


def model_of(nodes, inputs, outputs, constants=None, *, opset=21, functions=(), **fields):
    domains = {node.domain: 1 for node in nodes} | {"": opset}
    return helper.make_model(
        graph_of(nodes, inputs, outputs, constants, **fields),
        opset_imports=[helper.make_opsetid(*each) for each in domains.items()],
        ir_version=10,
        functions=functions,
    )


def one_node(op_type, *operands, opset=21, outputs=1, **attributes):
    """A model with a node named "node", and the data for its inputs x0, x1... It gives y0, y1...

    None as an operand leaves an optional input out.
    """
    names = ["" if operand is None else f"x{n}" for n, operand in enumerate(operands)]
    given = {name: operand for name, operand in zip(names, operands, strict=True) if name}
    feeds = {name: as_tensor(x).array for name, x in given.items() if not isinstance(x, Held)}
    constants = {name: x.tensor.array for name, x in given.items() if isinstance(x, Held)}
    results = [f"y{n}" for n in range(outputs)]
    node = helper.make_node(op_type, names, results, "node", **attributes)
    return model_of([node], feeds, results, constants, opset=opset), feeds


def onnxruntime_outputs(model, feeds):
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.intra_op_num_threads, settings.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), settings)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, feeds), strict=True))


def assert_model_matches(model, feeds, tolerance=1e-5):
    graph = av.load(model)
    assert_outputs_match(graph, feeds, onnxruntime_outputs(model, feeds), tolerance=tolerance)
    return graph


def assert_matches_onnxruntime(op_type, *operands, tolerance=1e-5, **described):
    """Compare one node with ONNX Runtime; the arguments are `one_node`'s. Returns the graph."""
    return assert_model_matches(*one_node(op_type, *operands, **described), tolerance)


def assert_refused_alike(model, feeds, message):
    """ONNX Runtime refuses the model, and armviz's first error, found without a run, says this."""
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        onnxruntime_outputs(model, feeds)
    errors = av.load(model).validate().errors
    assert message in (errors[0].message if errors else "no error")


def exported_by_torch():
    """One node, with the notes that the dynamo exporter leaves."""
    node = helper.make_node("Relu", ["x"], ["y"], "node_relu")
    notes = {
        "name_scopes": ["", "block", "block.act", "relu"],
        "class_hierarchy": ["__main__.Net", "net.Block", "torch.nn.ReLU", "aten.relu.default"],
        "stack_trace": (
            'File "/home/ann/net.py", line 11, in forward\n    return self.block(x)\n'
            '  File "/home/ann/net.py", line 6, in forward\n    return self.act(x) * 0.7312\n'
            '  File "/env/torch/nn/modules/activation.py", line 143, in forward\n'
            "    return F.relu(input, inplace=self.inplace)"
        ),
    }
    for key, value in notes.items():
        node.metadata_props.add(key=f"pkg.torch.onnx.{key}", value=str(value))
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [2]) for name in "xy")
    return helper.make_model(
        helper.make_graph([node], "main_graph", [x], [y]),
        ir_version=10,
        opset_imports=[helper.make_opsetid("", 20)],
        producer_name="pytorch",
        producer_version="2.13.0",
    )
