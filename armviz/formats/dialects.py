"""The dialects by name. Each format's rules are imported when first needed."""

from armviz.core.errors import UsageError
from armviz.core.layer.dialect import ARMNN, Dialect


def dialect_named(name: str | Dialect) -> Dialect:
    if isinstance(name, Dialect):
        return name
    match str(name).replace(" ", "").lower():
        case "armnn":
            return ARMNN
        case "tflite":
            from armviz.formats.tflite.rules import TFLITE

            return TFLITE
        case "onnx":
            from armviz.formats.onnx.rules import ONNX

            return ONNX
    raise UsageError(f"{name!r} is not a dialect. Choose from ArmNN, TFLite or ONNX.")
