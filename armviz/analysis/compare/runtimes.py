"""Running a model's file in its format's own runtime, and reading back every tensor."""

from collections import Counter
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from armviz.core.errors import ArmvizError, RunError, UsageError
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.runtimes import require
from armviz.core.tensors.dtypes import Array


class _Runtime(NamedTuple):
    name: str
    package: str
    run: Callable[[Network, bytes, Sequence[Array]], dict[str, Array]]


def installed_runtime(dialect: str) -> str | None:
    """The name of a format's runtime, if it is installed."""
    runtime = _RUNTIMES.get(dialect)
    return runtime.name if runtime and find_spec(runtime.package) else None


def open_subgraph(network: Network) -> int:
    return network.signature.subgraph if network.signature else 0


def runtime_tensors(network: Network, source: bytes, inputs: Sequence[Array]) -> dict[str, Array]:
    """The stored values of a model's tensors by name, from its inputs in the graph's order."""
    if (dialect := network.options.dialect.name) not in _RUNTIMES:
        raise UsageError("Only a graph from a .tflite or .onnx file has a runtime to compare with.")
    name, _, run = _RUNTIMES[dialect]
    try:
        return run(network, source, inputs)
    except ArmvizError:
        raise
    except Exception as error:  # ONNX Runtime's exceptions share no other base.
        raise RunError(f"{name} cannot run this model: {' '.join(str(error).split())}") from None


def _litert(network: Network, source: bytes, inputs: Sequence[Array]) -> dict[str, Array]:
    litert = require("ai_edge_litert.interpreter", "comparison")
    interpreter = litert.Interpreter(
        model_content=source,
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_REF,
        experimental_preserve_all_tensors=True,
    )
    subgraph = open_subgraph(network)
    if subgraph and network.signature:  # A plain invoke() runs the first subgraph.
        by_name = dict(zip(inputs_of(network), inputs, strict=True))
        runner = interpreter.get_signature_runner(network.signature.name)
        runner(**{port.key: by_name[port.name] for port in network.signature.inputs})
    else:
        _invoke(interpreter, inputs)
    tensors = interpreter.get_tensor_details(subgraph)
    uses = Counter(details["name"] for details in tensors)
    values = {}
    for details in tensors:
        is_numeric = np.dtype(details["dtype"]).kind in "biuf"  # Reading a resource can crash.
        if is_numeric and (not details["name"] or uses[details["name"]] == 1):
            try:
                array = np.asarray(interpreter.get_tensor(details["index"], subgraph))
            except ValueError:  # Never allocated.
                continue
            values[details["name"] or f"tensor_{details['index']}"] = array
    return values


def _invoke(interpreter: Any, inputs: Sequence[Array]) -> None:
    feeds = list(zip(interpreter.get_input_details(), inputs, strict=True))
    for details, array in feeds:
        if array.shape != tuple(details["shape"]):
            interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    for details, array in feeds:
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()


def _onnxruntime(network: Network, source: bytes, inputs: Sequence[Array]) -> dict[str, Array]:
    onnx, runtime = require("onnx", "comparison"), require("onnxruntime", "comparison")
    model = onnx.load_model_from_string(source)
    listed = {output.name for output in model.graph.output}
    for name in (name for node in model.graph.node for name in node.output):
        if name and name not in listed:
            model.graph.output.add(name=name)
    options = runtime.SessionOptions()
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    runtime.disable_telemetry_events()
    session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    feeds = {each.name: array for each, array in zip(session.get_inputs(), inputs, strict=True)}
    results = zip(session.get_outputs(), session.run(None, feeds), strict=True)
    return {each.name: array for each, array in results if isinstance(array, np.ndarray)}


_RUNTIMES = {
    "TFLite": _Runtime("LiteRT", "ai_edge_litert", _litert),
    "ONNX": _Runtime("ONNX Runtime", "onnxruntime", _onnxruntime),
}
