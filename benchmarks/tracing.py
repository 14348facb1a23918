"""How long tracing takes on real models: `python -m benchmarks.tracing`."""

import statistics
import time

import armviz as av
from armviz.analysis.tracing import trace, working
from armviz.core.execution.run import Run
from benchmarks.report import heading, row
from tests.support.models import PUBLIC

MODELS = (
    "tflite/blazeface_back_float16.tflite",
    "tflite/deeplabv3_mnv2_dm05_uint8.tflite",
    "tflite/keyword_transformer_float32.tflite",
    "onnx/resnet50_light.onnx",
)


def milliseconds(function, run, key):
    """For the middle element, with nothing of the tracing cached."""
    middle = [size // 2 for size in run[key].shape]
    start = time.process_time()
    function(run, key, middle)
    return 1000 * (time.process_time() - start)


def fresh_run(path):
    return Run(av.load(PUBLIC / path).snapshot(), use_samples=True)


def main():
    heading("Model", "Output to input", "One element, median layer", "Slowest layer")
    for path in MODELS:
        run = fresh_run(path)
        through = milliseconds(trace, run, next(iter(run.network.outputs.values())))
        run = fresh_run(path)
        each = [milliseconds(working, run, node.name) for node in run.network if node.inputs]
        times = through, statistics.median(each), max(each)
        row(path.split("/")[1], *(f"{each:.1f} ms" for each in times))


if __name__ == "__main__":
    main()
