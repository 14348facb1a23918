"""A graph as the JSON document of an .armviz file, and back. Field metadata drives both ways."""

import math
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any, TypeVar, cast

import armviz.layers  # noqa: F401 - registers the layers
from armviz.core.errors import FormatError
from armviz.core.execution.subgraph import Subgraph
from armviz.core.inference.diagnostics import Code
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import Port, Signature
from armviz.core.layer.base import Layer
from armviz.core.layer.dialect import Options, ShapeInferenceMethod
from armviz.core.layer.fields import Field, fields_of
from armviz.core.layer.node import FileClaim, Handle, Node, Origin, slot_name
from armviz.core.layer.record import Flaw, Record
from armviz.core.registry import LAYERS
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.packing import from_bytes, to_bytes
from armviz.core.tensors.shapes import as_literal, is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo, tensor_holding
from armviz.formats.dialects import dialect_named

Kind = TypeVar("Kind")

ALIGNMENT = 64
_BYTES = TensorInfo(None, "Unsigned8")


class Writer:
    """Turns graphs into JSON values, and collects their arrays."""

    def __init__(self) -> None:
        self._placed: dict[int, tuple[int, Tensor]] = {}
        self._end = 0
        self._subgraphs: dict[int, tuple[int, dict[str, Any]]] = {}

    def document(self, network: Network) -> dict[str, Any]:
        graph = self._network(network)
        others = [self._network(each, network) for each in network.other_signatures.values()]
        document = {"graph": graph, "subgraphs": [entry for _, entry in self._subgraphs.values()]}
        return document | ({"other_signatures": others} if others else {})

    def blocks(self) -> Iterator[memoryview]:
        """The bytes of the arrays, with the gaps that align them."""
        for _, (info, array) in self._placed.values():
            raw = to_bytes(array, info.dtype)
            yield raw.data
            yield memoryview(bytes(-raw.size % ALIGNMENT))

    def _subgraph(self, subgraph: Subgraph) -> int:
        """Its place in the list of subgraphs, which is after all that it contains."""
        if id(subgraph) not in self._subgraphs:
            entry = {
                "graph": self._network(subgraph.network),
                "inputs": subgraph.inputs,
                "outputs": [*map(_write_handle, subgraph.outputs)],
            }
            self._subgraphs[id(subgraph)] = (len(self._subgraphs), entry)
        return self._subgraphs[id(subgraph)][0]

    def _network(self, network: Network, first: Network | None = None) -> dict[str, Any]:
        """The signatures after the `first` have its header."""
        options, sites = network.options, network.sites
        spare = [self._tensor(tensor_holding(_BYTES, block)) for block in options.spare_data]
        return {
            "dialect": dialect_named(options.dialect.name).name,
            "shape_inference_method": options.shape_inference_method,
            "allow_expanded_dims": options.allow_expanded_dims,
            "header": "" if first else b64encode(_compact_header(options)).decode(),
            **({"spare_data": spare} if spare else {}),
            "layers": [self._node(sites[node.name]) for node in network],
            "outputs": {name: _write_handle(source) for name, source in network.outputs.items()},
            **({"signature": asdict(network.signature)} if network.signature else {}),
        }

    def _node(self, site: Site) -> dict[str, Any]:
        node, layer = site.node, site.node.layer
        known = LAYERS.get(layer.kind, type(layer))
        if known is not type(layer) and known.__module__.startswith("armviz."):
            raise FormatError(f"{node.name} would open as armviz's own {layer.kind}. Rename that.")
        declared = (node if site.claim_holds else node.without_shapes()).declared
        entries = {
            "name": node.name,
            "type": layer.kind,
            "fields": self._fields(layer, node.name),
            "inputs": {slot: _write_handle(source) for slot, source in node.inputs.items()},
            "declared": [info and _write_info(info) for info in declared],
            "declared_by_file": node.claim is not None,
            "data": node.data and self._tensor(node.data),
            "made_up": node.made_up,
            "origin": node.origin and self._origin(node.origin, node),
            "record": node.record and self._record(node.record, node),
            "made_for": node.made_for and self._fields(node.made_for, node.name),
        }
        return {key: value for key, value in entries.items() if value}

    def _origin(self, origin: Origin, node: Node) -> dict[str, Any]:
        """Without a record, nothing else would tell that an edit has made it another operator."""
        current = origin if node.record else replace(origin, operator=node.operator)
        return self._fields(current, node.name)

    def _record(self, record: Record, node: Node) -> dict[str, Any]:
        entries = {
            "data": b64encode(record.data).decode(),
            "version": record.version,
            "slots": record.slots,
            "outputs": record.outputs,
            "flaws": [self._fields(flaw, node.name) for flaw in record.flaws],
            "is_mended": record.is_mended,
        }
        if record.layer != node.layer:
            entries |= {"type": record.layer.kind, "fields": self._fields(record.layer, node.name)}
        return entries

    def _fields(self, holder: object, owner: str) -> dict[str, Any]:
        kind: type = type(holder)
        return {name: self._value(getattr(holder, name), owner, name) for name in fields_of(kind)}

    def _value(self, value: Any, owner: str, field: str) -> Any:
        match value:
            case None | int() | str():
                return value
            case float():
                return _write_float(value)
            case tuple():
                return [self._value(item, owner, field) for item in value]
            case TensorInfo():
                return _write_info(value)
            case Subgraph():
                return self._subgraph(value)
        raise FormatError(f"{owner}.{field} holds a {type(value).__name__}, which cannot be saved.")

    def _tensor(self, tensor: Tensor) -> dict[str, Any]:
        array = tensor.array
        info = tensor.info.with_shape(array.shape)
        if id(array) not in self._placed:  # Shared weights are stored once.
            self._placed[id(array)] = (self._end, tensor)
            self._end += info.nbytes or 0
            self._end += -self._end % ALIGNMENT
        return {**_write_info(info), "at": self._placed[id(array)][0]}


