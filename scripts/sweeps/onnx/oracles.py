"""What ONNX Runtime and ONNX's checker say of a model."""

import re
from collections.abc import Mapping

import numpy as np
import onnx

from armviz.formats.onnx.checks.runtime import newest_opset
from scripts.sweeps.cases import Answer
from tests.support.onnx_models import onnxruntime_outputs

NEWEST_OPSET = newest_opset()

NO_KERNEL = "valid, but ONNX Runtime has no kernel"
NOT_IMPLEMENTED = "valid, but beyond ONNX Runtime's kernel"
AGAINST_SPEC = "runs, but breaks ONNX's rules"

_RAN = re.compile("No corresponding Numpy type")
"""It ran the model, and only its Python binding cannot give the result."""
_NO_KERNEL = re.compile(r"Could not find an implementation|Current official support for domain")
_NOT_IMPLEMENTED = re.compile(r"NOT_IMPLEMENTED|nothing yet")


def run_in_onnxruntime(model: bytes, feeds: Mapping[str, np.ndarray]) -> Answer:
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


def aside_of(model: bytes, refusal: str | None) -> str | None:
    if refusal is None:
        return None if checker_accepts(model) else AGAINST_SPEC
    for pattern, aside in ((_NO_KERNEL, NO_KERNEL), (_NOT_IMPLEMENTED, NOT_IMPLEMENTED)):
        if pattern.search(refusal) and checker_accepts(model):
            return aside
    return None
