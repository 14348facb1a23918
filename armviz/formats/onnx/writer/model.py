"""What the graphs of a model share while they are written: opsets, functions and names."""

from collections.abc import Iterable, Iterator
from copy import deepcopy

from armviz.core.ir.network import Network, reachable
from armviz.core.text import Names
from armviz.formats.exporter.refusals import Inexpressible, Refusals
from armviz.formats.onnx.checks.opsets import header_flaws
from armviz.formats.onnx.checks.schemas import NEWEST_OPSETS
from armviz.formats.onnx.protos import ModelProto, NodeProto, graphs_in, helper, opsets_of
from armviz.formats.onnx.skeleton import Weights
from armviz.formats.onnx.writer.changes import Changes
from armviz.formats.onnx.writer.graph import GraphWriter
from armviz.formats.onnx.writer.source import SourceGraph

USUAL_OPSET = 21
"""For a graph that came from no ONNX file."""


class ModelWriter:
    def __init__(self, skeleton: ModelProto, weights: Weights, force: bool) -> None:
        if not skeleton.ir_version:
            skeleton.producer_name = "armviz"
            if not skeleton.opset_import:
                skeleton.opset_import.add(domain="", version=USUAL_OPSET)
            skeleton.ir_version = helper.find_min_ir_version_for(skeleton.opset_import, True)
        for flaw in () if force else header_flaws(skeleton):  # No layer need hold its report.
            raise Inexpressible(flaw.text)
        self.weights, self.force, self._skeleton = weights, force, skeleton
        self.proto = deepcopy(skeleton)
        self.opsets = opsets_of(skeleton.opset_import)
        self.is_resized = False
        """Whether the type or shape of some tensor is no longer the file's."""
        self.taken = Names()
        """The names of tensors in any graph of the source, and of the new ones."""
        for graph in graphs_in(skeleton.graph):
            self.taken.update(each.name for each in (*graph.input, *graph.initializer))
            self.taken.update(each.values.name for each in graph.sparse_initializer)
            self.taken.update(name for node in graph.node for name in node.output)

    def write(self, network: Network, refusals: Refusals) -> ModelProto:
        source = SourceGraph.of(self._skeleton, self.weights, network)
        changes = Changes(source, source.network, network)
        if changes.is_empty():
            return self.proto
        graph = GraphWriter(self, changes, refusals).write([*network.outputs.items()])
        self.proto.graph.CopyFrom(graph)
        self._keep_functions()
        return self.proto

    @property
    def opset(self) -> int:
        return self.opsets.get("", USUAL_OPSET if self.opsets else 1)

    def imported(self, domain: str, version: int | None = None) -> int:
        """The version of a domain, which is imported if the model lacks it."""
        if domain not in self.opsets:
            usual = NEWEST_OPSETS.get(domain, 1) if domain else self.opset
            self.opsets[domain] = version or usual
            self.proto.opset_import.add(domain=domain, version=self.opsets[domain])
        return self.opsets[domain]

    def _keep_functions(self) -> None:
        """All but those whose every call has been removed or written out."""
        functions = self.proto.functions
        every = {(each.domain, each.name, each.overload): each for each in functions}

        def called(nodes: Iterable[NodeProto]) -> Iterator[tuple[str, str, str]]:
            for node in nodes:
                if (key := (node.domain, node.op_type, node.overload)) in every:
                    yield key
                yield from called(n for each in node.attribute for n in each.g.node)

        def reached(keys: Iterable[tuple[str, str, str]]) -> set[tuple[str, str, str]]:
            return reachable(keys, lambda key: called(every[key].node))

        if every:
            never_called = every.keys() - reached(called(self._skeleton.graph.node))
            kept = reached([*never_called, *called(self.proto.graph.node)])
            for key, function in every.items():
                if key not in kept:
                    functions.remove(function)
                elif self.is_resized:
                    function.ClearField("value_info")