class Reader:
    """Builds graphs from JSON values. Raises TypeError, ValueError or KeyError on a wrong one."""

    def __init__(self, arrays: Array) -> None:
        self._block = arrays
        self._views: dict[object, Array] = {}
        self._subgraphs: list[Subgraph] = []
        self._readers: dict[type, Callable[[Any], Any]] = {
            float: _read_float,
            TensorInfo: _read_info,
            Subgraph: self._subgraph,
        }

    def document(self, document: Any) -> Network:
        for entry in _expect(document["subgraphs"], list):
            inputs = tuple(_expect(entry["inputs"], list))
            outputs = tuple(map(_read_handle, entry["outputs"]))
            self._subgraphs.append(Subgraph(self._network(entry["graph"]), inputs, outputs))
        network = self._network(document["graph"])
        others = [*map(self._network, _expect(document.get("other_signatures", []), list))]
        for other in others:
            other.options = replace(other.options, header=network.options.header)
        if others:
            names = [_expect(each.signature, Signature).name for each in (network, *others)]
            if len(set(names)) < len(names):
                raise ValueError("two signatures have one name")
            network.other_signatures = dict(zip(names[1:], map(Network.clone, others), strict=True))
        return network

    def _subgraph(self, index: int) -> Subgraph:
        if not 0 <= _expect(index, int) < len(self._subgraphs):
            raise ValueError(f"subgraph {index} is used before it is defined")
        return self._subgraphs[index]

    def _network(self, graph: Any) -> Network:
        network = Network(
            Options(
                ShapeInferenceMethod(graph["shape_inference_method"]),
                _expect(graph["allow_expanded_dims"], bool),
                dialect_named(graph["dialect"]),
                b64decode(graph.get("header", "")),
                tuple(self._tensor(each).array for each in graph.get("spare_data", ())),
            )
        )
        network.add(*(self._node(_expect(entry, dict)) for entry in _expect(graph["layers"], list)))
        for name, source in _expect(graph["outputs"], dict).items():
            network.set_output(name, _read_handle(source))
        if "signature" in graph:
            network.signature = _read_signature(graph["signature"])
        return network

    def _node(self, entry: dict[str, Any]) -> Node:
        name = entry["name"]
        layer = self._layer(name, _expect(entry["type"], str), entry.get("fields", {}))
        inputs = {
            slot_name(layer, slot): None if source is None else _read_handle(source)
            for slot, source in _expect(entry.get("inputs", {}), dict).items()
        }
        declared = _expect(entry.get("declared", []), list)
        data, origin = entry.get("data"), entry.get("origin")
        return Node(
            name,
            layer,
            inputs,
            tuple(None if info is None else _read_info(info) for info in declared),
            FileClaim() if entry.get("declared_by_file") else None,
            None if data is None else self._tensor(data),
            None if origin is None else _read_fields(Origin, origin),
            entry.get("made_up") is True,
            self._record(entry["record"], name, layer) if "record" in entry else None,
            self._layer(name, "Input", entry["made_for"]) if "made_for" in entry else None,
        )

    def _record(self, entry: Any, name: str, layer: Layer) -> Record:
        if "type" in _expect(entry, dict):
            layer = self._layer(name, _expect(entry["type"], str), entry["fields"])
        flaws = [_read_fields(Flaw, flaw) for flaw in _expect(entry["flaws"], list)]
        return Record(
            layer,
            b64decode(entry["data"]),
            _expect(entry["version"], int),
            tuple(_expect(slot, str) for slot in entry["slots"]),
            tuple(_expect(position, int) for position in entry["outputs"]),
            tuple(replace(flaw, code=Code(flaw.code)) for flaw in flaws),
            _expect(entry["is_mended"], bool),
        )

    def _layer(self, name: str, kind: str, given: Any) -> Layer:
        if kind not in LAYERS:
            raise FormatError(
                f"The layer {name!r} is a {kind}, which is not registered. If it is your own, "
                "run the code that defines it with @av.register first; if not, upgrade armviz."
            )
        fields = LAYERS[kind].fields()
        if unknown := _expect(given, dict).keys() - fields.keys():
            raise FormatError(
                f"The layer {name!r} has the field {min(unknown)!r}, which {kind} lacks here. "
                "It was saved with another definition of that layer."
            )
        return LAYERS[kind](**{key: self._value(given[key], fields[key]) for key in given})

    def _value(self, value: Any, field: Field) -> Any:
        if value is None or field.base not in self._readers:
            return value
        if isinstance(value, list):
            return [self._value(item, field) for item in value]
        return self._readers[field.base](value)

    def _tensor(self, entry: Any) -> Tensor:
        info, start = _read_info(entry), _expect(entry["at"], int)
        end = start + (info.nbytes or 0)
        if (
            not is_known(info.shape)
            or start % ALIGNMENT
            or not 0 <= start <= end <= len(self._block)
        ):
            raise ValueError(f"a tensor of {info} at byte {start} does not lie within its arrays")
        key = (start, info.dtype, info.shape)
        if key not in self._views:
            self._views[key] = from_bytes(self._block[start:end], info.dtype, info.shape)
        return Tensor(info, self._views[key])


