"""One network as one subgraph: untouched operators are copied, and the others written anew."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from armviz import layers as L
from armviz.core.execution.subgraph import Subgraph, subgraphs_of
from armviz.core.inference.operand import Fact
from armviz.core.inference.rule_cache import RuleCache
from armviz.core.inference.rules import infer
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of
from armviz.core.ir.network import Network
from armviz.core.layer.node import Handle, Node
from armviz.formats.exporter.nodes import tensor_role
from armviz.formats.exporter.refusals import Inexpressible, Refusals
from armviz.formats.tflite.export import LayerWriter
from armviz.formats.tflite.writer.copying import Copier, SubgraphCopier
from armviz.formats.tflite.writer.drafts import Draft, Value
from armviz.formats.tflite.writer.matching import Match, reading_of
from armviz.formats.tflite.writer.order import in_order
from armviz.formats.tflite.writer.source import Unit
from armviz.formats.tflite.writer.state import Variables
from armviz.formats.tflite.writer.tables import WHOLE_SCHEMA, options_table
from armviz.formats.tflite.writer.values import Tensors
from armviz.formats.tflite.writer.versions import version_for

_CALLS = ("IF", "WHILE")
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
    header: object
    force: bool
    untouched: dict[float, Draft] = field(default_factory=dict)
    """The unedited subgraphs that have been written, by their numbers in the source."""
    initializer: "SubgraphWriter | None" = None
    """The subgraph that gives the variables their first values."""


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
        self.old = SubgraphCopier(shared.copier, reading.index) if reading else None
        fields = self.old.table.stated() if self.old else {}
        self.draft = Draft("SubGraph", fields, reading.index if reading else math.inf)
        self.operators: list[Draft] = []
        self.inputs: dict[str, Draft] = {}
        self.outputs: dict[str, Draft] = {}
        self.tensors = Tensors(self.match, shared.copier, self.old)
        self.variables = Variables(self)
        self.unit: Unit | None = None
        """The operator that the layer which is being written came from."""
        self.has_changed = False
        self._rule_cache = RuleCache()

    def as_entry_point(self) -> Self:
        """Each output is a tensor of its own name."""
        self._write_layers([*self.network.outputs.values()])
        ports = self.network.signature.outputs if self.network.signature else ()
        for name, source in self.network.outputs.items():
            with self._refusals.at(source.layer):
                own = (port.tensor for port in ports if port.name == port.key == name)
                self.outputs[name] = self._output(source, next(own, name))
        inputs = [node.name for node in self.network if tensor_role(node) == "Input"]
        for name in () if self.shared.force else inputs:
            if isinstance(layer := self.network[name].layer, L.Input) and layer.shape is None:
                self._refusals.add(name, "TFLite takes an input of no known rank for a scalar")
            elif isinstance(layer, L.StandIn) and name not in self.match.old_names:
                self._refusals.add(name, "armviz does not know its data type")
        return self._finish(inputs, [*dict.fromkeys(self.outputs.values())])

    def as_callee(self, held: Subgraph) -> Self:
        self._write_layers(held.outputs)
        drafts = [
            value.draft for source in held.outputs if (value := self.tensors.values.get(source))
        ]
        match, old = self.match, self.match.old
        self.has_changed |= [*map(match.old_handle, held.outputs)] != [*old.outputs.values()]
        self.has_changed |= [*map(match.old_names.get, held.inputs)] != [*inputs_of(old)]
        return self._finish(held.inputs, drafts)

    @property
    def keeps_outputs(self) -> bool:
        outputs = {*map(self.match.old_handle, self.network.outputs.values())}
        return len(self.network.outputs) >= len(self.match.old.outputs) and not outputs.isdisjoint(
            self.match.old.outputs.values()
        )

    # For the export entries

    def infer(self, node: Node, given: Mapping[str, Fact]) -> Site:
        """For a helper. Deep models need the same ones again and again."""
        return infer(node, given, self.network.options, rule_cache=self._rule_cache)

    def emit(
        self,
        operator: str,
        inputs: Sequence[Value | None],
        outputs: Sequence[Value],
        options: Mapping[str, Any] = {},
    ) -> Draft:
        """Add an operator. It has the version of the one that it replaces, if that will do."""
        is_known = all(y.fact.typed or "type" in y.draft.fields for y in outputs)
        if not (is_known or self.shared.force):
            raise Inexpressible("its data type is not known")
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
        types = [x.draft.fields.get("type", "FLOAT32") if x else None for x in inputs]
        version = version_for(operator, types, chosen, earlier)
        fields["opcode_index"] = self.shared.copier.code(operator, version)
        self.operators.append(draft := Draft("Operator", fields))
        return draft

    def subgraph_options(self, site: Site) -> dict[str, Draft]:
        """Write the subgraphs that a layer holds."""
        old = self.old and self.unit and self.old.operators[self.unit.index].builtin_options
        options = {}
        for name, held in subgraphs_of(site.layer).items():
            option, inner = _SUBGRAPH_OPTIONS[name], Refusals(self._refusals.suffix)
            network = held.network if self.match.is_exact else _as_called(site, name, held)
            writer = SubgraphWriter(self.shared, network, inner, getattr(old, option, -1))
            options[option] = writer.as_callee(held).draft
            self.has_changed |= writer.has_changed
            inner.raise_within(name)
        return options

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
        slots = [x.slot for x in op.site.inputs]
        inputs: list[Draft | None] = []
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
        self.operators.append(draft)

    # The walk

    def _write_layers(self, results: Sequence[Handle]) -> None:
        self.tensors.results = set(results)
        order, is_cyclic = in_order(self.match)
        if is_cyclic and self.match.keeps_entangled and not self.match.is_exact:
            self.match.untangle()
            order, _ = in_order(self.match)
        for node in self.network:
            with self._refusals.at(node.name):
                self.tensors.add(node)
        for step in order:
            names = self.match.layers(step)
            self.unit = step if isinstance(step, Unit) else self.match.unit(step)
            with self._refusals.at(names[-1] if names else "VAR_HANDLE"):
                self._check_inner_variables()
                if isinstance(step, str):
                    self._write_layer(step)
                elif not self._copy(step):
                    for name in names:
                        self._write_layer(name)

    def _check_inner_variables(self) -> None:
        """No layer shows what a subgraph does with variables, so only the file's order is safe."""
        source, is_call = self.shared.copier.source, self.unit and self.unit.operator in _CALLS
        if source and is_call and source.has_inner_variables and not self.match.keeps_entangled:
            raise Inexpressible("its subgraphs use variables, so the state must not be edited")

    def _copy(self, unit: Unit) -> bool:
        """False for a DENSIFY whose constant is no longer sparse."""
        assert self.old is not None
        options = {}
        if unit.operator in _CALLS and unit.layers:
            options = self.subgraph_options(self.network.site(self.match.layers(unit)[-1]))
        draft = self.old.operator(unit.index, **options)
        for position, old in enumerate(unit.inputs):
            sources = self.match.sources(unit, old) if old else set()
            if old and not sources and not self.match.old[old.layer].data:
                sources = {self.match.new_handle(old)}
            if (source := next(iter(sources), None)) and source in self.tensors.values:
                draft.fields["inputs"][position] = self.tensors.values[source].draft
        for position, old in enumerate(unit.outputs):
            is_own = old is not None and old.layer in unit.layers
            if is_own and (result := self.match.new_handle(old)) and result in self.tensors.values:
                draft.fields["outputs"][position] = self.tensors.values[result].draft
        if unit.operator == "DENSIFY" and not draft.fields["inputs"][0].fields.get("sparsity"):
            return False
        self.operators.append(draft)
        return True

    def _write_layer(self, name: str) -> None:
        site = self.network.site(name)
        node, handles = site.node, [Handle(name, n) for n in range(len(site.facts))]
        if self.match.is_kept_variable(name) or tensor_role(node):
            return
        wired = node.wiring()
        if all(handle in self.tensors.values for handle in (*wired.values(), *handles)):
            self.has_changed = True
            inputs = {slot: self.tensors.values[source] for slot, source in wired.items()}
            LayerWriter(self, site, inputs, [self.tensors.values[h] for h in handles]).write()
        elif site.errors:
            raise Inexpressible(site.errors[0].text)

    def _output(self, source: Handle, name: str) -> Draft:
        """If the tensor is an input or another output already, a copy takes the name."""
        if (value := self.tensors.values.get(source)) is None:
            raise Inexpressible(f"it has no output {source.index}")
        draft, own_name = value.draft, value.draft.fields.get("name", "")
        is_as_read = self.match.old.outputs.get(name) == source == self.match.old_handle(source)
        if own_name == name or is_as_read:  # The reader names a tensor that has no name.
            return draft
        self.has_changed = True
        is_taken = self.network.outputs.get(own_name) == source or draft in self.outputs.values()
        is_input = tensor_role(self.network[source.layer]) == "Input"
        if is_taken or is_input or draft.fields.get("is_variable"):
            copy = self.tensors.new(f"{name}_copy", value.fact, value.open_fact)
            LayerWriter.copying(self, value, copy)
            draft = copy.draft
        self.tensors.rename(draft, name)
        return draft

    def _finish(self, inputs: Sequence[str], outputs: list[Draft]) -> Self:
        """An untouched subgraph is written once, however many operators or signatures call it."""
        values = ((name, self.tensors.values.get(Handle(name))) for name in inputs)
        self.inputs = {name: value.draft for name, value in values if value}
        self.has_changed |= self.tensors.have_changed or not self.match.is_exact
        self.draft.fields.update(
            inputs=[*self.inputs.values()],
            outputs=outputs,
            operators=self._used_operators(),
            tensors=self.tensors.all_of_source() if self.match.is_exact else [],
        )
        if self.old and not self.has_changed:
            for side in ("inputs", "outputs"):  # They may list a tensor twice.
                self.draft.fields[side] = self.old.listed(getattr(self.old.table, side))
            self.draft = self.shared.untouched.setdefault(self.draft.place, self.draft)
            twins = {draft.place: draft for draft in self.draft.fields["tensors"]}
            self.inputs = {name: twins[draft.place] for name, draft in self.inputs.items()}
            self.outputs = {name: twins[draft.place] for name, draft in self.outputs.items()}
        return self

    def _used_operators(self) -> list[Draft]:
        """Without the handles of variables that are now written afresh."""
        if self.match.keeps_entangled:
            return self.operators
        read = {tensor for op in self.operators for tensor in op.fields.get("inputs", ())}
        handles = {unit.index for unit in self.match.units if not unit.layers}
        return [
            op
            for op in self.operators
            if op.place not in handles or not read.isdisjoint(op.fields.get("outputs", ()))
        ]


def _as_called(site: Site, name: str, held: Subgraph) -> Network:
    """The subgraph with the types and sizes of what the layer gives it."""
    network, bound = held.network.clone(), site.subgraphs.get(name, held.network)
    for each in held.inputs:
        given, own = bound.info(Handle(each)), network.info(Handle(each))
        if given.shape is not None and (given.shape != own.shape or not given.same_encoding(own)):
            layer = L.Input.of(given.with_shape(given.shape))
            network.update(replace(network[each], layer=layer))
    return network
