"""One pass over a model, which gives each layer to the first rule that can express it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from armviz import layers as L
from armviz.core.collector import collector_paused
from armviz.core.errors import RunError, UsageError
from armviz.core.inference.site import Site
from armviz.core.inference.workload import encoding_written, run_workload
from armviz.core.ir.boundary import inputs_of, output_layers
from armviz.core.ir.network import Network
from armviz.core.ir.state import final_state
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import Array, DataType
from armviz.core.tensors.shapes import format_shape, is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import counted
from armviz.formats.armnn.lowering.builder import Builder, check_feeds
from armviz.formats.exporter.refusals import Inexpressible
from armviz.rewrites.port.admission import ADMISSION
from armviz.rewrites.port.obstacles import check_types, left_in_place
from armviz.rewrites.port.original import Original, Tensors, is_encoded
from armviz.rewrites.port.rules import RULES
from armviz.rewrites.port.types import inner_type, outer_type, retyped
from armviz.rewrites.port.values import FLOAT32, Value, stored_shape

_BOOLEAN = TensorInfo(None, DataType.Boolean)


class Ported(NamedTuple):
    network: Network
    rules: dict[str, str]
    """For each layer of the original that was computed, the rule that expressed it."""
    notes: list[str]
    """How the inputs and outputs differ from the original's."""


def ported(network: Network) -> Ported:
    _check_source(network)
    with collector_paused():
        return _Porting(network).result()


def _check_source(network: Network) -> None:
    for name in inputs_of(network):
        if not is_known((info := network.site(name).output).shape):
            raise UsageError(
                f"Arm NN needs every size, but the input {name} is {format_shape(info.sizes)}. "
                "Set its sizes first, with g.set_sizes, av.resize_inputs, --size or --input-shape."
            )
    if errors := [found for site in network.sites.values() for found in site.errors]:
        count = counted(len(errors), "error")
        raise UsageError(f"Repair the graph's {count} before porting it. {errors[0].message}")


