"""Attributes whose text picks one of a few settings."""

from collections.abc import Collection

from armviz.core.text import listing
from armviz.formats.importer.entries import Invalid
from armviz.formats.onnx.operator import OnnxOperator


def choice(op: OnnxOperator, name: str, known: Collection[str], default: str) -> str:
    """`known` lists all that ONNX allows, so any other value is an error."""
    value: str = op.attribute(name, default)
    if value not in known:
        raise Invalid(f"{name} must be {listing(filter(None, known), 'or')}, but is {value}")
    return value
