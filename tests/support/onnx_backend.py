"""The single-node cases of ONNX's backend test suite.

python -m tests.support.onnx_backend           counts by operator
python -m tests.support.onnx_backend Pad Conv  each case of these operators that does not pass
"""

import sys
import warnings
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import onnx
from onnx import numpy_helper

import armviz as av
from armviz.core.errors import WorkloadBugError


@cache
def cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def outcome(case):
    """("pass", ""), ("refused", why) for an ArmvizError, or ("wrong", how)."""
    try:
        graph = av.load(case.model)
        if bugs := [found for found in graph.validate() if found.code == av.Code.LAYER_BUG]:
            return "wrong", bugs[0].message
        for inputs, outputs in case.data_sets:
            _compare(case, graph, inputs, outputs)
    except (AssertionError, WorkloadBugError) as error:
        return "wrong", " ".join(str(error).split())
    except av.ArmvizError as error:
        return "refused", str(error)
    return "pass", ""


def _array(data):
    return numpy_helper.to_array(data) if isinstance(data, onnx.TensorProto) else data


def _compare(case, graph, inputs, outputs):
    proto = case.model.graph
    feeds = {v.name: _array(data) for v, data in zip(proto.input, inputs, strict=False)}
    run = graph.run({name: data for name, data in feeds.items() if name in graph.inputs})
    for output, expected in zip(proto.output, map(_array, outputs), strict=True):
        actual, expected = run.outputs[output.name], np.asarray(expected)
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), (
            f"{actual.dtype} {actual.shape} for {expected.dtype} {expected.shape}"
        )
        if expected.dtype.kind in "iub":
            np.testing.assert_array_equal(actual, expected)
        else:
            # ONNX's own runner allows bfloat16 two of its steps.
            rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
            np.testing.assert_allclose(
                actual.astype(float), expected.astype(float), rtol, case.atol
            )


def _operator_of(case):
    nodes = case.model.graph.node
    return nodes[0].op_type if len(nodes) == 1 else "(several)"


def main(operators):
    counts = defaultdict(Counter)
    for case in cases():
        if operators and _operator_of(case) not in operators:
            continue
        status, detail = outcome(case)
        counts[_operator_of(case)][status] += 1
        if status == "wrong" or (operators and status != "pass"):
            print(f"{status:8}{case.name}: {detail:.220}")
    print("; ".join(f"{name} {c['pass']}/{c.total()}" for name, c in sorted(counts.items())))
    several = counts.pop("(several)", {})
    print(f"One node: {dict(sum(counts.values(), Counter()))}. Several nodes: {dict(several)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
