"""Proposals that raise an ONNX model's opset to one that takes a node as it is."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from armviz.core.errors import UsageError
from armviz.core.execution.paths import network_at
from armviz.core.execution.subgraph import Subgraph, subgraphs_of
from armviz.core.inference.diagnostics import Code, Diagnostic
from armviz.core.ir.edits import Fix
from armviz.core.ir.network import Network
from armviz.core.layer.node import Node
from armviz.formats.onnx.checks.opsets import with_opset
from armviz.formats.onnx.checks.schemas import domain_of, schema_of, versions_of
from armviz.layers.standin import StandIn

_CODES = (Code.OPERATOR, Code.ATTRIBUTE, Code.INPUT_COUNT, Code.INPUT_TYPE, Code.OUTPUT_TYPE)


@dataclass(frozen=True)
class RaiseOpset:
    """Each layer keeps its meaning, even where the new opset spells its node otherwise."""

    opset: int

    def apply(self, network: Network) -> None:
        for node in [*network]:
            network.update(self._raised(node))
        options = network.options
        network.set_options(replace(options, header=with_opset(options.header, self.opset)))

    def _raised(self, node: Node) -> Node:
        held = {field: self._inside(each) for field, each in subgraphs_of(node.layer).items()}
        if held:
            node = replace(node, layer=node.layer.replace(**held))
        record, operator = node.record, node.origin.operator if node.origin else ""
        if not record or not 0 < record.version < self.opset or domain_of(operator):
            return node
        old, new = schema_of(operator, record.version), schema_of(operator, self.opset)
        is_respelt = bool(old and new and old.attributes != new.attributes)
        if is_respelt and isinstance(node.layer, StandIn):
            raise UsageError(f"{node.name} has other attributes in opset {self.opset}.")
        is_mended = record.is_mended or bool(old and new and old.since != new.since)
        return replace(node, record=replace(record, version=self.opset, is_mended=is_mended))

    def _inside(self, subgraph: Subgraph) -> Subgraph:
        self.apply(network := subgraph.network.clone())
        return Subgraph(network, subgraph.inputs, subgraph.outputs)


def raised(network: Network, diagnostic: Diagnostic) -> Iterator[Fix]:
    path = (diagnostic.layer, *diagnostic.inner)
    node = network_at(network, path)[path[-1]]
    if diagnostic.code not in _CODES or not (node.record and node.origin):
        return
    for schema in versions_of(node.origin.operator):
        if schema.since > node.record.version and not schema.is_deprecated:
            title = f"Raise the model's opset from {node.record.version} to {schema.since}"
            yield Fix(title, (RaiseOpset(schema.since),), changes_results=False)