def _compact_header(options: Options) -> bytes:
    """A TFLite header is the whole file, and the layers hold its weights already."""
    if not (header := bytes(options.header)) or options.dialect.name != "TFLite":
        return header
    from armviz.formats.tflite.writer.header import without_weights

    return without_weights(header)


def _expect(value: Any, kind: type[Kind]) -> Kind:
    if type(value) is not kind:
        raise TypeError(f"expected a JSON {kind.__name__}, not {type(value).__name__}")
    return value


def _write_handle(source: Handle | None) -> list[str | int] | None:
    return None if source is None else [source.layer, source.index]


def _read_handle(entry: Any) -> Handle:
    layer, index = _expect(entry, list)
    if _expect(index, int) < 0:
        raise ValueError(f"an output's index is {index}")
    return Handle(_expect(layer, str), index)


def _write_float(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


def _read_float(value: Any) -> Any:
    return float(value) if value in ("nan", "inf", "-inf") else value


def _write_info(info: TensorInfo) -> dict[str, Any]:
    entry: dict[str, Any] = {"shape": as_literal(info.sizes), "dtype": info.dtype}
    if (scale := info.scale) != 1:
        entry["scale"] = (
            [*map(_write_float, scale)] if isinstance(scale, tuple) else _write_float(scale)
        )
    if info.offset != 0:
        entry["offset"] = info.offset
    if info.is_per_axis:
        entry["quantization_dim"] = info.quantization_dim
    return entry


def _read_info(entry: Any) -> TensorInfo:
    scale = _expect(entry, dict).get("scale", 1.0)
    return TensorInfo(
        entry["shape"],
        _expect(entry["dtype"], str),
        [*map(_read_float, scale)] if isinstance(scale, list) else _read_float(scale),
        entry.get("offset", 0),
        entry.get("quantization_dim"),
    )


def _read_fields(kind: type[Kind], entry: Mapping[str, Any]) -> Kind:
    fields = fields_of(cast(type, kind))
    return kind(**{key: fields[key].coerce(value) for key, value in _expect(entry, dict).items()})


def _read_signature(entry: Any) -> Signature:
    inputs, outputs = (
        tuple(Port(*(_expect(name, str) for name in port)) for port in entry[side])
        for side in ("inputs", "outputs")
    )
    position, subgraph = _expect(entry["position"], int), _expect(entry["subgraph"], int)
    return Signature(_expect(entry["name"], str), position, subgraph, inputs, outputs)
