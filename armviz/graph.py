"""`av.Graph`: the public face over the engine, the formats and the analyses."""

import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial, wraps
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeAlias, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from armviz.core.errors import DataError, NotFoundError, UsageError
from armviz.core.execution.feeding import batched
from armviz.core.execution.paths import LayerPath, edit_in, network_at, network_in, networks_in
from armviz.core.execution.run import Progress, Run
from armviz.core.inference.diagnostics import Diagnostic, Report
from armviz.core.ir.boundary import Constant, Input, inputs_of
from armviz.core.ir.edits import Connect, Declare, Fix, SetFields
from armviz.core.ir.names import with_short_names
from armviz.core.ir.network import Network
from armviz.core.ir.signatures import (
    input_named,
    open_signature,
    signature_networks,
)
from armviz.core.ir.sizing import outputs_of, set_sizes, sizes_of
from armviz.core.ir.state import State, final_state
from armviz.core.layer.base import Layer
from armviz.core.layer.dialect import Dialect, Options, ShapeInferenceMethod
from armviz.core.layer.node import FileClaim, Handle, Node, Origin, by_slot, slot_name
from armviz.core.registry import register
from armviz.core.tensors.dtypes import Array
from armviz.core.tensors.shapes import ShapeLike, compatible, format_shape
from armviz.core.tensors.tensor import Tensor, TensorInfo
from armviz.core.text import counted, shorten
from armviz.formats.dialects import dialect_named
from armviz.view.graph_layer import GraphLayer

if TYPE_CHECKING:
    import networkx as nx

    from armviz.analysis.causes.cause import Cause
    from armviz.analysis.conditions.merging import Condition
    from armviz.analysis.explain.size_formulas import Explanation
    from armviz.rewrites.rules import Rewrite
    from armviz.view.graph.groups.group import Group
    from armviz.view.provenance import Provenance

Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")
Ref: TypeAlias = str | Handle
"""A layer's name, which stands for its first output, or the handle of an output."""
Place: TypeAlias = Ref | tuple[Ref, ...]
"""Also the path to either in a subgraph or a signature."""
Source: TypeAlias = Place | Array | Tensor | None
"""What may feed a slot. An array becomes a constant."""


