"""What is valid ONNX, but beyond the installed ONNX Runtime: read from its registry of kernels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

from armviz import layers as L
from armviz.core.errors import UsageError
from armviz.core.inference.diagnostics import Code, Diagnostic, Severity
from armviz.core.inference.operand import NOTHING_KNOWN
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.layer.record import Record
from armviz.core.runtimes import require
from armviz.core.tensors.dtypes import FLOATS, DataType, describe_types
from armviz.core.text import printable
from armviz.formats.onnx.checks.nodes import subject
from armviz.formats.onnx.checks.operands import tensors_of
from armviz.formats.onnx.checks.schemas import Schema, domain_of, parameter_at, schema_of
from armviz.formats.onnx.protos import defs
from armviz.formats.onnx.tensors import TYPE_NAMES
from armviz.kernels.sampling import InterpolationMode

_OPEN_END = 2**31 - 1
"""A kernel with no last version serves only its first: it has not seen the later ones."""
_CUBIC_AXES = {2: [{0, 1}], 4: [{2, 3}, {1, 2}]}
_LINEAR_AXES = {**_CUBIC_AXES, 3: [{0, 1, 2}], 5: [{2, 3, 4}]}
"""By rank, the sets of axes that ONNX Runtime can resize."""

_Kernel = Mapping[str, frozenset[DataType]]
"""The types that it takes for each type parameter."""


@cache
def registry() -> Any:
    return require("onnxruntime.capi.onnxruntime_pybind11_state", "check")


def runtime_diagnostics(network: Network) -> list[Diagnostic]:
    if network.options.dialect.name != "ONNX":
        raise UsageError("Only a graph from an .onnx file can be checked for ONNX Runtime.")
    found = []
    for (name, *inner), why in _obstacles(network):
        places = (
            f"in {field}, {layer}: " for field, layer in zip(inner[::2], inner[1::2], strict=True)
        )
        message = printable(f"{name}: {''.join(places)}{why}.")
        found.append(Diagnostic(Code.NO_KERNEL, Severity.Error, name, message, inner=(*inner,)))
    return found


def _obstacles(network: Network) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each with its layer's path."""
    newest = newest_opset()
    for node in network:
        site, record, origin = network.sites[node.name], node.record, node.origin
        if not (origin and record and record.data and record.describes(node.layer)) or site.errors:
            continue
        if not domain_of(origin.operator) and record.version > newest:
            imported = f"the model imports opset {record.version}"
            yield (node.name,), f"ONNX Runtime reads opsets up to {newest}, but {imported}"
            return
        if why := _obstacle(site, origin.operator, record):
            yield (node.name,), why
        for field, subgraph in site.subgraphs.items():
            yield from (((node.name, field, *path), why) for path, why in _obstacles(subgraph))


def _obstacle(site: Site, operator: str, record: Record) -> str | None:
    schema, name = schema_of(operator, record.version), subject(operator, record.version)
    since = schema.since if schema else record.version
    kernels = [kernel for first, last, kernel in _kernels()[operator] if first <= since <= last]
    if why := _beyond_kernel(site):
        return f"ONNX Runtime's CPU kernel for {operator} takes {why}"
    if _has_body(operator, record.version):
        return None
    if not kernels:
        return f"ONNX Runtime has no CPU kernel for {name}"
    if operator in ("Resize", "Upsample") and (limit := _beyond_resize_kernel(site)):
        return limit
    bound = _bound_types(site, schema, record) if schema else {}
    # Where it has no kernel for Float16, it converts to Float32 and back.
    widened = {key: DataType.Float32 if t is DataType.Float16 else t for key, t in bound.items()}
    if any(_takes(kernel, types) for kernel in kernels for types in (bound, widened)):
        return None
    for key, dtype in bound.items():
        if not any(_takes(kernel, {key: dtype}) for kernel in kernels):
            taken = describe_types(frozenset().union(*(kernel[key] for kernel in kernels)))
            return f"ONNX Runtime's CPU kernels for {name} take {taken}, but not {dtype}"
    return f"ONNX Runtime has no CPU kernel for {name} on {' with '.join(bound.values())}"


