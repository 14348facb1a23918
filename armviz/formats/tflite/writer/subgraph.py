"""One network as one subgraph: untouched operators are copied, and the others written anew."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from armviz import layers as L
from armviz.core.execution.subgraph import Subgraph
from armviz.core.inference.operand import Fact
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.constants import holder_of
from armviz.core.ir.network import Network
from armviz.core.ir.ordering import producers_first
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.packing import to_bytes
from armviz.core.tensors.tensor import Tensor
from armviz.formats.exporter.refusals import Inexpressible, Refusals
from armviz.formats.tflite.export import LayerWriter
from armviz.formats.tflite.tensors import is_complex
from armviz.formats.tflite.writer.copying import Copier, SubgraphCopier
from armviz.formats.tflite.writer.drafts import Draft, Value
from armviz.formats.tflite.writer.matching import Match, reading_of
from armviz.formats.tflite.writer.source import Unit
from armviz.formats.tflite.writer.state import Variables
from armviz.formats.tflite.writer.tables import WHOLE_SCHEMA, options_table
from armviz.formats.tflite.writer.tensors import encoding_fields, shape_fields, stored_bytes
from armviz.formats.tflite.writer.versions import version_for

_SUBGRAPH_OPTIONS = {
    "then_branch": "then_subgraph_index",
    "else_branch": "else_subgraph_index",
    "condition": "cond_subgraph_index",
    "body": "body_subgraph_index",
}
_HYBRID_OPTION = "asymmetric_quantize_inputs"
"""No layer has a field for it, so an edited operator keeps the file's."""


