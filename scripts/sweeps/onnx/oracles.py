"""What ONNX Runtime and ONNX's checker say of a model."""

import math
import re

import numpy as np
import onnx
from onnx.reference import ReferenceEvaluator

from armviz.formats.onnx.checks.runtime import newest_opset
from scripts.sweeps.cases import Answer, Arrays
from tests.support.onnx_models import onnxruntime_outputs

NEWEST_OPSET = newest_opset()

NO_KERNEL = "valid, but ONNX Runtime has no kernel"
NOT_IMPLEMENTED = "valid, but beyond ONNX Runtime's kernel"
AGAINST_SPEC = "runs, but breaks ONNX's rules"

CRASHES = "valid, but ONNX Runtime crashes"
AGAINST_REFERENCE = "runs, but ONNX's reference refuses it or gives other values"
AGAINST_PROSE = "runs, but breaks the text of the specification"

_RAN = re.compile("No corresponding Numpy type")
"""It ran the model, and only its Python binding cannot give the result."""
_NO_KERNEL = re.compile(r"Could not find an implementation|Current official support for domain")
_NOT_IMPLEMENTED = re.compile(
    r"NOT_IMPLEMENTED|does not support double|type is not supported with|"
    r"lrn\.(cc|h)|mode only supports|layout == 0"
)


def run_in_onnxruntime(model: bytes, feeds: Arrays) -> Answer:
    try:
        return Answer(outputs=onnxruntime_outputs(onnx.load_from_string(model), dict(feeds)))
    except Exception as error:  # Its exceptions share no other base.
        return Answer(None if _RAN.search(str(error)) else str(error))


def checker_accepts(data: bytes) -> bool:
    """With strict inference. The outputs are left out, since it wants their shapes declared."""
    model = onnx.load_from_string(data)
    model.graph.value_info.extend(each for each in model.graph.output if each.HasField("type"))
    del model.graph.output[:]
    try:
        onnx.checker.check_model(model, full_check=True)
    except Exception:  # As above.
        return False
    return True


def reference_outputs(model: bytes, feeds: Arrays) -> Arrays | None:
    """By ONNX's reference implementation. None if it lacks an operator; empty if it refuses."""
    try:
        evaluator = ReferenceEvaluator(onnx.load_from_string(model))
        with np.errstate(all="ignore"):
            return dict(zip(evaluator.output_names, evaluator.run(None, dict(feeds)), strict=False))
    except NotImplementedError:
        return None
    except Exception:  # NumPy's, or the operator's own.
        return {}


def breaks_prose(data: bytes, feeds: Arrays) -> bool:
    """By a choice that an attribute's description lacks, or an input unlike its own."""
    model = onnx.load_from_string(data)
    shapes = {each.name: tuple(each.dims) for each in model.graph.initializer}
    shapes |= {name: array.shape for name, array in feeds.items()}
    branches = [each.g for node in model.graph.node for each in node.attribute]
    for node in (node for part in (model.graph, *model.functions, *branches) for node in part.node):
        if node.op_type.startswith("Skip"):  # The skip has the input's batch, or 1, or none.
            x, skip = (shapes.get(name, ()) for name in [*node.input, "", ""][:2])
            if len(x) == len(skip) == 3 and skip[0] not in (1, x[0]):
                return True
        if node.domain or node.op_type == "Einsum" or not onnx.defs.has(node.op_type):
            continue
        schema = onnx.defs.get_schema(node.op_type)
        for given in (each for each in node.attribute if each.s and each.name in schema.attributes):
            if not re.search(rf"\b{given.s.decode()}\b", schema.attributes[given.name].description):
                return True
        for name, formal in zip(node.input, schema.inputs, strict=False):
            shape, said = shapes.get(name, ()), formal.description
            if (re.search("It is (a )?scalar", said) and math.prod(shape) > 1) or (
                len(shape) > 1 and re.search("^A 1-D tensor|The number of elements of", said)
            ):
                return True
    return False


def aside_of(model: bytes, refusal: str | None) -> str | None:
    if refusal is None:
        return None if checker_accepts(model) else AGAINST_SPEC
    for pattern, aside in ((_NO_KERNEL, NO_KERNEL), (_NOT_IMPLEMENTED, NOT_IMPLEMENTED)):
        if pattern.search(refusal) and checker_accepts(model):
            return aside
    return None