class _Porting:
    def __init__(self, source: Network) -> None:
        self._source = source
        self._builder = Builder(source, ADMISSION)
        self._tensors = Tensors(self._builder)
        self._rules: dict[str, str] = {}
        self._notes: list[str] = []
        self._names: dict[str, str] = {}
        """For the new layer that gives a layer's result, the name of that layer."""
        self._inputs: list[str] = []

    def result(self) -> Ported:
        source, outputs = self._source, self._outputs()
        live = source.ancestors(*(end.layer for end in outputs.values()), *inputs_of(source))
        for name in source.in_order(live):
            self._builder.begin(source[name], range(source[name].layer.output_count()))
            self._port(source.site(name))
        ends = {name: self._output(name, end) for name, end in outputs.items()}
        return Ported(self._needed(ends), self._rules, self._notes)

    def _outputs(self) -> dict[str, Handle]:
        """The graph's, or else its ends, and the state that a call leaves."""
        source = self._source
        ends = (n for n in source if any(n.sources()) and not source.consumers(n.name))
        results = (
            Handle(node.name, index)
            for node in ends
            for index in range(node.layer.output_count())
            if not node.layer.is_state
        )
        outputs = dict(source.outputs) or {str(end): end for end in results}
        for variable, end in final_state(source).items():
            name = f"{variable}_next"
            while name in outputs:
                name += "_"
            outputs[name] = end
            self._notes.append(f"The output {name} gives {variable}'s value for the next call.")
        return outputs

    def _port(self, site: Site) -> None:
        name = site.node.name
        if isinstance(site.layer, L.Input | L.State):
            self._input(site)
        elif (arrays := self._known_results(site)) is not None:
            self._tensors.constants.update({Handle(name, n): x for n, x in enumerate(arrays)})
        else:
            is_output_only = name in output_layers(self._source) and not self._source.consumers(
                name
            )
            at = Original(site, self._tensors, is_output_only)
            try:
                results = self._expressed(at)
            except Inexpressible as obstacle:
                results = left_in_place(at, str(obstacle))
            self._tensors.computed.update({Handle(name, n): x for n, x in enumerate(results)})
            if self._builder.owners[last := results[0].source.layer] == name:
                self._names.setdefault(last, name)

    def _known_results(self, site: Site) -> Sequence[Array] | None:
        """The stored values, where constants and sizes decide them."""
        values = [fact.value for fact in site.facts if fact.value is not None]
        if len(values) == len(site.facts) and all(x.dtype != object for x in values):
            return values
        held = self._tensors.constants
        is_settled = all(is_known(info.shape) for info in site.outputs) and all(
            feed.value is not None for feed in site.feeds.values()
        )
        if is_settled and not isinstance(site.layer, L.RandomNormal):
            with suppress(KeyError, RunError):
                return run_workload(site, {x.slot: held[x.source] for x in site.inputs if x.source})
        return None

    def _input(self, site: Site) -> None:
        """Arm NN keeps no state, so that is an input too. Its sample is its first value."""
        name, info, data = site.node.name, site.output, site.node.data
        try:
            outer, inner = outer_type(info), inner_type(info)
        except Inexpressible:
            outer = inner = info.with_shape(None)  # The check names this type.
        if isinstance(site.layer, L.State):
            first = self._tensors.constants.get(site.node.inputs.get("initial") or Handle(name))
            data = data if first is None else Tensor(info, first)
            self._notes.append(f"The input {name} takes {site.layer.variable}'s value.")
        shape = stored_shape(site.known_output_shape())
        layer = L.Input.of(outer.with_shape(shape), **_sample_settings(site))
        try:
            data = data and retyped(data._replace(array=data.array.reshape(shape)), outer)
        except (Inexpressible, ValueError):
            data = None  # A sample that does not fit is not the model's.
        (handle,) = self._builder.append(Node(name, layer, data=data))
        self._inputs.append(name)
        self._note_change("input", name, info, handle)
        value = Value(self._builder, handle, site.known_output_shape())
        self._tensors.computed[Handle(name)] = value.cast(inner)

    def _expressed(self, at: Original) -> list[Value]:
        site, reasons = at.site, []
        check_feeds(site)
        check_types(site)
        for rule in RULES:
            for attempt in _attempts(at) if isinstance(site.layer, rule.layers) else ():
                try:
                    if (result := rule.apply(attempt, site.layer)) is None:
                        break
                    outputs = _as_outputs(site, [result] if isinstance(result, Value) else result)
                except Inexpressible as why:
                    reasons.append((rule, why))
                else:
                    self._rules[site.node.name] = rule.name
                    return outputs
        raise [why for rule, why in reasons if rule is reasons[0][0]][-1]

    def _output(self, name: str, end: Handle) -> Handle:
        info = self._source.info(end)
        self._builder.begin(self._source[end.layer], ())
        value = self._tensors.computed.get(end)
        try:
            if value is None or not value.type.same_encoding(_BOOLEAN):
                value = _as_given(self._tensors.read(end, info), info)
            handle = value.placed()
        except Inexpressible:  # The check names what stands in the way.
            handle = value.source if value else self._unported_constant(end, info)
        self._note_change("output", name, info, handle)
        return handle

    def _unported_constant(self, end: Handle, info: TensorInfo) -> Handle:
        data = Tensor(info, self._tensors.constants[end])
        return self._builder.append(Node(end.layer, L.Constant(), data=data))[0]

    def _note_change(self, role: str, name: str, was: TensorInfo, handle: Handle) -> None:
        now = self._builder.network.info(handle)
        if was.shape != now.shape or not was.same_encoding(now):
            self._notes.append(f"The {role} {name} was {was}, and is now {now}.")

    def _needed(self, ends: dict[str, Handle]) -> Network:
        """Without what rules tried in vain, and with the original's names on its results."""
        built, network = self._builder.network, Network()
        needed = built.ancestors(*(end.layer for end in ends.values()), *self._inputs)
        names = {new: old for new, old in self._names.items() if old not in needed}

        def renamed(source: Handle) -> Handle:
            return Handle(names.get(source.layer, source.layer), source.index)

        def copy(node: Node) -> Node:
            inputs = {slot: source and renamed(source) for slot, source in node.inputs.items()}
            return replace(node, name=names.get(node.name, node.name), inputs=inputs)

        network.add(*(copy(node) for node in built if node.name in needed))
        network.outputs = {name: renamed(end) for name, end in ends.items()}
        return network


def _sample_settings(site: Site) -> dict[str, object]:
    settings = site.layer.settings()
    return {
        k: settings[k] for k in ("sample", "seed", "pixel_range", "mean", "std") if k in settings
    }


def _attempts(at: Original) -> Iterator[Original]:
    """In the layer's own types, and then in Float32, which is what CpuRef computes them in."""
    yield at
    if any(map(is_encoded, (*(x.info for x in at.site.inputs), *at.site.outputs))):
        yield replace(at, in_float32=True)


def _as_outputs(site: Site, results: Sequence[Value]) -> list[Value]:
    outputs = []
    for index, value in enumerate(results[: len(site.facts)]):
        if not (value.type.is_quantized or value.type.same_encoding(_BOOLEAN)):
            value = value.converted(inner_type(encoding_written(site, index)))
        if not value.type.same_encoding(_BOOLEAN):
            value = value.cast(inner_type(site.outputs[index]))
        value = value.reshape(site.known_output_shape(index))
        outputs.append(replace(value, source=value.placed()))
    return outputs


def _as_given(value: Value, info: TensorInfo) -> Value:
    if info.dtype is DataType.Boolean:
        zero = value.like(np.zeros([1] * len(stored_shape(value.shape))))
        return value.cast(FLOAT32).through(L.Comparison(operation="NotEqual"), zero, to=_BOOLEAN)
    return value.cast(outer_type(info))
