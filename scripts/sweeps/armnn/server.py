"""Runs models in the real Arm NN's CpuRef. It needs only PyArmNN and NumPy, in any Python.

Requests come pickled on stdin, and answers go to stdout. Arm NN aborts on some models, so each
runs in a forked child.
"""

import ctypes
import os
import pickle
import signal
import sys
import tempfile
from typing import Any

import numpy as np

SECONDS = int(os.environ.get("ARMNN_SECONDS", "60"))
TYPES = {0: "f2", 1: "f4", 2: "u1", 3: "i4", 4: "?", 5: "i2", 6: "i1", 7: "i1", 9: "i8"}
"""By the number of Arm NN's DataType."""

replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # Arm NN logs to stdout, even as it is imported.
ctypes.CDLL("libarmnnSerializer.so.33", ctypes.RTLD_GLOBAL)  # Debian's PyArmNN is not linked to it.
if onnx_parser := os.environ.get("ARMNN_ONNX_PARSER"):
    ctypes.CDLL("libarmnn.so.33", ctypes.RTLD_GLOBAL)
    ctypes.CDLL(onnx_parser, ctypes.RTLD_GLOBAL)

import pyarmnn as ann  # noqa: E402
from pyarmnn._generated import pyarmnn as plain  # noqa: E402 - its tensors take any type

Packed = tuple[str, tuple[int, ...], bytes]
"""An array's type, shape and data: the two sides need not share a version of NumPy."""


def run(runtime: Any, path: str, feeds: dict[str, Packed], names: list[str]) -> dict[str, Packed]:
    is_onnx = path.endswith(".onnx")
    parser, subgraph = (ann.IOnnxParser(), ()) if is_onnx else (ann.ITfLiteParser(), (0,))
    if path.endswith(".armnn"):
        network = (parser := ann.IDeserializer()).CreateNetworkFromBinary(path)
    else:
        network = parser.CreateNetworkFromBinaryFile(path)
    backends, options = [ann.BackendId("CpuRef")], ann.OptimizerOptions()
    optimized, _ = ann.Optimize(network, backends, runtime.GetDeviceSpec(), options)
    handle, _ = runtime.LoadNetwork(optimized)

    inputs, outputs, given, results = [], [], {}, {}
    for name, (dtype, _, data) in feeds.items():
        binding, info = parser.GetNetworkInputBindingInfo(*subgraph, name)
        info.SetConstant()
        given[name] = np.frombuffer(data, dtype).astype(TYPES[info.GetDataType()])
        inputs.append((binding, plain.ConstTensor(info, given[name].data)))
    for name in names:
        binding, _ = parser.GetNetworkOutputBindingInfo(*subgraph, name)
        info = runtime.GetOutputTensorInfo(handle, binding)
        shape = [info.GetShape()[axis] for axis in range(info.GetNumDimensions())]
        results[name] = np.zeros(shape, TYPES[info.GetDataType()])
        outputs.append((binding, plain.Tensor(info, results[name].data)))
    runtime.EnqueueWorkload(handle, inputs, outputs)
    return {name: (y.dtype.str, y.shape, y.tobytes()) for name, y in results.items()}


def answer(runtime: Any, suffix: str, model: bytes, *request: Any) -> dict[str, Packed] | str:
    """The outputs, or why there are none."""
    with tempfile.NamedTemporaryFile(suffix=suffix) as file, tempfile.TemporaryFile() as reply:
        file.write(model)
        file.flush()
        if (child := os.fork()) == 0:
            signal.alarm(SECONDS)
            try:
                pickle.dump(run(runtime, file.name, *request), reply)
            except Exception as error:
                pickle.dump(f"{type(error).__name__}: {error}", reply)
            reply.flush()
            os._exit(0)
        if code := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            return f"it crashed with exit code {code}"
        reply.seek(0)
        result: dict[str, Packed] | str = pickle.load(reply)
        return result


def main() -> None:
    options = ann.CreationOptions()
    options.m_DynamicBackendsPath = os.environ.get("ARMNN_BACKENDS", "")
    runtime = ann.IRuntime(options)
    while sys.stdin.buffer.peek():  # type: ignore[attr-defined]
        pickle.dump(answer(runtime, *pickle.load(sys.stdin.buffer)), replies)
        replies.flush()


if __name__ == "__main__":
    main()
