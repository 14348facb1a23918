"""Operators' schemas: the `onnx` package's own, and a table of those that ONNX Runtime adds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, Self

from armviz.formats.onnx.protos import defs

RUNTIME_SCHEMAS = Path(__file__).with_name("runtime_schemas.json")
"""Written by scripts/runtime_schemas.py, so that no verdict depends on what is installed."""

NEWEST_OPSETS = {domain: last for domain, (_, last) in defs.C.schema_version_map().items()}


class Parameter(NamedTuple):
    """An input or output."""

    name: str
    type: str
    """A key of the schema's `types`. Parameters with the same one must have the same type."""
    option: str
    """Single, Optional, Variadic, or Mixed for a variadic one whose types may differ."""


@dataclass(frozen=True, eq=False)
class Schema:
    since: int
    is_deprecated: bool
    inputs: Sequence[Parameter]
    outputs: Sequence[Parameter]
    input_counts: Sequence[int]
    """The least and the most."""
    output_counts: Sequence[int]
    types: Mapping[str, Sequence[str]]
    """Each type parameter's choices: "float" for a tensor of them, or "seq(tensor(float))"."""
    attributes: Mapping[str, int]
    """Each one's `AttributeProto.AttributeType`."""
    required: Sequence[str]

    @classmethod
    def of(cls, schema: Any) -> Self:
        """From an OpSchema of `onnx` or of ONNX Runtime, which spell two names differently."""
        types = {}

        def parameter(formal: Any) -> Parameter:
            kind = getattr(formal, "type_str", None) or formal.typeStr
            is_uniform = getattr(formal, "is_homogeneous", getattr(formal, "isHomogeneous", None))
            types[kind] = sorted(map(_without_tensor, formal.types))
            return Parameter(formal.name, kind, formal.option.name if is_uniform else "Mixed")

        attributes = sorted(schema.attributes.items())
        return cls(
            schema.since_version,
            schema.deprecated,
            [*map(parameter, schema.inputs)],
            [*map(parameter, schema.outputs)],
            (schema.min_input, schema.max_input),
            (schema.min_output, schema.max_output),
            types,
            {name: attribute.type.value for name, attribute in attributes},
            [name for name, attribute in attributes if attribute.required],
        )


def _without_tensor(kind: str) -> str:
    return kind[len("tensor(") : -1] if kind.startswith("tensor(") else kind


def parameter_at(parameters: Sequence[Parameter], position: int) -> Parameter | None:
    if position < len(parameters):
        return parameters[position]
    return parameters[-1] if parameters and parameters[-1].option in ("Variadic", "Mixed") else None


def domain_of(operator: str) -> str:
    """Of an operator named as in an `Origin`: Conv, or com.microsoft.Gelu."""
    return operator.rpartition(".")[0]


@lru_cache(maxsize=4096)
def schema_of(operator: str, opset: int) -> Schema | None:
    """None too for an opset that is newer than the `onnx` package."""
    domain, _, name = operator.rpartition(".")
    if not 1 <= opset <= NEWEST_OPSETS.get(domain, 2**31 - 1):
        return None
    try:
        return Schema.of(defs.get_schema(name, opset, domain))
    except (defs.SchemaError, TypeError):
        versions = [each for each in _runtime_schemas().get(operator, ()) if each["since"] <= opset]
    if not versions:
        return None
    schema = Schema(**versions[-1])
    inputs, outputs = ([*map(Parameter._make, side)] for side in (schema.inputs, schema.outputs))
    return replace(schema, inputs=inputs, outputs=outputs)


def versions_of(operator: str) -> list[Schema]:
    """The oldest first."""
    opsets = range(1, NEWEST_OPSETS.get(domain_of(operator), 1) + 1)
    found = filter(None, (schema_of(operator, opset) for opset in opsets))
    return [*{schema.since: schema for schema in found}.values()]


@cache
def operator_names() -> list[str]:
    schemas = defs.get_all_schemas()
    own = [f"{schema.domain}.{schema.name}".removeprefix(".") for schema in schemas]
    return [*own, *_runtime_schemas()]


@cache
def _runtime_schemas() -> dict[str, list[dict[str, Any]]]:
    schemas: dict[str, list[dict[str, Any]]] = json.loads(RUNTIME_SCHEMAS.read_text())
    return schemas