def _beyond_kernel(site: Site) -> str | None:
    """The limits that common kernels have and the registry does not show."""
    layer, info = site.layer, site.inputs[0].fact.info if site.inputs else NOTHING_KNOWN.info
    match layer:
        case L.Normalization() if info.rank not in (4, None):
            return f"4 axes, but not {info.rank}"
        case L.Normalization() if layer.norm_size % 2 == 0:
            return f"an odd size, but not {layer.norm_size}"
        case L.Rnn() | L.Gru() | L.PackedLstm() if layer.batch_first:
            return "time as the first axis, but not the batch"
        case L.Rnn() | L.Gru() | L.PackedLstm() if info.dtype is DataType.Float64:
            return "Float32, but not Float64"
        case L.Convolution1d() | L.Convolution2d() | L.Convolution3d() if layer.padding.is_same:
            if any(getattr(layer, along.dilation) > 1 for along in layer.directions):
                return "dilations with explicit pads, but not with SAME"
    return None


def _beyond_resize_kernel(site: Site) -> str | None:
    """Why ONNX Runtime's kernel refuses a resize that ONNX allows, if it does."""
    layer, x = site.layer, site.input().fact.info
    if not isinstance(layer, L.Interpolate):
        return None
    mode, is_cubic = layer.mode, layer.mode is InterpolationMode.Cubic
    if layer.antialias and mode is InterpolationMode.Nearest:
        return "ONNX Runtime takes antialias only with Linear and Cubic"
    if layer.exclude_outside and not (is_cubic or layer.antialias):
        return "ONNX Runtime takes exclude_outside only with Cubic or antialias"
    if 0 in layer.sizes and 0 not in (x.shape or (0,)):
        return "ONNX Runtime cannot resize an axis to 0"
    if mode is InterpolationMode.Nearest or x.shape is None or site.output.shape is None:
        return None
    pairs = enumerate(zip(x.shape, site.output.shape, strict=False))
    changed = {axis for axis, (old, new) in pairs if None not in (old, new) and old != new}
    rank, choices = len(x.shape), _CUBIC_AXES if is_cubic else _LINEAR_AXES
    if not any(changed <= axes for axes in choices.get(rank, ())):
        return f"ONNX Runtime has no {mode} resize of axes {sorted(changed)} among {rank}"
    if is_cubic and x.dtype not in FLOATS and not (layer.antialias or (rank == 4 and 1 in changed)):
        return f"ONNX Runtime has no Cubic resize of {x.dtype} without antialias"
    return None


def _takes(kernel: _Kernel, types: Mapping[str, DataType]) -> bool:
    return all(key not in kernel or dtype in kernel[key] for key, dtype in types.items())


def _bound_types(site: Site, schema: Schema, record: Record) -> dict[str, DataType]:
    _, inputs, outputs = tensors_of(site, record)
    return {
        parameter.type: fact.info.dtype
        for parameters, facts in ((schema.outputs, outputs), (schema.inputs, inputs))
        for position, fact in enumerate(facts)
        if fact.typed and (parameter := parameter_at(parameters, position))
    }


def _has_body(operator: str, opset: int) -> bool:
    """Lacking a kernel, ONNX Runtime runs the nodes of an operator's definition."""
    domain, _, name = operator.rpartition(".")
    if not defs.has(name, opset, domain):
        return False
    schema: Any = defs.get_schema(name, opset, domain)
    return any(version <= opset for version in schema.all_function_opset_versions)


@cache
def _kernels() -> dict[str, list[tuple[int, int, _Kernel]]]:
    """By operator, each with the first and last version of the schema that it serves."""
    dtypes = {f"tensor({name})": dtype for dtype, name in TYPE_NAMES.items()}
    kernels: dict[str, list[tuple[int, int, _Kernel]]] = defaultdict(list)
    for each in registry().get_all_opkernel_def():
        if each.provider == "CPUExecutionProvider":
            constraints = each.type_constraints.items()
            types = {key: frozenset(filter(None, map(dtypes.get, v))) for key, v in constraints}
            first, last = each.version_range
            last = first if last == _OPEN_END else last
            kernels[f"{each.domain}.{each.op_name}".lstrip(".")].append((first, last, types))
    return kernels


@cache
def newest_opset() -> int:
    schemas = registry().get_all_operator_schema()
    return int(max(schema.since_version for schema in schemas if not schema.domain))
