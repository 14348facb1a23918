"""`av.simplify` against onnxslim, from bytes to bytes: `python -m benchmarks.simplifying`.

It needs `pip install onnxslim`, so `make bench` leaves it out.
"""

import statistics
from functools import partial

import onnx

import armviz as av
from armviz.formats.saving import to_bytes
from armviz.graph import validate
from benchmarks.report import heading, least_time, row
from tests.support.models import PUBLIC


def with_armviz(model):
    return to_bytes(av.simplify(av.load(model)).snapshot(), ".onnx", validate)


def with_onnxslim(model):
    import onnxslim

    return onnxslim.slim(onnx.load_model_from_string(model)).SerializeToString()


def node_count(model):
    return len(onnx.load_model_from_string(model).graph.node)


def main():
    heading("Model", "Nodes", "After armviz", "After onnxslim", "armviz", "onnxslim", "Ratio")
    ratios, tools = [], (with_armviz, with_onnxslim)
    for path in sorted([*PUBLIC.glob("onnx/*.onnx"), *PUBLIC.parent.glob("exported/*.onnx")]):
        model = path.read_bytes()
        counts = map(node_count, [model, *(tool(model) for tool in tools)])
        ours, theirs = (least_time(partial(tool, model), 2) for tool in tools)
        ratios.append(theirs / ours)
        row(path.name, *counts, f"{ours:.0f} ms", f"{theirs:.0f} ms", f"{ratios[-1]:.1f}×")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}×")


if __name__ == "__main__":
    main()
