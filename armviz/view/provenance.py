"""Where a layer came from, and what a model's file says of itself."""

from armviz.core.errors import FormatError
from armviz.core.layer.node import Node
from armviz.formats.metadata.facts import OperatorFacts


def module_classes(node: Node) -> dict[tuple[str, ...], str]:
    """By scope, the class of each module around a layer. The scope `()` is the model itself."""
    return {scope: name.rpartition(".")[2] for scope, name in _recorded(node).classes}


def _recorded(node: Node) -> OperatorFacts:
    """Only an ONNX node keeps its encoding."""
    if not (node.record and node.record.data):
        return OperatorFacts()
    try:
        from armviz.formats.metadata.onnx import operator_facts
    except FormatError:  # An .armviz file opens without the onnx package.
        return OperatorFacts()
    return operator_facts(node.record.data)
