"""One pass over a model, which gives each layer to the first rule that can express it."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from armviz import layers as L
from armviz.core.collector import collector_paused
from armviz.core.errors import TooLargeError, UsageError
from armviz.core.inference.site import Site
from armviz.core.ir.boundary import inputs_of, output_layers
from armviz.core.ir.network import Network, reachable
from armviz.core.ir.state import final_state
from armviz.core.layer.node import Handle, Node
from armviz.core.tensors.dtypes import DataType
from armviz.core.tensors.shapes import format_shape, is_known
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import counted
from armviz.formats.armnn.lowering.builder import Builder
from armviz.formats.exporter.refusals import Inexpressible
from armviz.rewrites.port.admission import ADMISSION
from armviz.rewrites.port.expressing import exact_sums, expressed, known_results
from armviz.rewrites.port.obstacles import left_in_place
from armviz.rewrites.port.original import Original, Tensors
from armviz.rewrites.port.types import inner_type, outer_type, retyped
from armviz.rewrites.port.values import BOOLEAN, FLOAT32, Value, stored_shape
from armviz.rewrites.rules import Exactness, Rewrite

BOUNDARY = "boundary"
"""The rule of the rewrites that tell how an input or output differs from the original's."""
EXACT_SUMS = "exact-sums"


def notes(rewrites: Iterable[Rewrite]) -> list[str]:
    """What the user of a ported model must know."""
    return [each.text for each in rewrites if each.rule in (BOUNDARY, EXACT_SUMS)]


def ported(network: Network, bit_exact: bool = True) -> tuple[Network, list[Rewrite]]:
    _check_source(network)
    with collector_paused():
        return _Porting(network, bit_exact).result()


def _check_source(network: Network) -> None:
    for name, layer in inputs_of(network).items():
        if not is_known(layer.shape):
            raise UsageError(
                f"Arm NN needs every size, but the input {name} is {format_shape(layer.sizes)}. "
                "Set its sizes first, with g.set_sizes, av.resize_inputs, --size or --input-shape."
            )
    if errors := [*network.errors()]:
        count = counted(len(errors), "error")
        raise UsageError(f"Repair the graph's {count} before porting it. {errors[0].message}")


class _Porting:
    def __init__(self, source: Network, bit_exact: bool) -> None:
        self._source, self._bit_exact = source, bit_exact
        self._builder = Builder(source, ADMISSION)
        self._tensors = Tensors(self._builder)
        self._done: list[Rewrite] = []
        self._names: dict[str, str] = {}
        """For the new layer that gives a layer's result, the name of that layer."""
        self._inputs: list[str] = []
        self._exact_sums: list[str] = []

    def result(self) -> tuple[Network, list[Rewrite]]:
        source, outputs = self._source, self._outputs()
        self._fold_constants(source.ancestors(*(end.layer for end in outputs.values())))
        starts = [*(end.layer for end in outputs.values()), *inputs_of(source)]
        live = source.in_order(reachable(starts, self._computed_producers))
        read = {*outputs.values(), *(x for name in live for x in self._sources(name))}
        for name in live:
            count = source[name].layer.output_count()
            self._builder.begin(source[name], (n for n in range(count) if Handle(name, n) in read))
            self._port(source.site(name))
        ends = {name: self._output(name, end) for name, end in outputs.items()}
        self._note_sums()
        return self._needed(ends), self._done

    def _note_sums(self) -> None:
        if self._exact_sums:
            text = (
                f"To keep every bit, the sums of {counted(len(self._exact_sums), 'layer')} are "
                "taken over whole numbers: between Casts, or in Float32 where each channel has "
                "its own scale. bit_exact=False or --no-bit-exact keeps such layers as they are"
            )
            self._done.append(Rewrite(EXACT_SUMS, Exactness.Exact, (self._exact_sums[0],), text))

    def _fold_constants(self, names: set[str]) -> None:
        held = self._tensors.constants
        for name in self._source.in_order(names):
            arrays = known_results(self._source.site(name), held)
            held.update({Handle(name, index): x for index, x in enumerate(arrays)})

    def _sources(self, name: str) -> list[Handle]:
        is_folded = Handle(name) in self._tensors.constants
        return [] if is_folded else [*self._source[name].sources()]

    def _computed_producers(self, name: str) -> list[str]:
        return [source.layer for source in self._sources(name)]

    def _note(self, name: str, text: str) -> None:
        self._done.append(Rewrite(BOUNDARY, Exactness.Exact, (name,), text))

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
            self._note(end.layer, f"The new output {name} gives {variable} for the next call")
        return outputs

    def _port(self, site: Site) -> None:
        name, source = site.node.name, self._source
        if isinstance(site.layer, L.Input | L.State):
            self._input(site)
        elif Handle(name) not in self._tensors.constants:
            is_last = name in output_layers(source) and not source.consumers(name)
            results = self._results(Original(site, self._tensors, is_last, self._bit_exact))
            self._tensors.computed.update({Handle(name, n): x for n, x in enumerate(results)})
            if self._builder.owners[last := results[0].source.layer] == name:
                self._names.setdefault(last, name)

    def _results(self, at: Original) -> list[Value]:
        try:
            rule, results = expressed(at)
        except (Inexpressible, TooLargeError) as obstacle:
            return left_in_place(at, str(obstacle).rstrip("."))
        layer, last = at.site.layer, self._builder.network[results[0].source.layer].layer
        if exact_sums(at):
            self._exact_sums.append(at.site.node.name)
        elif last.title != layer.title:
            text = f"Express this {layer.title} in layers that Arm NN runs"
            self._done.append(Rewrite(rule.name, Exactness.Rounding, (at.site.node.name,), text))
        return results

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
            self._note(name, f"The new input {name} takes {site.layer.variable}")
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
        self._tensors.computed[Handle(name)] = value.cast(inner) if value.size else value

    def _output(self, name: str, end: Handle) -> Handle:
        info = self._source.info(end)
        self._builder.begin(self._source[end.layer], ())
        value = self._tensors.computed.get(end)
        try:
            if value is None or not value.type.same_encoding(BOOLEAN):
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
            self._note(name, f"The {role} {name} was {was}, and is now {now}")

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


def _as_given(value: Value, info: TensorInfo) -> Value:
    if info.dtype is DataType.Boolean:
        zero = value.like(np.zeros([1] * len(stored_shape(value.shape))))
        return value.cast(FLOAT32).through(L.Comparison(operation="NotEqual"), zero, to=BOOLEAN)
    return value.cast(outer_type(info))
