"""Prints the milliseconds that Arm NN's CpuRef takes for a .tflite model.

armnn-python benchmarks/cpuref.py MODEL INPUTS.npz

Arm NN aborts on some models, so each gets its own process, in the Python that has PyArmNN.
"""

import os
import sys
import time

import numpy as np
import pyarmnn as ann

ENOUGH_SECONDS = 0.5


def main(model, inputs):
    parser, options, feeds = ann.ITfLiteParser(), ann.CreationOptions(), np.load(inputs)
    network = parser.CreateNetworkFromBinaryFile(model)
    options.m_DynamicBackendsPath = os.environ["ARMNN_BACKENDS"]
    runtime, backends = ann.IRuntime(options), [ann.BackendId("CpuRef")]
    optimized, _ = ann.Optimize(network, backends, runtime.GetDeviceSpec(), ann.OptimizerOptions())
    number, _ = runtime.LoadNetwork(optimized)
    arrays = {name: feeds[name] for name in parser.GetSubgraphInputTensorNames(0)}
    bindings = [parser.GetNetworkInputBindingInfo(0, name) for name in arrays]
    given = ann.make_input_tensors(bindings, [*arrays.values()])
    names = parser.GetSubgraphOutputTensorNames(0)
    results = ann.make_output_tensors([parser.GetNetworkOutputBindingInfo(0, n) for n in names])
    times = []
    while len(times) < 9 and sum(times) < ENOUGH_SECONDS:
        start = time.thread_time()
        runtime.EnqueueWorkload(number, given, results)
        times.append(time.thread_time() - start)
    print(min(times) * 1e3)


if __name__ == "__main__":
    main(*sys.argv[1:])