@dataclass
class Shared:
    """What all subgraphs of a file have in common."""

    copier: Copier
    header: bytes
    force: bool
    untouched: dict[int, "SubgraphWriter"] = field(default_factory=dict)
    initializer: "SubgraphWriter | None" = None
    """The subgraph that gives the variables their first values."""
    _buffers: dict[int, list[Draft]] = field(default_factory=lambda: defaultdict(list))

    def buffer(self, data: Array) -> Draft:
        """Equal data is stored once."""
        alike = self._buffers[hash((len(data), data[:: len(data) // 64 + 1].tobytes()))]
        for draft in alike:
            if np.array_equal(draft.fields["data"], data):
                return draft
        alike.append(draft := Draft("Buffer", {"data": data}))
        return draft


class SubgraphWriter:
    def __init__(
        self, shared: Shared, network: Network, refusals: Refusals, hint: int | None = None
    ) -> None:
        self.shared, self.network, self._refusals = shared, network, refusals
        source, signature = shared.copier.source, network.signature
        is_own = source is not None and network.options.header in (b"", shared.header)
        readings = source.readings if source and is_own else []
        if hint is None:
            hint = signature.subgraph if signature else 0
            readings = [each for each in readings if not each.depth]
        self.match = Match(network, reading := reading_of(network, readings, hint))
        self.old = reading and SubgraphCopier(shared.copier, reading.index)
        fields = self.old.table.stated() if self.old else {}
        self.draft = Draft("SubGraph", fields, reading.index if reading else math.inf)
        self.operators: list[Draft] = []
        self.inputs: dict[str, Draft] = {}
        self.outputs: dict[str, Draft] = {}
        self.values: dict[Handle, Value] = {}
        self.variables = Variables(self)
        self.unit: Unit | None = None
        """The operator that the layer which is being written came from."""
        self._open = network.unsized()
        self.has_changed = False
        self._results: set[Handle] = set()

    def as_entry_point(self) -> Self:
        """Each output is a tensor of its own name."""
        self._write_layers([*self.network.outputs.values()])
        ports = self.network.signature.outputs if self.network.signature else ()
        for name, source in self.network.outputs.items():
            with self._refusals.at(source.layer):
                own = (port.tensor for port in ports if port.name == port.key == name)
                self.outputs[name] = self._output(source, next(own, name))
        return self._finish([*inputs_of(self.network)], [*self.outputs.values()])

    def as_callee(self, held: Subgraph) -> Self:
        self._write_layers(held.outputs)
        drafts = [value.draft for source in held.outputs if (value := self.values.get(source))]
        return self._finish(held.inputs, drafts)

    @property
    def keeps_outputs(self) -> bool:
        outputs = {*map(self.match.old_handle, self.network.outputs.values())}
        return len(self.network.outputs) >= len(self.match.old.outputs) and not outputs.isdisjoint(
            self.match.old.outputs.values()
        )

    # For the export entries

    def tensor(self, name: str, fact: Fact, open_fact: Fact | None = None) -> Value:
        open_fact = open_fact or fact
        if not (fact.typed or self.shared.force):
            raise Inexpressible("its data type is not known")
        fields = {
            "name": name,
            "buffer": self.shared.copier.no_data,
            **encoding_fields(fact.info),
            **shape_fields(fact.info.shape, open_fact.info.shape),
        }
        return Value(Draft("Tensor", fields), fact, open_fact)

    def constant(self, name: str, data: Tensor) -> Value:
        data = data._replace(info=data.info.with_shape(data.array.shape))
        value = self.tensor(name, Fact(data.info, value=data.array))
        value.draft.fields["buffer"] = self.shared.buffer(to_bytes(data.array, data.info.dtype))
        return replace(value, data=data)

    def emit(
        self,
        operator: str,
        inputs: Sequence[Value | None],
        outputs: Sequence[Value],
        options: Mapping[str, Any] = {},
    ) -> Draft:
        """Add an operator. It has the version of the one that it replaces, if that will do."""
        fields: dict[str, Any] = {
            "inputs": [value and value.draft for value in inputs],
            "outputs": [value.draft for value in outputs],
        }
        earlier, chosen = 1, {}
        if self.old and self.unit and self.unit.operator == operator:
            old = self.old.operators[self.unit.index]
            earlier = self.shared.copier.source_codes[old.opcode_index].fields.get("version", 1)
            if len(old.intermediates):
                fields["intermediates"] = self.old.listed(old.intermediates)
            if getattr(old.builtin_options, _HYBRID_OPTION, False):
                options = {**options, _HYBRID_OPTION: True}
        if table := options_table(operator):
            fields["builtin_options"] = Draft(table, dict(options))
            defaults = WHOLE_SCHEMA.table(table).defaults
            chosen = {k: v for k, v in options.items() if not np.array_equal(v, defaults[k])}
        types = [value and value.draft.fields.get("type", "FLOAT32") for value in inputs]
        version = version_for(operator, types, chosen, earlier)
        fields["opcode_index"] = self.shared.copier.code(operator, version)
        self.operators.append(draft := Draft("Operator", fields))
        return draft

    def subgraph_options(self, site: Site) -> dict[str, Draft]:
        """Write the subgraphs that a layer holds."""
        old = self.old and self.unit and self.old.operators[self.unit.index].builtin_options
        options = {}
        for name, held in vars(site.layer).items():
            if isinstance(held, Subgraph):
                option, inner = _SUBGRAPH_OPTIONS[name], Refusals(self._refusals.suffix)
                network = held.network if self.match.is_exact else _as_called(site, name, held)
                writer = SubgraphWriter(self.shared, network, inner, getattr(old, option, -1))
                options[option] = writer.as_callee(held).draft
                self.has_changed |= writer.has_changed
                for layer, reason in inner.reasons.items():
                    raise Inexpressible(f"at {layer} in its {name}, {reason}")
        return options

    def pass_on(self, value: Value, result: Value) -> bool:
        """Let a tensor stand for a layer's result, unless the graph gives that as an output."""
        handle = next((h for h, each in self.values.items() if each is result), None)
        if handle is None or handle in self._results or not value.info.same_encoding(result.info):
            return False
        self.values[handle] = value
        return True

    def is_read(self, value: Value) -> bool:
        handles = {*self._results, *(source for node in self.network for source in node.sources())}
        return any(self.values.get(handle) is value for handle in handles)

    def fresh_subgraph(self) -> "SubgraphWriter":
        writer = SubgraphWriter(self.shared, Network(self.network.options), self._refusals, -1)
        writer.draft.fields.update(inputs=[], outputs=[], operators=writer.operators)
        return writer

    def copy_stand_in(self, op: LayerWriter) -> None:
        """Its operator, with the inputs that it has now."""
        unit, layer = self.unit, op.layer
        if not (self.old and unit and unit.operator == layer.operator):
            raise Inexpressible(f"armviz has no record of the operator {layer.title} to write")
        draft = self.old.operator(unit.index)
        old_inputs, old_outputs = (draft.fields.get(side, []) for side in ("inputs", "outputs"))
        if any(t and t.fields.get("type") == "COMPLEX64" for t in (*old_inputs, *old_outputs)):
            raise Inexpressible("its complex tensors cannot be kept after this edit")
        slots, inputs = [x.slot for x in op.site.inputs], []
        results = op.outputs[len(old_outputs) :]
        for old in old_inputs:
            if old is None or not slots:
                inputs.append(None)
            elif old.fields.get("is_variable") and results:
                inputs.append(self.variables.in_place(op, slots.pop(0), results.pop(0)).draft)
            else:
                inputs.append(op[slots.pop(0)].draft)
        inputs += [op[slot].draft for slot in slots]
        outputs = [value.draft for value in op.outputs[: len(old_outputs)]]
        draft.fields.update(inputs=inputs, outputs=outputs)
        if op.site.node.record and op.site.node.record.is_mended:
            version = version_for(unit.operator, [], {})
            draft.fields["opcode_index"] = self.shared.copier.code(unit.operator, version)
        self.operators.append(draft)

    # The walk

    def _write_layers(self, results: Sequence[Handle]) -> None:
        self._results = set(results)
        order, is_cyclic = self._order()
        if is_cyclic and self.match.is_entangled and not self.match.is_exact:
            self.match.untangle()
            order, _ = self._order()
        for node in self.network:
            with self._refusals.at(node.name):
                self._add_tensors(node)
        for step in order:
            names = self._layers(step)
            self.unit = step if isinstance(step, Unit) else self.match.unit(step)
            with self._refusals.at(names[-1] if names else "VAR_HANDLE"):
                if isinstance(step, str):
                    self._write_layer(step)
                elif not self._copy(step):
                    for name in names:
                        self._write_layer(name)

    def _layers(self, step: Unit | str) -> list[str]:
        return [step] if isinstance(step, str) else [self.match.new_names[n] for n in step.layers]

    def _order(self) -> tuple[list[Unit | str], bool]:
        """The file's, as far as the wiring allows. A new layer comes just before its reader."""
        match = self.match
        copied = [unit for unit in match.units if unit in match.copied or not unit.layers]
        step_of: dict[str, Unit | str] = {n.name: n.name for n in self.network}
        step_of |= {name: unit for unit in copied for name in self._layers(unit)}
        entangled = [unit for unit in copied if unit.is_entangled]
        previous: dict[Unit | str, Unit] = dict(zip(entangled[1:], entangled, strict=False))

        def place(step: Unit | str) -> tuple[bool, float]:
            if isinstance(step, Unit):
                return False, step.index
            unit, layer = match.unit(step), self.network[step].layer
            return isinstance(layer, L.NextState), unit.index if unit else math.inf

        def producers(step: Unit | str) -> list[Unit | str]:
            sources = [p for name in self._layers(step) for p in self.network.producers(name)]
            steps = [step_of[name] for name in sources if step_of[name] != step]
            return [previous[step], *steps] if step in previous else steps

        steps = dict.fromkeys([*copied, *step_of.values()])
        return producers_first(sorted(steps, key=place), producers)

    def _copy(self, unit: Unit) -> bool:
        """False if it turns out that the operator cannot read one of its tensors."""
        assert self.old is not None
        options = {}
        if unit.operator in ("IF", "WHILE") and unit.layers:
            options = self.subgraph_options(self.network.site(self._layers(unit)[-1]))
        draft = self.old.operator(unit.index, **options)
        for position, old in enumerate(unit.inputs):
            sources = self.match.sources(unit, old) if old else set()
            if old and not sources and not self.match.old[old.layer].data:
                sources = {self.match.new_handle(old)}
            if (source := next(iter(sources), None)) and source in self.values:
                draft.fields["inputs"][position] = self.values[source].draft
        for position, old in enumerate(unit.outputs):
            is_own = old is not None and old.layer in unit.layers
            if is_own and (result := self.match.new_handle(old)) and result in self.values:
                draft.fields["outputs"][position] = self.values[result].draft
        if unit.operator == "DENSIFY" and not self.match.is_exact | bool(
            draft.fields["inputs"][0].fields.get("sparsity")
        ):
            return False
        self.operators.append(draft)
        return True

    def _write_layer(self, name: str) -> None:
        site = self.network.site(name)
        node, handles = site.node, [Handle(name, n) for n in range(len(site.facts))]
        if self.match.is_kept_variable(name) or _is_tensor(node):
            return
        wired = {slot: source for slot, source in node.inputs.items() if source}
        if all(handle in self.values for handle in (*wired.values(), *handles)):
            self.has_changed = True
            inputs = {slot: self.values[source] for slot, source in wired.items()}
            LayerWriter(self, site, inputs, [self.values[h] for h in handles]).write()
        elif site.errors:
            raise Inexpressible(site.errors[0].text)

    # Tensors

    def _add_tensors(self, node: Node) -> None:
        site, open_site = self.network.site(node.name), self._open.site(node.name)
        for index, fact in enumerate(site.facts):
            handle, open_fact = Handle(node.name, index), open_site.facts[index]
            if isinstance(node.layer, L.Input) and node.layer.resizable:
                shape = node.layer.unsized().fixed_shape
                open_fact = replace(open_fact, info=fact.info.with_shape(shape))
            holder = holder_of(self.network, handle)
            data = holder and holder.data._replace(
                info=fact.info.with_shape(holder.data.info.shape)
            )
            if (number := self.match.tensor_index(handle)) is not None:
                value = Value(
                    self._kept_tensor(handle, number, open_fact, data), fact, open_fact, data
                )
            elif data:
                value = self.constant(node.name, data)
            else:
                value = self.tensor(str(handle), fact, open_fact)
            self.values[handle] = value

    def _kept_tensor(
        self, handle: Handle, number: int, open_fact: Fact, data: Tensor | None
    ) -> Draft:
        """The file's own, with what has changed."""
        old_handle = self.match.old_handle(handle)
        assert self.old is not None
        assert old_handle is not None
        table, draft = self.old.tensors[number], self.old.tensor(number)
        if table.is_variable:
            return draft
        fact, was = (
            self.network.site(handle.layer).facts[handle.index],
            self.match.old.info(old_handle),
        )
        info, changes = fact.info, {}
        if not handle.index and (name := self._new_name(handle.layer, old_handle.layer)):
            changes["name"] = name
        if fact.typed and not info.same_encoding(was):
            changes |= encoding_fields(info)
        if not self.match.is_exact and not (data and info.shape == was.shape):
            shapes = (
                each and each[: len(each) - is_complex(table)]
                for each in (info.shape, open_fact.info.shape)
            )
            changes |= shape_fields(*shapes, table)
        if data:
            stored = stored_bytes(data, table) if info.dtype.numpy == was.dtype.numpy else None
            if stored is not None and not self.match.has_new_readers(handle):
                changes.pop("type", None)
            else:
                stored = to_bytes(data.array, info.dtype)
                if (
                    table.sparsity
                    or table.type != encoding_fields(info)["type"]
                    or "type" in changes
                ):
                    changes |= {
                        "sparsity": None,
                        **encoding_fields(info),
                        **shape_fields(info.shape, None),
                    }
            if info.shape != was.shape or not self.shared.copier.has_bytes(table.buffer, stored):
                changes["buffer"] = self.shared.buffer(stored)
        self.has_changed |= bool(changes)
        return Draft("Tensor", draft.fields | changes, number) if changes else draft

    def _new_name(self, name: str, old_name: str) -> str | None:
        """A signature's name for an input is not its tensor's."""
        ports = self.network.signature.inputs if self.network.signature else ()
        is_key = any(port.name == port.key == name for port in ports)
        return None if name == old_name or is_key else name

    def _output(self, source: Handle, name: str) -> Draft:
        """If the tensor is an input or another output already, a copy takes the name."""
        if (value := self.values.get(source)) is None:
            raise Inexpressible(f"it has no output {source.index}")
        draft, old = value.draft, self.match.old_handle(source)
        if draft.fields.get("name") == name or (
            old
            and self.match.old.outputs.get(name) == old
            and self.match.old_names.get(source.layer) == source.layer
        ):
            return draft
        is_input = isinstance(self.network[source.layer].layer, L.Input)
        is_named = (
            draft.fields.get("name") in self.network.outputs or draft in self.outputs.values()
        )
        self.has_changed = True
        if is_input or is_named or draft.fields.get("is_variable"):
            copy = self.tensor(name, value.fact, value.open_fact)
            LayerWriter.copying(self, value, copy)
            return copy.draft
        draft.fields["name"] = name
        return draft

    def _finish(self, inputs: Sequence[str], outputs: list[Draft]) -> Self:
        """An untouched subgraph is written once, however many operators or signatures call it."""
        handles = {name: Handle(name) for name in inputs}
        if self.old and not self.match.reading.depth:  # Also those of a type that armviz lacks.
            listed = [self.match.new_names.get(name) for name in self.match.reading.inputs.values()]
            kept = [name for name in listed if name and _is_input(self.network[name])]
            handles = {name: Handle(name) for name in (*kept, *inputs)}
        self.inputs = {n: self.values[h].draft for n, h in handles.items() if h in self.values}
        fields = {"inputs": [*self.inputs.values()], "outputs": outputs, "tensors": []}
        if self.old and self.match.is_exact:
            drafts = {
                int(v.draft.place): v.draft
                for v in self.values.values()
                if v.draft.place < math.inf
            }
            tensors = [drafts.get(n) or self.old.tensor(n) for n in range(len(self.old.tensors))]
            fields["tensors"] = tensors
            if not self.has_changed:
                table = self.old.table
                fields["inputs"] = [tensors[n] for n in table.inputs.tolist() if n >= 0]
                fields["outputs"] = [tensors[n] for n in table.outputs.tolist() if n >= 0]
        self.draft.fields.update(fields, operators=self._used_operators())
        self.has_changed |= not self.match.is_exact
        if not self.has_changed:
            first = self.shared.untouched.setdefault(int(self.draft.place), self)
            twins = {draft.place: draft for draft in first.draft.fields["tensors"]}
            self.draft = first.draft
            self.inputs = {name: twins[draft.place] for name, draft in self.inputs.items()}
            self.outputs = {name: twins[draft.place] for name, draft in self.outputs.items()}
        return self

    def _used_operators(self) -> list[Draft]:
        """Without the handles of variables that are now written afresh."""
        if self.match.is_entangled:
            return self.operators
        read = {tensor for op in self.operators for tensor in op.fields.get("inputs", ())}
        handles = {unit.index for unit in self.match.units if not unit.layers}
        return [
            op
            for op in self.operators
            if op.place not in handles or not read.isdisjoint(op.fields.get("outputs", ()))
        ]


def _is_input(node: Node) -> bool:
    return isinstance(node.layer, L.Input | L.StandIn) and node.layer.title == "Input"


def _is_tensor(node: Node) -> bool:
    """Whether the file has only a tensor for this layer, and no operator."""
    is_boundary = node.layer.is_boundary or node.layer.title in ("Input", "Constant")
    return is_boundary and not any(node.sources())


def _as_called(site: Site, name: str, held: Subgraph) -> Network:
    """The subgraph with the types and sizes of what the layer gives it."""
    network, bound = held.network.clone(), site.subgraphs.get(name)
    for each in held.inputs if bound else ():
        given, own = bound.info(Handle(each)), network.info(Handle(each))
        if given.shape is not None and (given.shape != own.shape or not given.same_encoding(own)):
            layer = L.Input.of(given.with_shape(given.shape))
            network.update(replace(network[each], layer=layer))
    return network