def _edits(
    method: Callable[Concatenate["Graph", Arguments], Value],
) -> Callable[Concatenate["Graph", Arguments], Value]:
    """Marks a method that changes the network, in one call of it, so that it is all or nothing."""

    @wraps(method)
    def edit(graph: "Graph", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Value:
        with graph._lock:
            result = method(graph, *args, **kwargs)
        graph._tell_watchers()
        return result

    return edit


class Graph:
    """Named layers and their connections. It may be invalid: `validate` says how."""

    def __init__(
        self,
        shape_inference_method: ShapeInferenceMethod | str = "InferAndValidate",
        allow_expanded_dims: bool = False,
        dialect: Dialect | str = "ArmNN",
    ) -> None:
        method = ShapeInferenceMethod(shape_inference_method)
        self._network = Network(Options(method, bool(allow_expanded_dims), dialect_named(dialect)))
        self._lock = threading.RLock()  # For the user's threads. armviz's own read snapshots.
        self._watchers: list[weakref.WeakMethod[Callable[[], None]]] = []
        self._in_step = False
        self.source: object = None
        """The path, bytes or model that it was loaded from, for comparing with its runtime."""
        self.rewrites: Sequence[Rewrite] = ()
        """If `av.simplify` made it, what was changed and by which rule."""

    @classmethod
    def of(cls, network: Network, source: object = None) -> Self:
        graph = cls()
        graph._network, graph.source = network, source
        return graph

    # Building

    def input(
        self, name: str, data: ArrayLike | TensorInfo, info: TensorInfo | None = None
    ) -> Handle:
        """Add an input from its info, or from an array that is also its sample data."""
        if isinstance(data, TensorInfo):
            if info is not None:
                raise UsageError(f"{name}: An input takes one info, but is given two.")
            return self._add(Node(name, Input.of(data)))
        if isinstance(data, tuple) and all(isinstance(size, int | None) for size in data):
            raise UsageError(f"For a shape, pass av.TensorInfo({data}); for data, a list or array.")
        tensor = Tensor.of(data, expect(info, TensorInfo | None, "info"))
        if info is not None and not compatible(info.shape, tensor.array.shape):
            given, wanted = format_shape(tensor.array.shape), format_shape(info.shape)
            raise DataError(f"{name}: The data is {given}, but its info says {wanted}.")
        return self._add(Node(name, Input.of(info or tensor.info), data=tensor))

    def constant(self, name: str, array: ArrayLike, info: TensorInfo | None = None) -> Handle:
        """Add a constant. `array` holds stored values, and `info` says what they mean."""
        tensor = Tensor.of(array, expect(info, TensorInfo | None, "info"))
        declared = () if info is None or compatible(info.shape, tensor.array.shape) else (info,)
        return self._add(Node(name, Constant(), declared=declared, data=tensor))

    @_edits
    def add(
        self,
        layer: Layer,
        /,
        *inputs: Source,
        name: str | LayerPath | None = None,
        outputs: Sequence[TensorInfo | None] | TensorInfo | None = None,
        **inputs_by_slot_name: Source,
    ) -> Any:
        """Add a layer. Returns its handle, or a tuple of handles if it has several outputs.

        If its inputs or its name are paths, it goes in their subgraph, and paths are returned.
        """
        if not isinstance(layer, Layer):
            raise UsageError(f"add takes a layer, such as L.Pad(pad_list=...), not {layer!r}.")
        declared, count = _declarations(layer, outputs), layer.output_count()
        given = by_slot(layer, inputs, inputs_by_slot_name)
        prefix = _shared_prefix([name, *given.values()])
        network = network_in(self._network, prefix)
        own = network.fresh_name(layer.title.lower()) if name is None else _last(name)
        network.check_free(own)
        sources, constants = _sources(network, own, given)
        node = Node(own, layer, sources, declared)
        edit_in(self._network, prefix, lambda at: at.add(*constants, node))
        handles = [Handle(own, n) for n in range(count)]
        places = [(*prefix, x if count > 1 else own) for x in handles] if prefix else handles
        return places[0] if count == 1 else tuple(places)

    @_edits
    def output(self, handle: Place, name: str | None = None) -> None:
        """Mark a tensor as an output of the graph, by default under its producer's name.

        In a subgraph, the tensor becomes the result that has this name.
        """
        network = network_in(self._network, prefix := path_of(handle)[:-1])
        source = _handle(network, handle)
        name = str(source) if name is None else name
        is_taken = len(prefix) < 2 and network.outputs.get(str(name), source) != source
        if not isinstance(name, str) or is_taken:
            raise UsageError(f"An output needs a name that no other has, not {name!r}.")
        edit_in(self._network, prefix, lambda at: at.set_output(name, source))

    # Editing

    @_edits
    def edit(self, layer: Place, /, **fields: Any) -> None:
        """Change fields of a layer's descriptor. The result need not be valid."""
        path = path_of(layer)
        edit_in(self._network, path[:-1], SetFields(path[-1], fields).apply)

    @_edits
    def declare(self, output: Place, info: TensorInfo | None) -> None:
        """Pin an output's info (`shape=None` pins only its type), or release it with None."""
        expect(info, TensorInfo | None, "info")
        path, index = path_of(output), _output_index(output)
        edit_in(self._network, path[:-1], Declare(path[-1], info, index).apply)

    @_edits
    def set_origins(self, origins: Mapping[str, Origin]) -> None:
        """Mark layers as read from a model file. Their declared shapes then follow edits."""

        def mark(draft: Network) -> None:
            for name, origin in origins.items():
                expect(origin, Origin, "An origin")
                draft.update(replace(draft[name], origin=origin, claim=FileClaim()))

        self._network.change(mark)

    @_edits
    def set_data(self, layer: Place, array: ArrayLike, info: TensorInfo | None = None) -> None:
        """Replace a constant's values, an input's sample data or a state's first value.

        `info` changes its type too.
        """
        expect(info, TensorInfo | None, "info")
        path = path_of(layer)
        edit_in(self._network, path[:-1], partial(_set_data, array, info, name=path[-1]))

    @_edits
    def set_sizes(
        self, sizes: Mapping[str, int | None] | None = None, /, **named: int | None
    ) -> None:
        """Set named sizes in all the inputs that have them, or release them with None."""
        set_sizes(self._network, {**_by_name(sizes or {}), **named})

    @_edits
    def connect(self, source: Source, layer: Place, slot: str | int = 0) -> None:
        """Feed a layer's slot, given by name or position, from `source` in the same subgraph."""
        network = network_in(self._network, prefix := _shared_prefix([layer, source]))
        name = path_of(layer)[-1]
        slot = slot_name(network[name].layer, slot)
        sources, constants = _sources(network, name, {slot: source})
        connect = Connect(name, slot, sources[slot]).apply
        if constants:
            connect = partial(_add_then, constants, connect)
        edit_in(self._network, prefix, connect)

    def disconnect(self, layer: Place, slot: str | int = 0) -> None:
        self.connect(None, layer, slot)

    @_edits
    def remove(self, layer: Place) -> None:
        """Remove a layer and the outputs that it gives. Its consumers are left unconnected."""
        path = path_of(layer)
        edit_in(self._network, path[:-1], lambda at: at.remove(path[-1]))

    @_edits
    def remove_output(self, name: str) -> None:
        self._network.set_output(name, None)

    @_edits
    def rename(self, layer: Place, new_name: str) -> None:
        if new_name != (path := path_of(layer))[-1]:
            edit_in(self._network, path[:-1], lambda at: at.rename(path[-1], new_name))

    @_edits
    def configure(
        self,
        *,
        shape_inference_method: ShapeInferenceMethod | str | None = None,
        allow_expanded_dims: bool | None = None,
    ) -> None:
        """Change the options that the graph was made with."""
        old = self.options
        method = ShapeInferenceMethod(shape_inference_method or old.shape_inference_method)
        expanded = old.allow_expanded_dims if allow_expanded_dims is None else allow_expanded_dims
        self._network.set_options(
            replace(old, shape_inference_method=method, allow_expanded_dims=bool(expanded))
        )

    @_edits
    def open_signature(self, name: str) -> None:
        """Become the graph of another of the model's signatures. Each keeps its edits."""
        open_signature(self._network, name)

    @_edits
    def apply(self, fix: Fix) -> None:
        """Make the edits of a fix: all of them or, if one no longer applies, none."""
        self._network.change(expect(fix, Fix, "fix").apply)

    def clone(self) -> "Graph":
        """An independent copy. It shares weights and computed values, so it is cheap."""
        return Graph.of(self.snapshot(), self.source)

    __copy__ = clone

    def __deepcopy__(self, memo: object) -> "Graph":
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as its .armviz file, and the classes of any layers of the user's own."""
        from armviz.formats.native.archive import to_bytes

        network = self.snapshot()
        layers = (node.layer for _, held in networks_in(network) for node in held)
        classes = {type(layer) for layer in layers if not layer.is_built_in()}
        return _unpickle, (to_bytes(network), classes, self.source)

    # Asking

    def validate(self, target: str | None = None) -> Report:
        """Every independent fault of every signature, in one pass.

        `target="armnn"` adds what Arm NN 23.08 would refuse or silently get wrong, and
        `target="onnxruntime"` what the installed ONNX Runtime has no CPU kernel for.
        """
        return validate(self.snapshot(), target)

    def conditions(self) -> "list[Condition]":
        """What the named sizes must satisfy, whether they are set or not."""
        from armviz.analysis.conditions.merging import conditions_of

        return conditions_of(self.snapshot())

    def cause(self, diagnostic: Diagnostic) -> "Cause":
        """The shapes that clash in a fault, and the layers and fields that made them so."""
        from armviz.analysis.causes.cause import cause_of

        return cause_of(self.snapshot(), expect(diagnostic, Diagnostic, "diagnostic"))

    def run(
        self,
        inputs: Mapping[str, ArrayLike] | None = None,
        *,
        state: Mapping[str, ArrayLike] | None = None,
        progress: Progress | None = None,
    ) -> Run:
        """The graph's values for these inputs; others use their sample data. Computed when read.

        A model with state starts afresh, unless `state` is that of an earlier run.
        """
        if not isinstance(inputs, Mapping | None):
            names = ", ".join(f"{name!r}: data" for name in self.inputs)
            raise UsageError(f"run takes data by input name, as in run({{{names}}}).")
        if not isinstance(state, Mapping | None):
            raise UsageError("state takes data by variable name, as in state=earlier_run.state.")
        with self._lock:
            return Run(self._network, inputs, state=state, progress=progress)

    @property
    def options(self) -> Options:
        return self._network.options

    @property
    def dialect(self) -> str:
        return self.options.dialect.name

    @property
    def sizes(self) -> dict[str, int | None]:
        """The names of the inputs' free sizes, each with its value if it is set."""
        return sizes_of(self.snapshot())

    @property
    def inputs(self) -> dict[str, TensorInfo]:
        network = self.snapshot()
        return {name: outputs_of(network, name)[0] for name in inputs_of(network)}

    @property
    def outputs(self) -> dict[str, Handle]:
        return dict(self._network.outputs)

    @property
    def state(self) -> dict[str, TensorInfo]:
        """The variables that last from one call to the next. Most models have none."""
        network = self.snapshot()
        return {name: network.info(handle) for name, handle in final_state(network).items()}

    @property
    def signatures(self) -> list[str]:
        """The names of the model's ways in. Only a TFLite model has any."""
        return list(signature_networks(self._network))

    @property
    def signature(self) -> str | None:
        """The one that is open."""
        signature = self._network.signature
        return signature.name if signature else None

    def __getitem__(self, layer: Place) -> GraphLayer:
        with self._lock:
            path = path_of(layer)
            return GraphLayer(network_at(self._network, path), path[-1])

    def __iter__(self) -> Iterator[GraphLayer]:
        """The layers, producers before consumers."""
        network = self.snapshot()
        return (GraphLayer(network, node.name) for node in network)

    def __contains__(self, layer: object) -> bool:
        with self._lock, suppress(NotFoundError, UsageError):
            path = path_of(layer)
            return path[-1] in network_at(self._network, path)
        return False

    def __len__(self) -> int:
        return len(self._network)

    def explain(self, layer: Place) -> "Explanation":
        """Each of a layer's output sizes as its formula, with the current numbers."""
        from armviz.analysis.explain.size_formulas import explain

        path = path_of(layer)
        return explain(network_at(self.snapshot(), path), path[-1])

    def provenance(self, layer: Place) -> "Provenance | None":
        """A layer's operator and tensors in its file, with its module and source line if kept."""
        from armviz.view.provenance import ModelFile

        network, path = self.snapshot(), path_of(layer)
        return ModelFile(network.options).provenance(network_at(network, path), path[-1])

    @property
    def metadata(self) -> dict[str, Any]:
        """What the model's file says of itself, such as its producer, licence and labels."""
        from armviz.view.provenance import ModelFile

        return ModelFile(self.options).metadata

    def path_to(self, layer: Place) -> LayerPath:
        """A layer's path as diagnostics give it, which does not start with the open signature."""
        *prefix, _ = path_of(layer)
        name, is_open = self[layer].name, len(prefix) % 2 and prefix[0] == self.signature
        return *prefix[is_open:], name

    def groups(self) -> "Group":
        """The tree of groups that the explorer shows. Each has a `name`, `layers` and `groups`."""
        from armviz.view.graph.groups.outline import Outline

        return Outline(self.snapshot()).root

    def to_networkx(self) -> "nx.MultiDiGraph[str]":
        from armviz.view.graph.networks import to_networkx

        return to_networkx(self.snapshot())

    def save(self, path: str | PathLike[str], *, force: bool = False) -> None:
        """Write a .tflite, .onnx or .armnn model, by the path's suffix, or else an .armviz file.

        An .armviz file holds any graph. The others refuse one with errors, unless `force` is set.
        An .html file is a page to share, which shows the graph and holds no weights.
        """
        from armviz.formats.files import suffix_of
        from armviz.formats.saving import save_network

        if suffix_of(path) == ".html":
            save_page(self, path)
        else:
            save_network(self.snapshot(), path, validate, force)

    def to_code(self) -> str:
        """Python that builds this graph again."""
        from armviz.formats.codegen.script import to_code

        return to_code(self.snapshot())

    def __repr__(self) -> str:
        from armviz.view.table import as_text

        return as_text(self.snapshot())

    def _repr_html_(self) -> str:
        from armviz.view.table import as_html

        return as_html(self.snapshot())

    # For the explorer and the analyses

    def snapshot(self) -> Network:
        """The engine's data as it stands now. Later edits do not reach it."""
        with self._lock:
            return self._network.clone()

    @_edits
    def restore(self, snapshot: Network) -> None:
        self._network.restore(snapshot)

    def watch(self, method: Callable[[], None]) -> None:
        """Call a bound method after each edit, for as long as its object lives."""
        self._watchers = [*(ref for ref in self._watchers if ref()), weakref.WeakMethod(method)]

    @contextmanager
    def editing(self) -> Iterator[Network]:
        """Make the edits inside one step, which an explorer paints once and undoes as one.

        If the block raises or is interrupted, the graph is as it was before.
        """
        with self._lock:
            before, was_in_step = self._network.clone(), self._in_step
            try:
                self._in_step = True
                yield self._network
            except (Exception, KeyboardInterrupt):
                self._network.restore(before)
                raise
            finally:
                self._in_step = was_in_step
        if not self._network.is_clone_of(before):
            self._tell_watchers()

    def _tell_watchers(self) -> None:
        if self._watchers and not self._in_step:
            with ExitStack() as calls:  # Each is told, though the one before it is interrupted.
                for method in filter(None, [ref() for ref in reversed(self._watchers)]):
                    calls.callback(method)

    @_edits
    def _add(self, node: Node) -> Handle:
        self._network.add(node)
        return Handle(node.name)


def load(
    source: object,
    input_shapes: Mapping[str, ShapeLike] | None = None,
    *,
    sizes: Mapping[str, int | None] | None = None,
    signature: str | None = None,
) -> Graph:
    """Open a .tflite, .onnx, .armnn or .armviz model from its path or bytes.

    It also takes an ONNX ModelProto, and the ONNXProgram that `torch.onnx.export` returns.
    `input_shapes` sets the sizes of inputs by name; every other shape follows.
    `sizes` sets named sizes, as `set_sizes` does.
    `signature` opens that one of a TFLite model, with its own names for the inputs and outputs.
    """
    from armviz.formats.loading import check_agreement, load_network
    from armviz.formats.sources import as_source

    model = as_source(source)
    network = load_network(model, input_shapes, signature)
    if sizes is not None:
        check_agreement(network, input_shapes or {}, _by_name(sizes))
        set_sizes(network, sizes)
    return Graph.of(network, model.absolute() if isinstance(model, Path) else model)


def save_page(graph: Graph, path: str | PathLike[str], depth: int = 1) -> None:
    """The page opens with so many levels of groups shown."""
    from armviz.formats.files import replacing
    from armviz.view.page.document import page_of

    network = graph.snapshot()
    with replacing(path) as file:
        file.write(page_of(network, validate(network, None), graph.source, depth))


def _by_name(sizes: object) -> Mapping[str, int | None]:
    if not isinstance(sizes, Mapping):
        raise UsageError(f"Sizes go by name, as in {{'seq': 7}}, not {shorten(repr(sizes), 80)}.")
    return sizes


def _shared_prefix(places: Sequence[object]) -> LayerPath:
    """The subgraph that these layers are in. Arrays fit in any."""
    given = [x for x in places if isinstance(x, Ref | tuple) and not isinstance(x, Tensor)]
    first, *others = [path_of(each) for each in given] or [("",)]
    for other in others:
        if other[:-1] != first[:-1]:
            raise UsageError(f"{first!r} and {other!r} must be in one subgraph, but are not.")
    return first[:-1]


def _sources(
    network: Network, consumer: str, given: Mapping[str, Source]
) -> tuple[dict[str, Handle | None], list[Node]]:
    """A handle for each source, and the constants to add for those that are arrays."""
    sources: dict[str, Handle | None] = {}
    constants = []
    for slot, source in given.items():
        if isinstance(source, Tensor | np.ndarray | np.generic):
            info, array = source if isinstance(source, Tensor) else (None, source)
            data = Tensor.of(array, info)
            constants.append(Node(network.fresh_name(f"{consumer}_{slot}"), Constant(), data=data))
            sources[slot] = Handle(constants[-1].name)
        else:
            sources[slot] = None if source is None else _handle(network, source)
    return sources, constants


def _handle(network: Network, place: Place) -> Handle:
    return network[path_of(place)[-1]].output(_output_index(place))


def _output_index(place: Place) -> int:
    return last.index if isinstance(last := _last(place), Handle) else 0


def _add_then(nodes: list[Node], edit: Callable[[Network], None], network: Network) -> None:
    network.change(lambda draft: draft.add(*nodes), edit)


def _set_data(array: ArrayLike, info: TensorInfo | None, network: Network, name: str) -> None:
    node = network[name if name in network else input_named(network, name)]
    if not isinstance(node.layer, Input | Constant | State):
        raise UsageError(f"{node.name} is a {node.layer.kind}, so it holds no data.")
    tensor = Tensor.of(array, info or network.info(Handle(node.name)))
    if isinstance(node.layer, Input):
        typed = node.layer if info is None else node.layer.with_type(info)
        tensor = batched(tensor, typed)
        node = replace(node, layer=typed.fed_with(tensor.array.shape))
    network.update(replace(node.holding(tensor), made_up=False))


def _unpickle(data: bytes, classes: set[type[Layer]], source: object) -> Graph:
    for layer_class in classes:
        register(layer_class)
    return Graph.of(load(data).snapshot(), source)


def expect(value: Value, kind: Any, name: str) -> Value:
    """The value of an argument, if it is of this type or union of types."""
    if not isinstance(value, kind):
        wanted = next(iter(get_args(kind)), kind).__name__
        raise UsageError(f"{name} must be an av.{wanted}, not {shorten(repr(value), 80)}.")
    return value


def validate(network: Network, target: str | None) -> Report:
    from armviz.analysis.coverage import faults_of, report_on

    finder = partial(_find_fixes, network)
    found = [*faults_of(network), *_for_target(network, target)]
    return report_on(network, (replace(each, find_fixes=finder) for each in found))


def _for_target(network: Network, target: str | None) -> list[Diagnostic]:
    if target is None:
        return []
    match str(target).replace(" ", "").lower():
        case "armnn":
            from armviz.analysis.armnn import armnn_diagnostics as diagnose
        case "onnxruntime":
            from armviz.formats.onnx.checks.runtime import runtime_diagnostics as diagnose
        case _:
            raise UsageError(f'The targets are "armnn" and "onnxruntime", not {target!r}.')
    return [with_short_names(network, found) for found in diagnose(network)]


def path_of(place: Any) -> LayerPath:
    is_path = isinstance(place, tuple) and place and all(isinstance(x, str) for x in place[:-1])
    return (*place[:-1], _name(place[-1])) if is_path else (_name(place),)


def _last(place: Any) -> Any:
    return place[-1] if isinstance(place, tuple) else place


def _name(ref: Ref) -> str:
    if isinstance(ref, Handle):
        return ref.layer
    if not isinstance(ref, str):
        several = isinstance(ref, tuple | list) and all(isinstance(each, Handle) for each in ref)
        hint = " Pass one of these handles, or unpack them with *." if several else ""
        raise UsageError(f"Expected a layer's name, a handle or a path, not {ref!r}.{hint}")
    return ref


def _declarations(layer: Layer, outputs: object) -> tuple[TensorInfo | None, ...]:
    declared: Sequence[Any] = (
        () if outputs is None else outputs if isinstance(outputs, list | tuple) else [outputs]
    )
    if not all(isinstance(info, TensorInfo | None) for info in declared):
        raise UsageError(f"outputs takes a list of TensorInfo, not {outputs!r}.")
    if len(declared) > layer.output_count():
        has = counted(layer.output_count(), "output")
        raise UsageError(f"This {layer.kind} has {has}, but {len(declared)} are declared.")
    return tuple(declared)


def _find_fixes(network: Network, diagnostic: Diagnostic) -> list[Fix]:
    from armviz.rewrites.repairs import find_fixes

    return find_fixes(network, diagnostic)
