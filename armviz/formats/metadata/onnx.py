"""An ONNX model's description of itself, and the notes that exporters leave on its nodes."""

import re
from typing import Any, SupportsBytes

from armviz.formats.metadata.facts import OperatorFacts, SourceLine
from armviz.formats.onnx.checks.opsets import parse_header
from armviz.formats.onnx.protos import DecodeError, NodeProto, opsets_of, text
from armviz.formats.onnx.scopes import module_path

_DYNAMO_FRAME = re.compile(r'^ *File "(.*)", line (\d{1,9}), in (.*)(?:\n    (.*))?', re.MULTILINE)
_TRACED_FRAME = re.compile(r"^(.+)\((\d{1,9})\): (\S+)$", re.MULTILINE)


def model_metadata(header: SupportsBytes) -> dict[str, Any]:
    model = parse_header(header)
    opsets = opsets_of(model.opset_import)
    return {
        "producer": f"{text(model.producer_name)} {text(model.producer_version)}".strip(),
        "ir_version": model.ir_version,
        "opsets": {domain or "ai.onnx": version for domain, version in opsets.items()},
        "name": text(model.graph.name),
        "domain": text(model.domain),
        "version": model.model_version,
        "description": text(model.doc_string) or text(model.graph.doc_string),
        "properties": _properties(model),
    }


def operator_facts(encoded: bytes) -> OperatorFacts:
    try:
        node = NodeProto.FromString(encoded)
    except DecodeError:
        return OperatorFacts()
    notes, doc, path = _properties(node), text(node.doc_string), module_path(node)
    # The list runs from the model itself to the ATen operator.
    classes = re.findall(r"'([^']*)'", notes.get("pkg.torch.onnx.class_hierarchy", ""))[:-1]
    classes = classes if len(classes) == len(path) + 1 else []
    dynamo = _DYNAMO_FRAME.findall(notes.get("pkg.torch.onnx.stack_trace", ""))
    traced = _TRACED_FRAME.findall(doc)[::-1]
    return OperatorFacts(
        tuple(map(text, node.input)),
        tuple(map(text, node.output)),
        tuple((path[:depth], name) for depth, name in enumerate(classes)),
        tuple(SourceLine(file, int(line), *rest) for file, line, *rest in dynamo or traced),
        "" if traced else doc,
    )


def _properties(proto: Any) -> dict[str, str]:
    return {text(entry.key): text(entry.value) for entry in proto.metadata_props}
