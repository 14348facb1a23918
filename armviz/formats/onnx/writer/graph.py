"""One graph: the nodes that can be copied, new ones for the other layers, and their tensors."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING

from armviz import layers as L
from armviz.core.errors import FormatError
from armviz.core.execution.subgraph import Subgraph
from armviz.core.inference.site import Site
from armviz.core.ir.network import Network, reachable
from armviz.core.layer.node import Handle, Node
from armviz.formats.exporter.nodes import tensor_role
from armviz.formats.exporter.refusals import Inexpressible, Refusals
from armviz.formats.onnx.checks.schemas import domain_of, schema_of
from armviz.formats.onnx.layer_writer import LayerWriter
from armviz.formats.onnx.operator import OnnxOperator
from armviz.formats.onnx.protos import GraphProto, NodeProto, TensorProto, helper
from armviz.formats.onnx.tensors import TYPE_NUMBERS
from armviz.formats.onnx.writer import nodes
from armviz.formats.onnx.writer.changes import Changes, has_new_flaws
from armviz.formats.onnx.writer.constants import Constants
from armviz.formats.onnx.writer.declarations import Declarations, forget_shapes
from armviz.formats.onnx.writer.names import TensorNames
from armviz.formats.onnx.writer.source import SourceGraph, Unit

if TYPE_CHECKING:
    from armviz.formats.onnx.writer.model import ModelWriter

_REBUILT = ("node", "input", "output", "value_info", "initializer", "sparse_initializer")


class GraphWriter:
    def __init__(
        self,
        model: "ModelWriter",
        changes: Changes,
        refusals: Refusals,
        outer: "GraphWriter | None" = None,
    ) -> None:
        self.model, self.network, self.constants = model, changes.new, Constants(model.weights)
        self._changes, self._source, self._refusals = changes, changes.source, refusals
        self._outer = outer
        self.names: TensorNames = TensorNames(
            model, changes, self.constants, outer.names if outer else None
        )
        self._nodes: list[tuple[int, NodeProto]] = []
        """Each with the place in the source that it should stand at."""
        self._results: set[Handle] = set()

    def write(
        self,
        outputs: Sequence[tuple[str | None, Handle]],
        inputs: Sequence[str] | None = None,
        captured: Mapping[str, str] | None = None,
    ) -> GraphProto:
        """`inputs` are layers. `captured` names the enclosing graph's tensor for each other one."""
        if inputs is None:
            inputs = [node.name for node in self.network if tensor_role(node) == "Input"]
        self._results = {handle for _, handle in outputs}
        given = {*inputs, *(captured or ())}
        self.names.assign(inputs, outputs, captured or {}, self._refusals)
        for name in inputs:
            if isinstance(self.network[name].layer, L.StandIn) and name not in self._changes.was:
                self._refusals.add(name, "armviz does not know its data type")
        done = set(given)
        for unit in self._source.units:
            names = {self._changes.now.get(name) for name in unit.layers}
            if names.isdisjoint(done) and self._copy(unit):
                done.update(filter(None, names))
        place, copied = 0, len(self._nodes)
        for node in self.network:
            op = self._operator_of(node)
            place = op.origin.index if op else place
            if node.name not in done:
                with self._refusals.at(node.name):
                    self._nodes += [(place, each) for each in self._nodes_for(node, op)]
        results = [self._result(name, handle, given) for name, handle in outputs]
        self._drop_unread(copied, [name for name, _ in results])
        return self._assembled(inputs, results)

    def _drop_unread(self, copied: int, outputs: Sequence[str]) -> None:
        """Drop the new nodes that nothing reads, as where a value has gone into an attribute."""
        ends = [name for x, name in self.names.given.items() if not self.network.consumers(x.layer)]
        kept = [name for _, node in self._nodes[:copied] for name in nodes.reads_of(node)]
        new = {name: node for _, node in self._nodes[copied:] for name in node.output if name}
        read = reachable(
            [*outputs, *ends, *kept], lambda x: nodes.reads_of(new[x]) if x in new else ()
        )
        self._nodes[copied:] = [
            x for x in self._nodes[copied:] if not x[1].output or read & {*x[1].output}
        ]

    def subgraph(self, site: Site, field: str, captured: Sequence[str]) -> GraphProto:
        """The last of its inputs read these tensors of the graphs around it."""
        held: Subgraph = getattr(site.layer, field)
        network = (site.subgraphs.get(field) or held.network).clone()
        op, was = self._operator_of(site.node), self._changes.was.get(site.node.name, "")
        source = op.graphs.get(field) if op and was == op.name else None
        if isinstance(source, SourceGraph) and op and (op.opset >= 9 or op.type != "Scan"):
            old = self._changes.old.site(was).subgraphs.get(field) or source.network
        else:
            source, old = SourceGraph(self._source.file), Network()
        refusals, own = Refusals(".onnx"), len(held.inputs) - len(captured)
        inner = GraphWriter(self.model, Changes(source, old, network), refusals, self)
        outer = dict(zip(held.inputs[own:], captured, strict=True))
        graph = inner.write([(None, each) for each in held.outputs], held.inputs[:own], outer)
        refusals.raise_within(field)
        if field not in site.subgraphs:  # It never runs, so its shapes have not followed edits.
            forget_shapes(graph)
        return graph

    def wanted_count(self, node: Node) -> int:
        readers = map(self.network.__getitem__, self.network.consumers(node.name))
        wanted = {*self._results, *(handle for each in readers for handle in each.sources())}
        every = (Handle(node.name, n) for n in range(node.layer.output_count()))
        return 1 + max((h.index for h in every if h in wanted or h in self.names.keys), default=0)

    # Nodes

    def _operator_of(self, node: Node) -> OnnxOperator | None:
        return self._source.operators.get(self._changes.was.get(node.name, ""))

    def _copy(self, unit: Unit) -> bool:
        changes = self._changes
        if not all(map(self._fits, unit.operators)) or (inputs := changes.inputs_of(unit)) is None:
            return False
        names = {key: self.names[x] if x else self.names.stored(key) for key, x in inputs.items()}
        for key in unit.written:
            old = self._source.handle(key)
            handle = changes.moved(old) if old and old.layer in unit.layers else None
            name = self.names[handle] if handle else None
            if name is None or name in names.values():
                name = self.names.claim(self._source.tensor_name(key), is_own=isinstance(key, str))
            names[key] = name
        for op in unit.operators:
            reads, outputs = (
                [names.get(k, "") for k in side] for side in (op.reads, op.output_keys)
            )
            self._nodes.append((op.origin.index, self._copy_of(op, reads, outputs)))
        return True

    def _fits(self, op: OnnxOperator) -> bool:
        """A node of a function means the same outside it only under the same schema."""
        if op.namespace.arguments is None and not op.namespace.attributes:
            return True
        here = schema_of(op.type, self.model.opsets.get(op.domain, op.opset))
        there = schema_of(op.type, op.opset)
        has_graphs = any(each.HasField("g") for each in op.attributes.values())
        return not has_graphs and (here and here.since) == (there and there.since)

    def _copy_of(
        self,
        op: OnnxOperator,
        reads: Sequence[str],
        outputs: Sequence[str],
        is_mended: bool = False,
    ) -> NodeProto:
        is_inlined = op.namespace.arguments is not None or bool(op.namespace.attributes)
        node = nodes.copy_of(op, reads, outputs, as_understood=is_inlined or is_mended)
        name = self._changes.now.get(op.name, op.name)
        if name != op.name or is_inlined or node.name:
            node.name = name
        self.model.imported(op.domain, op.opset)
        return node

    def _nodes_for(self, node: Node, op: OnnxOperator | None) -> list[NodeProto]:
        handle = Handle(node.name)
        if tensor_role(node) == "Constant":
            self._add_constant(node, self.names[handle], self.names.keys.get(handle))
            return []
        if isinstance(node.layer, L.StandIn):
            return [self._stand_in(node, op)]
        return self._from_layer(self.network.site(node.name), op)

    def _add_constant(self, node: Node, name: str, key: str | None) -> None:
        if key and self._source.captured(key) and self._changes.is_as_stored(key):
            return
        holder = self._source.holder(key)
        if holder is not None and (node.data is None or self._changes.is_as_stored(key)):
            self.constants.add(name, None, holder)
        elif node.data and node.data.info.dtype in TYPE_NUMBERS:
            self.constants.add(name, node.data, holder)
        elif not self.model.force or node.data:
            raise Inexpressible("it holds no data of a type that ONNX has")

    def _stand_in(self, node: Node, op: OnnxOperator | None) -> NodeProto:
        if op is None or op.type != getattr(node.layer, "operator", None):
            return self._from_record(node)
        was = self._changes.old[self._changes.was[node.name]]
        is_mended = bool(node.record and node.record.is_mended)
        opset_moved = not is_mended and has_new_flaws(was, node) and was.inputs == node.inputs
        if opset_moved or not self._fits(op):
            raise Inexpressible(f"armviz cannot write {op.type} for opset {self.model.opset}")
        slots = (node.inputs.get(f"input{n}") for n in range(len(op.reads)))
        reads = [key and self._read(next(slots), key) for key in op.reads]
        outputs = [
            self.names[Handle(node.name, n)] if key else "" for n, key in enumerate(op.output_keys)
        ]
        return self._copy_of(op, [str(name or "") for name in reads], outputs, is_mended)

    def _from_record(self, node: Node) -> NodeProto:
        """For a StandIn that was taken out of its graph, as by a cut of a subgraph."""
        record, kind = node.record, getattr(node.layer, "operator", "")
        is_known = record and node.origin and node.origin.operator == kind and not record.is_mended
        if record and record.data and is_known:
            copy: NodeProto = NodeProto.FromString(record.data)
            opset = self.model.imported(domain_of(kind), record.version)
            if opset == record.version and not any(each.HasField("g") for each in copy.attribute):
                sources = map(node.inputs.get, record.slots)
                copy.input[:] = [self.names[x] if x else "" for x in sources]
                copy.output[:] = [
                    name and self.names[Handle(node.name, n)] for n, name in enumerate(copy.output)
                ]
                copy.name = node.name
                return copy
        raise Inexpressible("it stands for an operator whose node this graph does not hold")

    def _read(self, handle: Handle | None, key: Hashable) -> str:
        if handle:
            return self.names[handle]
        return "" if self._source.has(key) else self._source.tensor_name(key)

    def _from_layer(self, site: Site, op: OnnxOperator | None) -> list[NodeProto]:
        writer, name = LayerWriter(self, site), site.node.name
        results, new, renamed = writer.results(), writer.nodes, {}
        made = {output for node in new for output in node.output}
        if len(results) < writer.wanted:
            raise Inexpressible(f"ONNX's operator does not give its output {writer.wanted - 1}")
        for index, result in enumerate(results):
            final = self.names[Handle(name, index)]
            if result and result.name in made and result.name not in renamed:
                renamed[result.name] = final
            elif result:
                new.append(helper.make_node("Identity", [result.name], [final]))
        nodes.rename_inputs(new, renamed)
        for node in new:
            node.name = node.output[0]
            node.output[:] = [renamed.get(output, output) for output in node.output]
        own = [node for node in new if op and node.op_type == op.node.op_type]
        main = (own or new)[-1]
        main.name = name
        if op and self._changes.was[name] == op.name:
            main.metadata_props.extend(op.node.metadata_props)
            if op.node.doc_string:
                main.doc_string = op.node.doc_string
        return new

    def _result(self, name: str | None, handle: Handle, given: set[str]) -> tuple[str, Handle]:
        """A subgraph's output must be a node's own, and no other output."""
        own = self.names[handle]
        if name is None:
            is_passed = handle.layer in given or tensor_role(self.network[handle.layer])
            is_own = handle in self._results and not is_passed
            name = own if is_own else self.names.claim(own, is_own=False)
            self._results.discard(handle)
        if name != own:
            self._nodes.append(
                (len(self._source.proto.node), helper.make_node("Identity", [own], [name]))
            )
        return name, handle

    # The graph

    def _assembled(
        self, inputs: Sequence[str], outputs: Sequence[tuple[str, Handle]]
    ) -> GraphProto:
        old, graph = self._source.proto, deepcopy(self._source.proto)
        for field in (*_REBUILT, "quantization_annotation"):
            graph.ClearField(field)
        if not graph.name:
            graph.name = self.model.taken.fresh("graph")
        read = {name for _, node in self._nodes for name in nodes.reads_of(node)}
        read.update((name for name, _ in outputs), self._unread_constants())
        places = {name: n for n, node in enumerate(old.node) for name in node.output}
        order = {each.name: n for n, each in enumerate(old.initializer)}
        initializers = []
        for holder in self.constants.written(read):
            if isinstance(holder, NodeProto):
                self._nodes.append((places.get(holder.output[0], 0), holder))
            elif isinstance(holder, TensorProto):
                initializers.append(holder)
            else:
                graph.sparse_initializer.append(holder)
        graph.initializer.extend(sorted(initializers, key=lambda x: order.get(x.name, len(order))))
        ordered, is_cyclic = nodes.in_order([n for _, n in sorted(self._nodes, key=lambda x: x[0])])
        if is_cyclic and not (self.model.force or self._refusals.reasons):
            raise FormatError("An edit feeds a function's call from its own results.")
        nodes.name_apart(ordered)
        graph.node.extend(ordered)
        declarations = Declarations(self.model, self._changes, self.names)
        declarations.write(graph, [*map(Handle, inputs)], outputs, is_main=not self._outer)
        return graph

    def _unread_constants(self) -> Iterator[str]:
        """They stay, unless they were only left over by an edit."""
        source = self._source
        for key in source.stored_keys():
            if key not in source.needed and not source.handle(key):
                yield self.names.stored(key)
        for node in self.network:
            if tensor_role(node) == "Constant" and not self.network.consumers(node.name):
                yield self.names[Handle(node.name)]
